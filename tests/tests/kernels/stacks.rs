//! A stack that overflows ends in a message, or in an `Engine` in an error.

use crate::support::{assert_has, irc_on, output};
use irc::{Compiler, Engine, Request, Source, Type};
use irc_tests::native::{Behaviour, emulate_aarch64};
use std::process::{Command, Output};

/// `@descend(n)` gives `n`, from that many nested calls.
const DESCEND: &str = "
    fn @descend(%n: i64) -> i64 noinline {
    entry: %slot: ptr = alloca i64  %is_last: bool = eq %n, 0  br %is_last, last, more
    more: %m: i64 = sub %n, 1  %below: i64 = call @descend(%m)  store.volatile %slot, %below  %sum: i64 = add %below, 1  ret %sum
    last: ret 0 }";

fn program(rest: &str) -> String {
    format!("{DESCEND} export global @endless: i64 = 1000000000000 {rest}")
}

fn on_host() -> String {
    program(
        r#"fn @main() { entry: print "before"  %n: i64 = load @endless  %r: i64 = call @descend(%n)  print %r  ret }"#,
    )
}

/// Each of 64 blocks recurses `depth` deep, after `waiting`.
fn in_kernel(waiting: &str, depth: &str) -> String {
    program(&format!(
        r#"device global @flag: i64 = 1
        kernel fn @k(%n: i64) {{ entry: jump wait  wait: {waiting}
          go: %r: i64 = call @descend(%n)  %old: i64 = atomic_max @flag, %r  ret }}
        fn @main() {{ entry: print "before"  %n: i64 = {depth}
          %ok: bool = launch @k(%n) grid 64 block 3  print %ok  ret }}"#
    ))
}

const IN_LOOPS: &str = "barrier  jump go";
const AS_FIBERS: &str = "%seen: i64 = atomic_load @flag  %is_set: bool = ne %seen, 0  br %is_set, go, wait";

fn built(text: &str, shell_setup: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    output(text, &format!("build -o {}/program", folder.path().display()));
    Command::new("sh").args(["-c", &format!("{shell_setup}; ./program")]).current_dir(&folder).output().unwrap()
}

#[test]
#[ignore = "needs cc"]
fn a_program_names_the_overflow_after_what_it_printed() {
    let large_frame = r#"export global @at: i64
        fn @fill() noinline { entry: %slot: ptr = alloca [i8; 3000000000]  %i: i64 = load.volatile @at
          %p: ptr = offset %slot, i8, %i  store.volatile %p, 1i8  ret }
        fn @main() { entry: print "before"  call @fill()  ret }"#;
    let through_address = r#"export global @next: ptr = @again
        fn @again() { entry: %f: ptr = load.volatile @next  call_indirect %f()  store.volatile @next, %f  ret }
        fn @main() { entry: print "before"  call @again()  ret }"#;
    let kernels = [IN_LOOPS, AS_FIBERS].map(|waiting| in_kernel(waiting, "load @endless"));
    for text in [on_host(), large_frame.into(), through_address.into()].into_iter().chain(kernels) {
        for ran in [irc_on(&text, "run --native"), built(&text, "ulimit -s 8192")] {
            assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(3), &b"before\n"[..]), "{text}\n{ran:?}");
            assert_has(&String::from_utf8_lossy(&ran.stderr), &["StackOverflow", "stack overflow.*too large$"]);
        }
    }
}

#[test]
#[ignore = "needs clang-22, ld.lld-22, qemu-aarch64 and a C library for AArch64"]
fn so_does_one_for_aarch64() {
    for text in [on_host(), in_kernel(IN_LOOPS, "load @endless"), in_kernel(AS_FIBERS, "load @endless")] {
        let source = irc::parse(&[Source::new("0.ir", text)]).unwrap();
        let module = irc::optimize(&source, &irc::Options::default()).unwrap().module;
        assert_eq!(emulate_aarch64(&module), Ok(Behaviour { status: 3, output: "before\n".into() }));
    }
}

#[test]
#[ignore = "needs cc"]
fn each_thread_of_a_kernel_has_a_stack_like_the_programs() {
    for (waiting, limit) in [(IN_LOOPS, "8192"), (IN_LOOPS, "$(ulimit -H -s)"), (AS_FIBERS, "8192")] {
        let ran = built(&in_kernel(waiting, "add 100000, 0"), &format!("ulimit -s {limit}"));
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "before\ntrue\n", "{ran:?}");
    }
}

#[test]
fn a_large_frame_does_not_step_into_another_threads_stack() {
    let text = r#"device global @flag: i64 = 1  export global @depth: i64 = 20000
        fn @deep(%n: i64) noinline { entry: %slot: ptr = alloca.uninit [i64; 25000]  %own: ptr = offset %slot, i64, %n
            store.volatile %own, 7
            %is_last: bool = eq %n, 0  br %is_last, done, more
          more: %m: i64 = sub %n, 1  call @deep(%m)  %kept: i64 = load.volatile %slot  jump done
          done: ret }
        kernel fn @k(%n: i64) { entry: jump wait
          wait: %seen: i64 = atomic_load @flag  %is_set: bool = ne %seen, 0  br %is_set, go, wait
          go: call @deep(%n)  ret }
        fn @main() { entry: %n: i64 = load @depth  launch @k(%n) grid 1 block 2  ret }"#;
    assert_has(&String::from_utf8_lossy(&irc_on(text, "run --native").stderr), &["StackOverflow"]);
}

