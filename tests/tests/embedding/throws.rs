//! What an embedder learns of a throw, and the builder's `try`, `catch` and `finally`.

use crate::{compiler, define, engines};
use irc::{Compiler, Function, Math, Native, Request, Type};
use std::cell::RefCell;
use std::ffi::c_void;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Debug)]
struct Index {
    at: i64,
    length: i64,
}

// SAFETY: it is a C struct of integers.
unsafe impl Native for Index {}

const BOUNDS: &str = r#"struct Index { at: i64, length: i64 }
fn @check(%i: i64) { entry: %inside: bool = ult %i, 8  br %inside, done, fail  done: ret
  fail: %index: Index = make %i, 8
  throw "BoundsError", %index }
fn @read(%i: i64) -> i64 { entry:
  call @check(%i)  ret %i }
fn @cleaning(%i: i64) -> i64 { entry: call @check(%i)  catch done, clean  done: ret %i  clean: %e: ptr = caught  rethrow %e }
mutable struct State { base: i64 }
kernel fn @scan() { entry: %s: State = kernel_state  %base: i64 = get %s, base  %t: i64 = thread_id x  %i: i64 = add %base, %t
  call @check(%i)  ret }"#;

fn of_one(compiler: &mut Compiler, engine: &irc::Engine, name: &str) -> Function<(i64,), i64> {
    engine.function(&compiler.compile(&Request::new(name).arg(Type::I64)).unwrap()).unwrap()
}

#[test]
fn a_throw_has_its_payload_and_its_place() {
    for engine in engines() {
        let mut compiler = compiler(BOUNDS);
        for (name, calls) in [("read", &[("@check", 6)][..]), ("cleaning", &[])] {
            // SAFETY: the function touches no memory, and the payload has that type.
            let (thrown, payload, other) = unsafe {
                let thrown = of_one(&mut compiler, &engine, name).call((12,)).unwrap_err();
                let payloads = (thrown.payload::<Index>("Index"), thrown.payload::<i64>("i64"));
                (thrown, payloads.0, payloads.1)
            };
            assert_eq!((&*thrown.name, payload, other), ("BoundsError", Some(Index { at: 12, length: 8 }), None));
            assert_eq!(thrown.place().unwrap().to_string(), "test.ir:4:3");
            assert_eq!(Vec::from_iter(thrown.inlined_through().iter().map(|(to, at)| (&**to, at.line))), calls);
        }
        define(&mut compiler, &format!("\n\n{BOUNDS}"));
        // SAFETY: as above.
        let moved = unsafe { of_one(&mut compiler, &engine, "read").call((12,)) }.unwrap_err();
        assert_eq!(moved.place().unwrap().line, 6);
    }
}

#[test]
fn a_kernel_with_a_state_names_the_thread_that_threw() {
    for engine in engines() {
        let compiled = compiler(BOUNDS).compile(&Request::new("scan").on_device()).unwrap();
        let scan = engine.kernel::<(*mut i64,)>(&compiled).unwrap();
        // SAFETY: the state has one `i64`, and the payload has that type.
        unsafe {
            scan.launch([1, 1, 1], [8, 1, 1], 0, (&mut 0,)).unwrap();
            let thrown = scan.launch([1, 1, 1], [6, 1, 1], 0, (&mut 3,)).unwrap_err();
            assert_eq!(thrown.payload("Index"), Some(Index { at: 8, length: 8 }));
            let (name, thread) = thrown.in_kernel().unwrap();
            assert_eq!((&*thrown.name, name, thread.thread), ("KernelException", "BoundsError", [5, 0, 0]));
            assert_eq!((thrown.place().unwrap().line, thrown.inlined_through()[0].1.line), (4, 10));
        }
    }
}

thread_local! {
    static RESULTS: RefCell<Vec<i64>> = const { RefCell::new(Vec::new()) };
}

/// C code that knows nothing of throws, and so goes on after one.
extern "C" fn for_each(callback: extern "C" fn(i64) -> i64) {
    let results = [1, 12, 2, 13].map(|argument| callback(argument));
    RESULTS.set(results.into());
}

extern "C" fn identity(x: i64) -> i64 {
    x
}

