//! After any edits, a long-lived compiler gives what a new one does, byte for byte.

use crate::said;
use fastrand::Rng;
use irc::{
    Compiled, Compiler, Device, Engine, Errors, Limits, OptOptions, Options, Request, Source, Topic, Type, Watch,
};
use irc_tests::with;
use std::collections::BTreeMap;

/// A function calls only those with higher numbers, or itself with a smaller argument.
const FUNCTIONS: usize = 9;
const TABLES: [&str; 3] = ["a", "b", "c"];

/// The latest text for each item.
#[derive(Default)]
struct Items {
    texts: BTreeMap<String, String>,
    /// Each table's parent, and the one that is for the device.
    parents: [Option<usize>; 3],
    device: Option<usize>,
}

impl Items {
    fn tables(&self) -> String {
        let declare = |(table, name)| {
            let parent: Option<usize> = self.parents[table];
            let parent = parent.map_or(String::new(), |parent| format!(" : @{}", TABLES[parent]));
            format!("table @{name}{parent}{} ", if self.device == Some(table) { " for device" } else { "" })
        };
        TABLES.iter().enumerate().map(declare).collect()
    }

    /// A text may name the table that it overlays in, which changes nothing about that.
    fn source(&self, key: &str) -> Source {
        let (text, globals) = (&self.texts[key], "extern global @count: i64  extern const @factor: i64");
        let tables = if text.contains("overlay(") { "table @a  table @b  table @c " } else { "" };
        Source::new(key, format!("{tables}{}\n{text}", if text.contains("fn @") { globals } else { "" }))
    }

    fn set(&mut self, key: String, text: String) -> Source {
        self.texts.insert(key.clone(), text);
        self.source(&key)
    }

    fn global(&mut self, kind: &str, random: &mut Rng) -> Source {
        self.set(kind.into(), format!("{kind}: i64 = {}", random.u8(1..4)))
    }

    fn method(&mut self, number: usize, table: Option<&str>, form: usize, random: &mut Rng) -> Source {
        let (params, ty) = [("<T>", "T"), ("<T: int>", "T"), ("", "i64"), ("", "i32")][form];
        let overlay = table.map_or(String::new(), |table| format!("overlay(@{table}) "));
        let header = format!("{overlay}fn @f{number}{params}(%v0: {ty}) -> {ty}");
        let steps = random.usize(1..5);
        let body: String = (1..=steps).map(|at| step(random, number, table.is_some(), ty, at)).collect();
        let hint = ["", "", "", "noinline", "inline", "terminates"][random.usize(..6)];
        let gap = "\n".repeat(random.usize(..2));
        self.set(header.clone(), format!("{gap}{header} {hint} {{\nentry:\n{body}ret %v{steps}\n}}"))
    }

    fn edit(&mut self, program: &mut irc::Program, random: &mut Rng) -> Source {
        let (number, table, form) = (random.usize(..FUNCTIONS), random.usize(..TABLES.len()), random.usize(..4));
        match random.u8(..20) {
            0 => self.global("global @count", random),
            1 => self.global("const @factor", random),
            2 | 3 => {
                self.parents[table] = random.usize(..=table).checked_sub(1);
                self.device = random.bool().then_some(table);
                // A text can give a table a parent or a device, but not take one away.
                TABLES.into_iter().for_each(|name| _ = program.table(name, None, None).unwrap());
                Source::new("tables", self.tables())
            }
            // Until this is defined, those that call it are refused.
            4 => {
                self.set("late".into(), format!("fn @late<T>(%x: T) -> T {{ entry: %r: T = add %x, {form}  ret %r }}"))
            }
            5..9 => self.method(number, Some(TABLES[table]), form, random),
            _ => self.method(number, None, form, random),
        }
    }

    /// A new compiler, which gets the items in any order.
    fn fresh(&self, random: &mut Rng) -> Compiler {
        let mut sources: Vec<_> = self.texts.keys().map(|key| self.source(key)).collect();
        sources.push(Source::new("tables", self.tables()));
        random.shuffle(&mut sources);
        let mut compiler = Compiler::with_options(with!(OptOptions::default(), watch: Watch::new([Topic::Remarks])));
        sources.iter().for_each(|source| compiler.program().include_text(source).unwrap());
        compiler
    }
}

fn step(random: &mut Rng, number: usize, is_overlay: bool, ty: &str, at: usize) -> String {
    let (last, any, small) = (format!("%v{}", at - 1), format!("%v{}", random.usize(..at)), random.u8(1..9));
    let callee = (number + 1 < FUNCTIONS).then(|| random.usize(number + 1..FUNCTIONS));
    let (own, t) = (format!("%v{at}: {ty}"), format!("%t{at}"));
    match (random.u8(..40), callee) {
        (0..16, Some(callee)) => format!("{own} = call @f{callee}({last})\n"),
        (16..20, Some(callee)) => {
            format!("{t}: {ty} = const {small}  {t}r: {ty} = call @f{callee}({t})  {own} = add {last}, {t}r\n")
        }
        (20..23, _) if is_overlay => format!("{own} = call_base @f{number}({last})\n"),
        (23, _) => format!("{own} = call @late({last})\n"),
        (24..27, _) if ty == "i64" => {
            format!("{t}: i64 = load @count  {own} = add {last}, {t}  store @count, %v{at}\n")
        }
        (27..30, _) if ty == "i64" => format!("{t}: i64 = load @factor  {own} = mul {last}, {t}\n"),
        (30, _) => format!("{t}: {ty} = and {any}, 7  {own} = sdiv {last}, {t}\n"),
        (31, _) if !is_overlay => format!(
            "{t}: {ty} = sub %v0, 1  {t}c: bool = ult {t}, 2  br {t}c, again{at}, on{at}({last})
             again{at}: {t}r: {ty} = call @f{number}({t})  jump on{at}({t}r)  on{at}({own}):\n"
        ),
        _ => format!("{t}: {ty} = mul {any}, {small}  {own} = xor {last}, {t}\n"),
    }
}

