//! Reads the programs in `kernels/`, and runs them in the interpreter.

use irc_analysis::{ResolveOptions, resolve};
use irc_interp::{Ending, Limits};
use irc_ir::{Keyword, Math, Module, Shape, Source, Type};
use std::path::Path;

/// The name and text of each program in a folder of `tests`. A file holds several, with a line of `// ---` between them.
pub fn programs(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ir"));
    paths.sort();
    let mut programs = Vec::new();
    for path in paths {
        let (name, text) = (path.file_name().unwrap().display(), std::fs::read_to_string(&path).unwrap());
        programs
            .extend((1..).zip(text.split("// ---\n")).map(|(at, text)| (format!("{name} #{at}"), text.to_string())));
    }
    programs
}

pub struct Expectation {
    pub output: String,
    /// What the report of a throw or a stop must hold.
    pub said: Vec<String>,
}

impl Expectation {
    pub fn of(text: &str) -> Self {
        let lines = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
        let said = lines("// throws: ").chain(lines("// stops: ")).map(String::from).collect();
        Self { output: lines("// prints: ").flat_map(|line| [line, "\n"]).collect(), said }
    }
}

pub struct Outcome {
    pub output: String,
    /// Empty if `@main` returned.
    pub report: String,
}

/// Links texts that are named `0.ir`, `1.ir` and so on.
pub fn resolved(texts: &[&str]) -> Result<Module, String> {
    let sources: Vec<_> = texts.iter().enumerate().map(|(at, &text)| Source::new(format!("{at}.ir"), text)).collect();
    let text = |errors: irc_ir::Errors| errors.iter().map(|error| format!("{error}\n")).collect::<String>();
    irc_ir::parse(&sources).and_then(|module| resolve(&module, &ResolveOptions::default())).map_err(text)
}

pub fn run(texts: &[&str]) -> Outcome {
    let module = resolved(texts).unwrap_or_else(|errors| panic!("{errors}\n{}", texts.concat()));
    let mut output = Vec::new();
    let report = match irc_interp::run(&module, module.main().unwrap(), Limits::RUN, &mut output).ending {
        Ending::Returned(_) => String::new(),
        Ending::Stopped(stop) => {
            stop.notes(&module).iter().fold(stop.kind.describe(&module), |text, note| format!("{text}\n{note}"))
        }
    };
    Outcome { output: String::from_utf8(output).unwrap(), report }
}

/// A program whose kernel prints the result of each scalar instruction, at each type, on pairs of edge values.
pub fn every_operation() -> String {
    const INTEGERS: &str = "[0, 1, -1, 7, -128, 32767, -2147483648, 0x8000000000000000, 0x4040_0000_0000_0001, 65]";
    const FLOATS: &str = "[0.0, -0.0, 1.5, -2.7, nan, inf, 3e9, -1e19, 1e-7, 1.0004882812500002]";
    let numbers = || Type::INTS.into_iter().chain([Type::F16, Type::BF16, Type::F32, Type::F64]);
    let mut body = String::new();
    for (ty, name) in numbers().flat_map(|ty| [(ty, "a"), (ty, "b")]) {
        let (cast, from) = match ty {
            Type::I64 => ("const", "int"),
            Type::F64 => ("const", "float"),
            _ => {
                if ty.is_int() {
                    ("trunc", "int")
                } else {
                    ("fptrunc", "float")
                }
            }
        };
        body += &format!("%{name}.{ty}: {ty} = {cast} %{name}.{from}\n", ty = ty.word().unwrap());
    }
    for (number, (&math, from)) in Math::ALL.iter().flat_map(|math| numbers().map(move |ty| (math, ty))).enumerate() {
        let results: Vec<Type> = match math.shape() {
            // Approximations differ between machines.
            _ if let Some(to) = math.result_type(from).filter(|_| !math.is_approximate()) => vec![to],
            // A NaN's bits are unspecified.
            Shape::Cast if math != Math::Bitcast || from.is_int() => {
                numbers().filter(|&to| math.casts(from, to)).collect()
            }
            _ => Vec::new(),
        };
        let from = from.word().unwrap();
        for to in results.into_iter().filter_map(Type::word) {
            let mut args = [format!("%a.{from}"), format!("%b.{from}"), format!("%a.{from}")];
            if math.is_division() {
                body +=
                    &format!("%even{number}: {from} = and %b.{from}, -2\n%by{number}: {from} = or %even{number}, 4\n");
                args[1] = format!("%by{number}");
            }
            let args = args[..math.arity()].join(", ");
            body += &format!(
                "%r{number}.{to}: {to} = {math} {args}\nprint \"{math} {from} {to}\", {args}, %r{number}.{to}\n"
            );
        }
    }
    format!(
        "export device global @integers: [i64; 10] = {INTEGERS}
        export device global @floats: [f64; 10] = {FLOATS}
        kernel fn @operations(%i: i64, %j: i64) {{
        entry:
          %integers: [i64; 10] = load @integers
          %floats: [f64; 10] = load @floats
          %a.int: i64 = get %integers, %i   %b.int: i64 = get %integers, %j
          %a.float: f64 = get %floats, %i   %b.float: f64 = get %floats, %j
          {body}
          ret
        }}
        fn @main() {{
        entry:
          jump pair(0)
        pair(%n: i64):
          %i: i64 = udiv %n, 10
          %j: i64 = urem %n, 10
          launch @operations(%i, %j) grid 1 block 1
          %next: i64 = add %n, 1
          %more: bool = ult %next, 100
          br %more, pair(%next), done
        done:
          ret
        }}"
    )
}