#[test]
fn the_first_throw_passes_through_c_that_calls_back() {
    for engine in engines() {
        let mut compiler = compiler(BOUNDS);
        define(
            &mut compiler,
            "extern fn @for_each(ptr)  extern fn @identity(i64) -> i64
             fn @visit(%i: i64) -> i64 { entry: %j: i64 = call @identity(%i)  call @check(%j)  ret %j }
             fn @all(%unused: i64) -> i64 { entry: call @for_each(@visit)  ret 1 }
             fn @catching(%unused: i64) -> i64 { entry: call @for_each(@visit)  catch done, failed  done: ret 0
               failed: %e: ptr = caught  %index: Index = payload %e  %at: i64 = get %index, at  ret %at }",
        );
        engine.define("for_each", for_each as *const c_void).unwrap();
        engine.define("identity", identity as *const c_void).unwrap();
        // SAFETY: the externs have those signatures, and the payload has that type.
        unsafe {
            let thrown = of_one(&mut compiler, &engine, "all").call((0,)).unwrap_err();
            assert_eq!(
                (thrown.payload("Index"), RESULTS.take()),
                (Some(Index { at: 12, length: 8 }), vec![1, 0, 2, 0])
            );
            assert_eq!(of_one(&mut compiler, &engine, "catching").call((0,)), Ok(12));
        }
    }
}

#[test]
fn a_handler_gets_the_throws_of_another_part() {
    for engine in engines() {
        let mut compiler = compiler(BOUNDS);
        define(
            &mut compiler,
            r#"fn @outer(%i: i64) -> i64 { entry: %r: i64 = call @read(%i)  catch done, failed  done: ret %r
               failed: %e: ptr = caught  %index: Index = payload %e  %at: i64 = get %index, at
               %is_mine: bool = eq %at, 9  br %is_mine, mine, other  mine: ret -1  other: rethrow %e }"#,
        );
        let compiled = compiler.compile(&Request::new("outer").arg(Type::I64).part_size(1)).unwrap();
        assert!(compiled.parts().count() > 1);
        let outer = engine.function::<(i64,), i64>(&compiled).unwrap();
        // SAFETY: the function touches no memory, and the payload has that type.
        unsafe {
            assert_eq!([outer.call((3,)), outer.call((9,))], [Ok(3), Ok(-1)]);
            let thrown = outer.call((10,)).unwrap_err();
            assert_eq!((thrown.payload("Index"), thrown.place().unwrap().line), (Some(Index { at: 10, length: 8 }), 4));
        }
    }
}

#[test]
fn finally_runs_on_every_way_out() {
    let mut compiler = compiler("global @log: i64");
    let log = compiler.program().find_global("log").unwrap();
    let mut f = compiler.program().function("leave");
    let (way, log) = (f.param("way", Type::I64), f.global(log));
    let note = |f: &mut irc::builder::FunctionBuilder, digit: i64| {
        let old = f.load(Type::I64, log);
        let shifted = f.binary(Math::Mul, old, 10);
        let new = f.binary(Math::Add, shifted, digit);
        f.store(log, new);
    };
    f.returns(Type::I64);
    f.store(log, 0);
    f.begin_try();
    f.begin_loop();
    f.begin_try();
    f.begin_try();
    for number in 0..4 {
        let is_it = f.binary(Math::Eq, way, number);
        f.begin_if(is_it);
        match number {
            0 => f.ret(-1),
            1 => f.break_unless(false),
            2 => f.throw_with("Mine", way),
            _ => f.throw("Other"),
        }
        f.end_if();
    }
    let divisor = f.binary(Math::Sub, way, 4);
    f.binary(Math::Sdiv, 1, divisor);
    let caught = f.begin_catch();
    let is_mine = f.matches(caught, "Mine");
    f.begin_if(is_mine);
    let payload = f.payload(caught, Type::I64);
    f.ret(payload);
    f.end_if();
    f.rethrow(caught);
    f.end_try();
    f.finally(|f| note(f, 1));
    note(&mut f, 2);
    f.break_loop();
    f.end_loop();
    note(&mut f, 3);
    f.finally(|f| note(f, 4));
    f.ret(0);
    f.finish().unwrap();

    let compiled = compiler.compile(&Request::new("leave").arg(Type::I64)).unwrap();
    let engine = irc::Engine::new().unwrap();
    let (leave, log) = (engine.function::<(i64,), i64>(&compiled).unwrap(), engine.global(&compiled, "log").unwrap());
    // SAFETY: the function touches only that variable, which is an `i64`.
    let outcome = |way: i64| unsafe { (leave.call((way,)).map_err(|thrown| thrown.name), *log.cast::<i64>()) };
    let thrown = |name: &str| (Err(name.to_owned()), 14);
    let expected = [(Ok(-1), 14), (Ok(0), 134), (Ok(2), 14), thrown("Other"), thrown("DivideError"), (Ok(0), 1234)];
    assert_eq!([0, 1, 2, 3, 4, 5].map(outcome), expected);
}
