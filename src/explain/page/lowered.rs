//! The columns that follow the optimizer: legalization, LLVM's text, and machine code.

use super::super::history::labels;
use super::columns::{Column, Contents};
use crate::lower::{self, Emit, LegalizePass, Llvm, LowerOptions};
use crate::{Device, Module, Remark};
use irc_ir::{Keyword, Opaque, OrderedMap, Place, Side};
use irc_opt::records::Dump;
use rustc_hash::FxHashMap;

type Lines = Vec<(String, Option<Place>)>;

#[derive(Default)]
pub struct Lowered {
    pub columns: OrderedMap<String, Vec<Column<'static>>>,
    /// How each kernel of the `cpu` device runs.
    pub remarks: Vec<Remark>,
}

/// Goes as far as it can. Where a step fails, its column has the error.
pub fn lowered(module: &Module, wanted: &[&str], options: &LowerOptions, llvm: Option<&Llvm>) -> Lowered {
    let (inner, mut all) = (module.inner(), Lowered::default());
    let side_of =
        |function: &irc_ir::Function| if options.device == Device::Cpu { Side::Host } else { function.instance.side };
    for side in [Side::Host, Side::Device] {
        let own =
            inner.functions.iter().filter(|(_, it)| side_of(it) == side && wanted.contains(&&inner.names[it.name]));
        let mut shapes: OrderedMap<&str, String> =
            own.map(|(id, it)| (&inner.names[it.name], shape(&Dump::of(inner, id)))).collect();
        if shapes.is_empty() {
            continue;
        }
        let mut options = options.clone();
        (options.side, options.line_tables) = (side, true);
        let legalized = lower::legalize(module, &options, LegalizePass::ALL, |pass, after| {
            let after = after.inner();
            let mut ids = FxHashMap::default();
            for (id, function) in after.functions.iter().filter(|(_, function)| !function.is_extern()) {
                // The widest variant of a kernel comes first, and is what runs.
                match without_width(&after.names[function.name]) {
                    Some(kernel) => _ = ids.entry((kernel, true)).or_insert(id),
                    None => _ = ids.insert((&after.names[function.name], false), id),
                }
            }
            for (&name, last) in &mut shapes {
                let Some(&id) = ids.get(&(name, true)).or(ids.get(&(name, false))) else { continue };
                let dump = Dump::of(after, id);
                if std::mem::replace(last, shape(&dump)) != *last {
                    let column = Column::new(pass.word(), pass.summary(), Contents::Legalized(dump));
                    all.columns.entry(name.into()).or_default().push(column);
                }
            }
        });
        all.remarks.extend(legalized.into_iter().flat_map(|legalized| legalized.remarks));
        let mut add = |title: &str,
                       summary,
                       text: Result<String, crate::Errors>,
                       split: fn(&str) -> OrderedMap<String, Lines>| {
            let functions = text.map(|text| split(&text));
            for &name in shapes.keys() {
                let lines: Lines = match &functions {
                    Ok(functions) => {
                        let own = functions.iter().filter(|(symbol, _)| belongs_to(symbol, name));
                        own.flat_map(|(_, lines)| lines.iter().cloned()).collect()
                    }
                    Err(errors) => errors.iter().map(|error| (error.to_string(), None)).collect(),
                };
                let lines =
                    if lines.is_empty() { vec![("It has no code of its own here.".into(), None)] } else { lines };
                all.columns.entry(name.into()).or_default().push(Column::new(title, summary, Contents::Text(lines)));
            }
        };
        add("LLVM", "The text that LLVM is given.", lower::lower(module, &options), llvm_functions);
        if let Some(llvm) = llvm {
            let text = lower::compile(llvm, module, &options, Emit::Assembly)
                .map(|bytes| String::from_utf8_lossy(&bytes).into());
            let title = if (side, options.device) == (Side::Device, Device::Nvptx64) { "PTX" } else { "assembly" };
            add(title, "What LLVM makes of it.", text, assembly_functions);
        }
    }
    all
}

/// A function's body without its labels, which legalization does not keep.
fn shape(dump: &Dump) -> String {
    let plain = |line: &str| labels(line).fold(line.to_owned(), |line, (label, _)| line.replacen(label, "", 1));
    dump.text.lines().filter(|line| line.starts_with(' ')).map(plain).collect()
}