#[test]
fn another_fault_is_not_taken_for_an_overflow() {
    let text = program("export global @nowhere: ptr
        fn @main() { entry: %p: ptr = load @nowhere  %n: i64 = load.volatile %p  %r: i64 = call @descend(%n)  print %r  ret }");
    let ran = irc_on(&text, "run --native");
    assert!(ran.status.code().is_none() && ran.stderr.is_empty(), "{ran:?}");
}

#[test]
fn an_engine_gives_an_error_and_goes_on() {
    let text = program(
        "mutable struct Node { next: ptr }  export global @last: ptr
        fn @allocate(%n: i64) -> i64 noinline { entry: %is_last: bool = eq %n, 0  br %is_last, last, more
          more: %node: Node = new null  store.volatile @last, %node
            %m: i64 = sub %n, 1  %below: i64 = call @allocate(%m)  store.volatile @last, %node  %sum: i64 = add %below, 1  ret %sum
          last: ret 0 }
        device global @found: i64
        kernel fn @k(%n: i64) { entry: %r: i64 = call @descend(%n)  %old: i64 = atomic_max @found, %r  ret }
        fn @launch_it(%n: i64) -> bool noinline { entry: %ok: bool = launch @k(%n) grid 16 block 2  ret %ok }
        fn @on_device(%n: i64) -> i64 { entry: %slot: ptr = alloca i64  %ok: bool = call @launch_it(%n)
          to_host %slot, @found, 8  %r: i64 = load %slot  ret %r }",
    );
    let (mut compiler, engine) = (Compiler::new(), Engine::new().unwrap());
    compiler.program().include_text(&Source::new("0.ir", text)).unwrap();
    for name in ["descend", "allocate", "on_device"] {
        let compiled = compiler.compile(&Request::new(name).arg(Type::I64)).unwrap();
        let function = engine.function::<(i64,), i64>(&compiled).unwrap();
        // SAFETY: they touch only their own memory.
        let calls =
            || [i64::MAX, 50, i64::MAX, 60].map(|n| unsafe { function.call((n,)) }.map_err(|thrown| thrown.name));
        let overflow = || Err("StackOverflow".into());
        assert_eq!(calls(), [overflow(), Ok(50), overflow(), Ok(60)], "{name}");
        assert_eq!(std::thread::scope(|scope| scope.spawn(calls).join().unwrap())[2..], [overflow(), Ok(60)], "{name}");
    }
}

#[test]
#[ignore = "needs cc"]
fn large_values_of_a_callee_count_towards_a_kernels_stack() {
    let text = "mutable struct Big { cells: [i64; 4000000] }  const @zeros: [i64; 4000000] = zero
        fn @f(%big: Big, %i: i64) -> i64 noinline opaque { entry:
          %a: [i64; 4000000] = get %big, cells  %b: [i64; 4000000] = with %a, %i, 1
          %j: i64 = mul %i, 3  %x: i64 = get %b, %j  %y: i64 = get %a, %j  %sum: i64 = add %x, %y  ret %sum }
        kernel fn @k(%big: Big) { entry: %t: i64 = thread_id x  %r: i64 = call @f(%big, %t)  print %r  ret }
        export global @kept: Big
        fn @main() { entry: %z: [i64; 4000000] = load @zeros  %big: Big = new %z  store @kept, %big
          launch @k(%big) grid 1 block 2  ret }";
    assert_has(&String::from_utf8_lossy(&built(text, "ulimit -s 8192").stderr), &["stack overflow in a kernel"]);
}

/// Each call would leave a megabyte behind.
#[test]
#[ignore = "needs cc"]
fn a_large_object_is_freed_when_a_callee_throws() {
    let text = r#"mutable struct Big { cells: [i64; 125000] }  const @zeros: [i64; 125000] = zero
        fn @check(%x: i64) noinline opaque { entry: %q: i64 = udiv 1, %x  print %q  ret }
        fn @f(%i: i64) noinline opaque { entry: %z: [i64; 125000] = load @zeros  %big: Big = new %z
          %cells: ptr = field %big, Big, cells  %p: ptr = offset %cells, i64, %i  %x: i64 = load %p  call @check(%x)  ret }
        kernel fn @k(%i: i64) { entry: call @f(%i)  ret }
        fn @main() { entry: jump loop(0)
          loop(%i: i64): %ok: bool = launch @k(%i) grid 1 block 1  %j: i64 = add %i, 1  %more: bool = ult %j, 1000  br %more, loop(%j), done
          done: print %ok  ret }"#;
    assert_eq!(built(text, "ulimit -v 300000").stdout, b"false\n");
}
