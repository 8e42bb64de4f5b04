//! On each accelerator, the assembly takes parameters and gives results where clang's does.

use crate::support::{filter, output};
use regex::Regex;
use std::collections::BTreeMap;
use std::process::Command;

/// Each is the scalars that come first, a `:`, and then a struct's fields after any attribute. `Xy`, `Z` and `Ci` are
/// the structs of `NESTED`.
const SHAPES: &str = "
    :i8 | :bool | :i16 | :i8 i8 i8 | :i32 | :i32 i32 | :i32 i32 i32 | :i64 | :i32 f32 | :f32 i32 f32 | :i64 f64 | :f64 i32
    | :f32 f64 | :f32 | :f32 f32 | :f32 f32 f32 | :f32 f32 f32 f32 | :f32 f32 f32 f32 f32 | :f64 | :f64 f64 | :f64 f64 f64
    | :f64 f64 f64 f64 | :f64 f64 f64 f64 f64 | :Xy Z | :Ci i16 | :f32*4 | :i32*3 | :i8 i64 | :i64 i8 | :i8 i16 i8
    | :bool bool i32 | :bool i64 | :i64 i64 | :i8*16 | :i8*17 | :i64 i64 i64 | :i64*8 | :i32*16 | :i32*17 | :i8*4000 | :ptr
    | :ptr i64 | :ptr ptr | :ptr ptr i32 | :align(16) i64 i64 | :align(32) i32 | :packed i8 i32 | :packed i8 i64
    | i64*4:i64 i64 | i64*5:i64 i64 | i64*7:i64 i64 | i64*6:i32 | i64*6:i32 i32 i32 | f64*7:f64 f64 | f64*8:i64 f64
    | f64*5:f32 f32 f32 f32 | i32*13:i32 i32 i32 | i32*14:i32 i32 i32";
/// These read the lone `bool`, which clang and irc normalize with different instructions. `tail1` still places it.
const READ_THE_BOOL: [&str; 2] = ["last1", "take1"];
const NESTED: [(&str, &str); 3] = [("Xy", "f32 f32"), ("Z", "f32"), ("Ci", "i8 i32")];
const C_PRELUDE: &str = "typedef signed char i8; typedef short i16; typedef int i32; typedef long i64; \
    typedef float f32; typedef double f64; typedef void *ptr; typedef _Bool bool;\n";

/// The same functions in both languages.
#[derive(Default)]
struct Sources {
    ir: String,
    c: String,
}

/// `T*N` as its element and its count.
fn repeated(word: &str) -> (&str, Option<usize>) {
    word.split_once('*').map_or((word, None), |(ty, count)| (ty, count.parse().ok()))
}

impl Sources {
    fn declare(&mut self, name: &str, shape: &str) {
        let (attribute, fields) = match shape.split_once(' ') {
            Some((attribute @ ("packed" | "align(16)" | "align(32)"), fields)) => (attribute, fields),
            _ => ("", shape),
        };
        let field = |(at, word)| match repeated(word) {
            (ty, Some(count)) => (format!("f{at}: [{ty}; {count}], "), format!("{ty} f{at}[{count}]; ")),
            (ty, None) => (format!("f{at}: {ty}, "), format!("{ty} f{at}; ")),
        };
        let (ir, c): (String, String) = fields.split(' ').enumerate().map(field).unzip();
        self.ir += &format!("struct {name} {attribute} {{ {ir} }}\n");
        self.c +=
            &format!("typedef struct __attribute__(({})) {{ {c} }} {name};\n", attribute.replace("align", "aligned"));
    }