/// The kernel of which a name such as `scale.x8` is a variant.
fn without_width(name: &str) -> Option<&str> {
    name.rsplit_once(".x").filter(|(_, width)| width.parse::<u32>().is_ok()).map(|(kernel, _)| kernel)
}

/// PTX has `_` in place of each character that it lacks.
fn belongs_to(symbol: &str, name: &str) -> bool {
    let kernel = without_width(symbol).or(symbol.strip_suffix(".blocks")).or(symbol.strip_suffix(".block"));
    let for_ptx = || name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
    symbol == name || kernel == Some(name) || symbol.chars().eq(for_ptx())
}

/// What follows a key such as `line: ` in a node of LLVM's metadata.
fn field<'t>(node: &'t str, key: &str) -> Option<&'t str> {
    node.split_once(key)?.1.split([',', ')']).next()
}

fn llvm_functions(text: &str) -> OrderedMap<String, Lines> {
    let nodes: FxHashMap<_, _> =
        text.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = ")).collect();
    let place = |reference: &str| {
        let node = nodes.get(reference)?;
        let scope = if node.contains("DILocation") { nodes.get(field(node, "scope: ")?)? } else { node };
        let file = nodes.get(field(scope, " file: ")?)?.split('"').nth(1)?;
        Some(Place::new(file, field(node, "line: ")?.parse().ok().filter(|&line| line > 0)?, 1))
    };
    let (mut functions, mut current) = (OrderedMap::<String, Lines>::default(), None);
    for line in text.lines() {
        if line.starts_with("define ") {
            current =
                line.split_once('@').and_then(|(_, rest)| rest.split('(').next()).map(|name| name.trim_matches('"'));
        }
        let Some(name) = current else { continue };
        let (code, rest) = line.rsplit_once(" !dbg ").unwrap_or((line, ""));
        let (reference, end) = rest.split_at(rest.find([' ', ',']).unwrap_or(rest.len()));
        functions
            .entry(name.into())
            .or_default()
            .push((format!("{}{end}", code.trim_end_matches(',')), place(reference)));
        current = current.filter(|_| line != "}");
    }
    functions
}

fn assembly_functions(text: &str) -> OrderedMap<String, Lines> {
    // PTX declares its files last.
    let file = |line: &'_ str| {
        let rest = line.trim().strip_prefix(".file")?.trim();
        let parts = Vec::from_iter(rest.split('"').skip(1).step_by(2).filter(|part| !part.is_empty()));
        Some((rest.split_whitespace().next()?.to_owned(), parts.join("/").replace("//", "/")))
    };
    let files: FxHashMap<String, String> = text.lines().filter_map(file).collect();
    let (mut functions, mut current, mut place) = (OrderedMap::<String, Lines>::default(), None, None);
    for line in text.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let is_noise = |word: &str| {
            [".cfi", ".file", ".p2align", ".Ltmp", ".Lfunc", "$L__tmp", "$L__func"]
                .iter()
                .any(|it| word.starts_with(it))
        };
        match words[..] {
            [".type", declared] if let Some(name) = declared.strip_suffix(",@function") => {
                (current, place) = (Some(name.trim_matches('"')), None);
                continue;
            }
            [.., last] if words.contains(&".entry") || words.contains(&".func") => {
                (current, place) = (Some(last.trim_end_matches(['(', ')'])), None);
            }
            [".loc", file, number, ..] => {
                let number = number.parse().ok().filter(|&number| number > 0);
                place = files.get(file).zip(number).map(|(file, number)| Place::new(&**file, number, 1));
                continue;
            }
            [".size", ..] => current = None,
            [first, ..] if !is_noise(first) => {}
            _ => continue,
        }
        let Some(name) = current else { continue };
        let is_label = !line.starts_with(char::is_whitespace);
        let text = format!("{}{}", if is_label { "" } else { "  " }, words.join(" "));
        functions.entry(name.into()).or_default().push((text, place.clone().filter(|_| !is_label)));
        current = current.filter(|_| !["}", ";"].contains(&line));
    }
    functions
}
