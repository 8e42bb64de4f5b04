//! Seeded random signatures, called from C into irc's code and from there into C again.

use crate::support::{llvm, lowered_with, succeed};
use fastrand::Rng;
use irc_ir::Host;
use irc_lower::{Emit, LowerOptions};
use irc_tests::with;
use std::fs;
use std::process::Command;

const SIGNATURES: usize = 300;
const SCALARS: [(&str, &str); 8] = [
    ("f32", "float"),
    ("f64", "double"),
    ("i8", "signed char"),
    ("i16", "short"),
    ("i32", "int"),
    ("i64", "long"),
    ("bool", "_Bool"),
    ("ptr", "void *"),
];

/// The programs need no C library, so that no cross toolchain has to be installed.
const PRELUDE: &str = r#"
void *memcpy(void *to, const void *from, unsigned long n) {
    while (n--) ((volatile char *)to)[n] = ((char *)from)[n];
    return to;
}
void *memset(void *to, int byte, unsigned long n) { while (n--) ((volatile char *)to)[n] = byte; return to; }
static void leave(long status) {
#ifdef __aarch64__
    __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(status) : "x0", "x8");
#else
    __asm__ volatile("syscall" : : "a"(60), "D"(status));
#endif
}
"#;

#[derive(Clone)]
struct Shape {
    ir: String,
    c: String,
    /// The C path to each scalar, and that scalar's C type.
    leaves: Vec<(String, &'static str)>,
}

struct Generator {
    rng: Rng,
    ir: String,
    c: String,
    structs: usize,
}

impl Generator {
    /// `kinds` limits the scalars, so that aggregates of nothing but floats are common.
    fn shape(&mut self, depth: u32, kinds: &[(&str, &'static str)]) -> Shape {
        if depth == 0 {
            let (ir, c) = kinds[self.rng.usize(..kinds.len())];
            return Shape { ir: ir.into(), c: c.into(), leaves: vec![(String::new(), c)] };
        }
        let (mut ir_fields, mut c_fields, mut leaves) = (String::new(), String::new(), Vec::new());
        for field in 0..[0, 1, 1, 2, 2, 2, 3, 3, 4, 5][self.rng.usize(..10)] {
            let inner_depth = if self.rng.u8(..4) == 0 { depth - 1 } else { 0 };
            let Shape { ir, c, leaves: inner } = self.shape(inner_depth, kinds);
            let length = (self.rng.u8(..6) == 0).then(|| [1, 2, 3, 4, 18][self.rng.usize(..5)]);
            ir_fields += &length.map_or(format!("f{field}: {ir}, "), |length| format!("f{field}: [{ir}; {length}], "));
            c_fields += &length.map_or(format!("{c} f{field}; "), |length| format!("{c} f{field}[{length}]; "));
            for index in 0..length.unwrap_or(1) {
                let subscript = length.map_or(String::new(), |_| format!("[{index}]"));
                leaves.extend(inner.iter().map(|(path, ty)| (format!(".f{field}{subscript}{path}"), *ty)));
            }
        }
        let (ir_attribute, c_attribute) = match self.rng.u8(..16) {
            0 | 1 => ("packed", "packed"),
            2 => ("align(16)", "aligned(16)"),
            3 => ("align(32)", "aligned(32)"),
            _ => ("", ""),
        };
        self.structs += 1;
        let name = format!("S{}", self.structs);
        self.ir += &format!("struct {name} {ir_attribute} {{ {ir_fields} }}\n");
        self.c += &format!("struct __attribute__(({c_attribute})) {name} {{ {c_fields} }};\n");
        Shape { c: format!("struct {name}"), ir: name, leaves }
    }

    fn any_shape(&mut self) -> Shape {
        let kinds = [&SCALARS[..1], &SCALARS[1..2], &SCALARS[..5], &SCALARS[..], &SCALARS[..]][self.rng.usize(..5)];
        let depth = [0, 2, 2][self.rng.usize(..3)];
        self.shape(depth, kinds)
    }

    /// C statements that give each scalar of a variable a value, and others that check for those values.
    fn fill_and_check(&mut self, shape: &Shape, variable: &str, status: usize) -> (String, String) {
        let statements = |(path, ty): &(String, &str)| {
            let value = format!("({ty}){}L", if *ty == "_Bool" { self.rng.i64(0..2) } else { self.rng.i64(..) });
            (format!("{variable}{path} = {value};\n"), format!("if ({variable}{path} != {value}) leave({status});\n"))
        };
        shape.leaves.iter().map(statements).unzip()
    }

    /// `testN` calls irc's `throughN`, which calls C's `sinkN` with the same arguments in reverse. So a mistake in
    /// receiving them is not undone by the same mistake in passing them on.
    fn signature(&mut self, number: usize) {
        let params: Vec<Shape> = (0..self.rng.usize(..12)).map(|_| self.any_shape()).collect();
        let (result, status) = (self.any_shape(), number % 250 + 1);
        let each = |text: &dyn Fn(usize, &Shape) -> String| {
            params.iter().enumerate().map(|(at, shape)| text(at, shape)).collect()
        };
        let forward = |items: Vec<String>| items.join(", ");
        let backward = |items: Vec<String>| items.into_iter().rev().collect::<Vec<_>>().join(", ");
        let callee = if self.rng.bool() { "call" } else { "call_indirect" };
        self.ir += &format!(
            "extern fn @sink{number}({}) -> {ty}
             export fn @through{number}({}) -> {ty} nothrow {{ entry:
               %r: {ty} = {callee} @sink{number}({})  store.unaligned @seen, %r  ret %r }}\n",
            backward(each(&|_, shape| shape.ir.clone())),
            forward(each(&|at, shape| format!("%a{at}: {}", shape.ir))),
            backward(each(&|at, _| format!("%a{at}"))),
            ty = result.ir,
        );
        let both = |(at, shape)| self.fill_and_check(shape, &format!("a{at}"), status);
        let (fill_params, check_params): (String, String) = params.iter().enumerate().map(both).unzip();
        let (fill_result, check_result) = self.fill_and_check(&result, "r", status);
        let declared: Vec<String> = each(&|at, shape| format!("{} a{at}", shape.c));
        self.c += &format!(
            "{ty} through{number}({});
             {ty} sink{number}({}) {{ {check_params} {ty} r; {fill_result} return r; }}
             static void test{number}(void) {{
                 {}; {fill_params} {ty} r = through{number}({}); {check_result}
                 memcpy(&r, seen, sizeof r); {check_result}
             }}\n",
            forward(declared.clone()),
            backward(declared.clone()),
            declared.join("; "),
            forward(each(&|at, _| format!("a{at}"))),
            ty = result.c,
        );
    }
}

/// A failure's exit status is its signature's number, modulo 250, plus one.
fn check(host: Host, emulator: Option<&str>) {
    let (ir, c) = ("export global @seen: [i8; 65536]\n".into(), format!("{PRELUDE} extern char seen[];\n"));
    let mut generator = Generator { rng: Rng::with_seed(host as u64), ir, c, structs: 0 };
    (0..SIGNATURES).for_each(|number| generator.signature(number));
    let calls: String = (0..SIGNATURES).map(|number| format!("test{number}(); ")).collect();
    generator.c += &format!("void _start(void) {{ {calls} leave(0); }}");

    let folder = tempfile::tempdir().unwrap();
    let text = lowered_with(&generator.ir, &with!(LowerOptions::default(), host));
    fs::write(folder.path().join("ir.o"), llvm().compile(&text, host, Emit::Object).unwrap()).unwrap();
    fs::write(folder.path().join("main.c"), generator.c).unwrap();
    let flags = ["-w", "-ffreestanding", "-mstackrealign", "-nostdlib", "-static", "--ld-path=ld.lld-22"];
    let target = format!("--target={host}-linux-gnu");
    succeed(
        Command::new("clang-22").arg(target).args(flags).args(["main.c", "ir.o", "-o", "main"]).current_dir(&folder),
    );
    let program = folder.path().join("main");
    match emulator {
        Some(emulator) => succeed(Command::new(emulator).arg(program)),
        None => succeed(&mut Command::new(program)),
    };
}

#[test]
#[ignore = "needs clang-22 and ld.lld-22"]
fn structs_cross_between_irc_and_c_on_x86_64() {
    check(Host::X86_64, (Host::default() != Host::X86_64).then_some("qemu-x86_64"));
}

#[test]
#[ignore = "needs clang-22, ld.lld-22 and qemu-aarch64"]
fn structs_cross_between_irc_and_c_on_aarch64() {
    check(Host::Aarch64, Some("qemu-aarch64"));
}