    /// `tailN` shows where the parameter after the struct is, `lastN` where the struct's last scalar is, and `makeN`
    /// where that goes in a result.
    fn define(&mut self, number: usize, shape: &str, kernel: &str) {
        let (before, fields) = shape.split_once(':').unwrap();
        let (name, (scalar, count)) = (format!("S{number}"), repeated(before));
        self.declare(&name, fields);
        let before = |spell: &dyn Fn(usize) -> String| (0..count.unwrap_or(0)).map(spell).collect::<String>();
        let ir_params = format!("{}%s: {name}, %tail: i64", before(&|at| format!("%b{at}: {scalar}, ")));
        let c_params = format!("{}{name} s, i64 tail", before(&|at| format!("{scalar} b{at}, ")));
        let words: Vec<&str> = fields.split(' ').filter(|word| !word.starts_with(['a']) && *word != "packed").collect();
        let (ty, length) = repeated(words[words.len() - 1]);
        let at = words.len() - 1;
        let (get, path, ty) = match length {
            Some(n) => {
                (format!("%a: [{ty}; {n}] = get %s, f{at}  %v: {ty} = get %a, {}", n - 1), format!("[{}]", n - 1), ty)
            }
            None if ty == "Z" => (format!("%a: Z = get %s, f{at}  %v: f32 = get %a, f0"), ".f0".into(), "f32"),
            None => (format!("%v: {ty} = get %s, f{at}"), String::new(), ty),
        };
        self.ir += &format!(
            "export device fn @tail{number}({ir_params}) -> i64 abi(c) {{ entry: ret %tail }}
             export device fn @last{number}({ir_params}, %out: ptr) abi(c) {{ entry: {get}  store %out, %v  ret }}
             extern fn @make{number}() -> {name} abi(c)
             export device fn @take{number}() -> {ty} abi(c) {{ entry: %s: {name} = call @make{number}()  {get}  ret %v }}
             export kernel fn @kernel{number}({ir_params}) {{ entry: ret }}\n"
        );
        self.c += &format!(
            "i64 tail{number}({c_params}) {{ return tail; }}
             void last{number}({c_params}, {ty} *out) {{ *out = s.f{at}{path}; }}
             {name} make{number}(void);
             {ty} take{number}(void) {{ return make{number}().f{at}{path}; }}
             {kernel} void kernel{number}({c_params}) {{}}\n"
        );
    }
}

/// The assembly from irc and from clang.
fn assemblies(device: &str, kernel: &str, flags: &[&str]) -> [String; 2] {
    let mut sources = Sources { c: C_PRELUDE.into(), ..Sources::default() };
    NESTED.iter().for_each(|(name, fields)| sources.declare(name, fields));
    SHAPES.split('|').enumerate().for_each(|(number, shape)| sources.define(number, shape.trim(), kernel));
    let clang = filter(Command::new("clang-22").args(flags).args(["-O2", "-S", "-xc", "-", "-o", "-"]), &sources.c);
    [output(&sources.ir, &format!("lower --device {device} --side device --emit asm")), clang]
}

/// Compares, for each function that `function` finds (as its name and its text), what `detail` finds in it.
fn assert_alike(assemblies: &[String; 2], function: &str, detail: &str, count: usize) {
    let (function, detail) = (Regex::new(function).unwrap(), Regex::new(detail).unwrap());
    let [irc, clang] = assemblies.each_ref().map(|assembly| {
        let details = |text: &str| detail.find_iter(text).map(|found| found.as_str().trim().to_owned()).collect();
        let found = function.captures_iter(assembly).map(|found| (found["name"].to_owned(), details(&found[0])));
        found.collect::<BTreeMap<String, Vec<String>>>()
    });
    assert_eq!((irc.len(), clang.len()), (count * SHAPES.split('|').count(), irc.len()));
    let differing: Vec<_> =
        irc.iter().filter(|(name, found)| clang[*name] != **found).map(|it| (it, &clang[it.0])).collect();
    assert!(differing.iter().all(|((name, _), _)| READ_THE_BOOL.contains(&name.as_str())), "{differing:?}");
}

#[test]
#[ignore = "needs clang-22"]
fn nvptx64() {
    let both = assemblies(
        "nvptx64",
        "__attribute__((nvptx_kernel))",
        &["--target=nvptx64-nvidia-cuda", "-march=sm_70", "--cuda-feature=+ptx81"],
    );
    let header = r"\.(?:entry|func)\s+(?:\([^)]*\))?\s*(?<name>\w+)\s*\([^)]*\)";
    assert_alike(&both, header, r"\.param (?:\.align \d+ )?\.\w+|\[\d+\]", 5);
}

#[test]
#[ignore = "needs clang-22"]
fn amdgcn() {
    let flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"];
    let both = assemblies("amdgcn", "__attribute__((amdgpu_kernel))", &flags);
    assert_alike(&both, r"(?s)\.args:.*?\.name: +(?<name>kernel\d+)", r"\.offset: +\d+\s+\.size: +\d+", 1);
    let body = r"(?ms)^(?<name>(?:tail|last|take)\d+):.*?s_setpc";
    assert_alike(&both, body, r"(?m)^\s*(?:v_mov|flat_store|buffer_load)[^;\n]*", 3);
}

#[test]
#[ignore = "needs clang-22, and an LLVM with the VE back end"]
fn ve() {
    let both = assemblies("ve", "", &["--target=ve-unknown-linux-gnu"]);
    assert_alike(&both, r"(?ms)^(?<name>(?:tail|last|kernel)\d+):.*?b\.l\.t", r"%s\d+|\d+\(", 3);
}