const KERNELS: &str = "kernel fn @k<T>(%p: ptr, %x: T) { entry: %r: T = call @f5(%x)  store %p, %r  ret }
    fn @launcher(%p: ptr, %x: i32) { entry: %y: i32 = call @f1(%x)  launch @k(%p, %y) grid 1 block 1  ret }";

/// A request, and for one of an `i64` on the host, the function and the table.
fn request(random: &mut Rng) -> (Request, Option<(String, Option<&'static str>)>) {
    let (name, table) = (format!("f{}", random.usize(..4)), TABLES.get(random.usize(..5)).copied());
    let kind = random.u8(..10);
    let request = match kind {
        0 => Request::new("k").arg(Type::PTR).arg(Type::I32).on_device().device(Device::Nvptx64),
        1 => Request::new("launcher")
            .arg(Type::PTR)
            .arg(Type::I32)
            .device([Device::Cpu, Device::Nvptx64][random.usize(..2)]),
        2 => Request::new(&name).constant(Type::I64, random.i64(..3)),
        3 => Request::new(&name).arg(Type::I32).line_tables(),
        _ => Request::new(&name).arg(Type::I64),
    };
    let request = table.into_iter().fold(request, Request::table).part_size([0, 8, 400][random.usize(..3)]);
    (request, (kind > 3).then_some((name, table)))
}

fn everything(result: &Result<Compiled, Errors>) -> String {
    let compiled = match result {
        Ok(compiled) => compiled,
        Err(errors) => return said(errors),
    };
    let remarks = compiled.remarks().map(|remark| &remark.diagnostic);
    let mut all =
        format!("{}\n{}", compiled.digest(), said(&Vec::from_iter(compiled.warnings().chain(remarks).cloned())));
    for part in compiled.parts() {
        all.extend([
            part.llvm(),
            part.device_llvm().unwrap_or(""),
            &irc::print(part.module()),
            &part.manifest().to_json(),
        ]);
    }
    all
}

/// Whether the parts, as machine code, do what the interpreter does with the whole program.
fn check_behaviour(mut fresh: Compiler, compiled: &Compiled, (name, table): &(String, Option<&str>)) {
    let calls = [2, 9, -5].map(|x| format!("%r{}: i64 = call @{name}({x})  print %r{0}\n", x + 5));
    crate::define(&mut fresh, &format!("fn @main() {{ entry: {} ret }}", calls.concat()));
    let (mut options, mut interpreted, mut native) = (Options::default(), Vec::new(), String::new());
    options.tables.table = table.map(Into::into);
    irc::interpret(fresh.program().module(), &options, Limits::RUN, &mut interpreted).unwrap();
    let function = Engine::new().unwrap().function::<(i64,), i64>(compiled).unwrap();
    // SAFETY: the functions touch no memory but their globals.
    let results = [2, 9, -5].into_iter().map_while(|x| unsafe { function.call((x,)) }.ok());
    results.for_each(|result| native += &format!("{result}\n"));
    assert_eq!(native, String::from_utf8(interpreted).unwrap(), "{}", irc::print(fresh.program().module()));
}

#[test]
fn after_random_edits_each_result_is_that_of_a_fresh_compile() {
    let (mut refused, mut divided, mut kept, mut recompiled, mut run) = (0, 0, 0, 0, 0);
    for seed in 0..20 {
        let (random, mut items) = (&mut Rng::with_seed(seed), Items::default());
        ["global @count", "const @factor"].into_iter().for_each(|kind| _ = items.global(kind, random));
        (0..FUNCTIONS).for_each(|number| _ = items.method(number, None, 0, random));
        items.set("kernels".into(), KERNELS.into());
        let (mut compiler, requests) = (items.fresh(random), [(); 6].map(|()| request(random)));
        for round in 0..50 {
            for _ in 0..random.usize(1..3) {
                let source = items.edit(compiler.program(), random);
                compiler.program().include_text(&source).unwrap_or_else(|errors| panic!("{}", said(&errors)));
            }
            for _ in 0..2 {
                let ((request, call), before) = (&requests[random.usize(..requests.len())], compiler.parts_compiled());
                let (result, mut fresh) = (compiler.compile(request), items.fresh(random));
                assert_eq!(everything(&result), everything(&fresh.compile(request)), "seed {seed}, round {round}");
                let Ok(compiled) = result else {
                    refused += 1;
                    continue;
                };
                *if compiler.parts_compiled() == before { &mut kept } else { &mut recompiled } += 1;
                divided += u32::from(compiled.parts().len() > 1);
                if let Some(call) = call.as_ref().filter(|_| compiled.parts().len() > 1 && round % 4 == 0) {
                    check_behaviour(fresh, &compiled, call);
                    run += 1;
                }
            }
        }
    }
    let counts = [refused, divided, kept, recompiled, 4 * run];
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}
