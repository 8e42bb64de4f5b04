//! What a long-lived compiler keeps, and what it compiles again.

use crate::{compiler, define, said};
use irc::{Compiled, Compiler, Device, Effect, Engine, OptOptions, RemarkKind, Request, Topic, Type, Watch};
use irc_tests::with;

fn call(compiled: &Compiled, x: i64) -> i64 {
    // SAFETY: no program here has undefined behaviour.
    unsafe { Engine::new().unwrap().function::<(i64,), i64>(compiled).unwrap().call((x,)).unwrap() }
}

/// The result for an argument of 10, and how many parts that took.
fn ask(compiler: &mut Compiler, request: &Request) -> (i64, u64) {
    let before = compiler.parts_compiled();
    let compiled = compiler.compile(request).unwrap_or_else(|errors| panic!("{}", said(&errors)));
    (call(&compiled, 10), compiler.parts_compiled() - before)
}

fn adding(header: &str, ty: &str, amount: i64) -> String {
    format!("table @gpu  table @other  {header}(%x: {ty}) -> {ty} {{ entry: %r: {ty} = add %x, {amount}  ret %r }}")
}

const OUTER: &str = "fn @outer(%x: i64) -> i64 { entry: %r: i64 = call @inner(%x)  ret %r }";

#[test]
fn only_what_a_look_up_would_now_find_matters() {
    let mut compiler = compiler(OUTER);
    let plain = Request::new("outer").arg(Type::I64);
    let overlaid = plain.clone().table("gpu");
    assert!(said(&compiler.compile(&plain).unwrap_err()).contains("no method of @inner fits (i64)"));
    let edits = [
        // The look-up had found nothing at all.
        (adding("fn @inner<T>", "T", 1), [(11, 1), (11, 0)]),
        (adding("fn @inner<T>", "T", 1), [(11, 0), (11, 0)]),
        (adding("fn @unrelated", "i64", 9), [(11, 0), (11, 0)]),
        (adding("fn @inner", "i32", 9), [(11, 0), (11, 0)]),
        (adding("overlay(@other) fn @inner", "i64", 9), [(11, 0), (11, 0)]),
        // It had found nothing in the table.
        (adding("overlay(@gpu) fn @inner<T>", "T", 2), [(11, 0), (12, 1)]),
        // It had found nothing more specific.
        (adding("fn @inner", "i64", 3), [(13, 1), (12, 0)]),
        (adding("fn @inner<T>", "T", 9), [(13, 0), (12, 0)]),
        (adding("overlay(@gpu) fn @inner<T>", "T", 4), [(13, 0), (14, 1)]),
    ];
    for (edit, expected) in edits {
        define(&mut compiler, &edit);
        assert_eq!([&plain, &overlaid].map(|request| ask(&mut compiler, request)), expected, "{edit}");
    }
    compiler.forget_results();
    assert_eq!(ask(&mut compiler, &plain), (13, 1));
}

#[test]
fn a_table_that_is_declared_late_reaches_the_kernels() {
    let mut compiler = compiler(&adding("fn @inner", "i64", 1001));
    define(&mut compiler, "kernel fn @k(%p: ptr, %x: i64) { entry: %r: i64 = call @inner(%x)  store %p, %r  ret }");
    let request = Request::new("k").arg(Type::PTR).arg(Type::I64).on_device().device(Device::Nvptx64);
    define(&mut compiler, &adding("overlay(@gpu) fn @inner", "i64", 2002));
    assert!(compiler.compile(&request).unwrap().entry().llvm().contains("1001"));
    define(&mut compiler, "table @gpu for nvptx64");
    assert!(compiler.compile(&request).unwrap().entry().llvm().contains("2002"));
}

#[test]
fn a_fold_is_redone_when_a_const_that_it_read_changes() {
    let mut compiler = compiler("const @c: i64 = 5  fn @f(%x: i64) -> i64 { entry: %c: i64 = load @c  ret %c }");
    let request = Request::new("f").arg(Type::I64);
    assert_eq!(ask(&mut compiler, &request), (5, 1));
    define(&mut compiler, "const @c: i64 = 6");
    assert_eq!(ask(&mut compiler, &request), (6, 1));
}

#[test]
fn another_program_in_the_same_compiler_gets_its_own_results() {
    let (mut first, mut second) = (compiler(&adding("fn @f", "i64", 1)), compiler(&adding("fn @f", "i64", 2)));
    let request = Request::new("f").arg(Type::I64);
    assert_eq!(ask(&mut first, &request), (11, 1));
    std::mem::swap(first.program(), second.program());
    assert_eq!(ask(&mut first, &request), (12, 1));
}

/// `@n1` and the functions below it, as in a heap. A leaf adds its number, and each of the others adds up two calls.
fn tree(leaves: u32) -> String {
    let node = |n: u32| match n < leaves {
        true => format!("%a: i64 = call @n{}(%x)  %b: i64 = call @n{}(%x)  %r: i64 = add %a, %b", 2 * n, 2 * n + 1),
        false => format!("%r: i64 = add %x, {n}"),
    };
    (1..2 * leaves).map(|n| format!("fn @n{n}(%x: i64) -> i64 {{ entry: {}  ret %r }}\n", node(n))).collect()
}

#[test]
fn a_change_to_a_leaf_compiles_only_the_parts_above_it() {
    let mut compiler = compiler(&tree(32));
    let request = |name| Request::new(name).arg(Type::I64).part_size(3);
    let total = (32..64).map(|n| n + 10).sum::<i64>();
    assert_eq!(ask(&mut compiler, &request("n1")), (total, 31));
    assert_eq!(ask(&mut compiler, &request("n2")).1, 0, "a part serves as the answer to a request of its own");
    define(&mut compiler, "fn @n40(%x: i64) -> i64 { entry: %r: i64 = call @missing(%x)  ret %r }");
    assert!(said(&compiler.compile(&request("n1")).unwrap_err()).contains("@missing"));
    define(&mut compiler, &adding("fn @n40", "i64", 0));
    assert_eq!(ask(&mut compiler, &request("n1")), (total - 40, 5));
}

#[test]
fn effects_and_evaluation_reach_across_parts() {
    let mut compiler = Compiler::with_options(with!(OptOptions::default(), watch: Watch::new([Topic::Remarks])));
    define(&mut compiler, &tree(32));
    define(&mut compiler, "fn @f(%x: i64) -> i64 { entry: call @n2(%x)  %r: i64 = call @n1(1)  ret %r }");
    let compiled = compiler.compile(&Request::new("f").arg(Type::I64).part_size(3)).unwrap();
    assert_eq!(compiled.parts().len(), 1);
    assert!(compiled.entry().llvm().contains(&format!("ret i64 {}", (33..65).sum::<i64>())));
    assert!(compiled.effects().has(Effect::Consistent));
    assert!(compiled.remarks().any(|remark| remark.kind == RemarkKind::Evaluated && remark.callee == "@n1"));
}

#[test]
fn a_promise_is_weakened_by_an_overlay_in_another_part() {
    let mut compiler = compiler(&tree(4));
    define(
        &mut compiler,
        "table @gpu  global @seen: i64
         overlay(@gpu) fn @n7(%x: i64) -> i64 {
         entry: %big: bool = sgt %x, 5  br %big, note, done
         note: store @seen, %x  jump done
         done: ret %x }
         fn @promising(%x: i64) -> i64 total noinline { entry: %r: i64 = call @n1(%x)  ret %r }
         fn @f(%x: i64) -> i64 { entry: call @promising(%x)  %r: i64 = load @seen  ret %r }",
    );
    assert_eq!(ask(&mut compiler, &Request::new("f").arg(Type::I64).table("gpu").part_size(0)).0, 10);
}

#[test]
fn a_long_chain_of_parts_needs_no_deep_stack() {
    let link = |n: u32| format!("fn @n{n}(%x: i64) -> i64 {{ entry: %r: i64 = call @n{}(%x)  ret %r }}\n", n + 1);
    let mut compiler = compiler(&((0..2000).map(link).collect::<String>() + &adding("fn @n2000", "i64", 1)));
    let work = move || compiler.compile(&Request::new("n0").arg(Type::I64).part_size(0)).unwrap().parts().len();
    assert_eq!(std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap(), 2001);
}

#[test]
fn a_digest_follows_the_code() {
    let digest = |history: &[i64], request: &Request| {
        let mut compiler = compiler(OUTER);
        history.iter().for_each(|&amount| define(&mut compiler, &adding("fn @inner", "i64", amount)));
        compiler.compile(request).unwrap().digest()
    };
    let request = Request::new("outer").arg(Type::I64);
    assert_eq!(digest(&[1], &request), digest(&[3, 2, 1], &request));
    let others = [
        digest(&[1], &request),
        digest(&[2], &request),
        digest(&[1], &request.clone().line_tables()),
        digest(&[1], &request.clone().on_device().device(Device::Nvptx64)),
        digest(&[1], &request.clone().on_device().device(Device::Nvptx64).arch("sm_80")),
        digest(&[1], &Request::new("outer").constant(Type::I64, 1)),
        digest(&[1], &Request::new("outer").constant(Type::I64, 2)),
    ];
    assert_eq!(std::collections::BTreeSet::from(others).len(), others.len());
}

#[test]
fn a_request_that_makes_no_sense_says_why() {
    let mut compiler =
        compiler("table @gpu  extern fn @e()  kernel fn @k() { entry: ret }  fn @small(%x: i8) { entry: ret }");
    let requests = [
        Request::new("smal"),
        Request::new("small").arg(Type::F64),
        Request::new("small").arg(Type::VOID),
        Request::new("small").constant(Type::I8, 1000),
        Request::new("small").arg(Type::I8).table("gpo"),
        Request::new("e"),
        Request::new("k"),
        Request::new("k").on_device().device(Device::Nvptx64).arch("gfx90a"),
    ];
    let refusals = requests.map(|request| format!("{}\n", compiler.compile(&request).unwrap_err()[0]));
    insta::assert_snapshot!(refusals.concat());
}
