//! Calling results in this process.

use crate::{compiler, define, said};
use irc::builder::Data;
use irc::{Device, Engine, Request, Type};
use std::ffi::c_void;

#[test]
fn a_throw_comes_back_through_parts_and_does_not_linger() {
    let mut compiler = compiler(
        "fn @divide(%a: i64, %b: i64) -> i64 { entry: %q: i64 = sdiv %a, %b  ret %q }
         fn @f(%x: i64) -> i64 { entry: %q: i64 = call @divide(84, %x)  %r: i64 = sdiv 84, %q  ret %r }",
    );
    let compiled = compiler.compile(&Request::new("f").arg(Type::I64).part_size(0)).unwrap();
    let f = Engine::new().unwrap().function::<(i64,), i64>(&compiled).unwrap();
    // SAFETY: it touches no memory.
    let results = [2, 0, 4, 100, 6].map(|x| unsafe { f.call((x,)) }.map_err(|thrown| thrown.to_string()));
    assert_eq!(compiled.parts().len(), 2);
    assert_eq!(results, [Ok(2), Err("DivideError".into()), Ok(4), Err("DivideError".into()), Ok(6)]);
}

#[test]
fn results_share_their_variables_and_old_versions_stay_good() {
    let adder = |amount: i64| {
        format!(
            "extern global @total: i64
             fn @add() -> i64 {{ entry: %a: i64 = load @total  %b: i64 = add %a, {amount}  store @total, %b  ret %b }}"
        )
    };
    let mut compiler = compiler("global @total: i64 = 100  fn @peek() -> i64 { entry: %a: i64 = load @total  ret %a }");
    let engine = Engine::new().unwrap();
    let mut load = |edit: &str, name| {
        define(&mut compiler, edit);
        let compiled = compiler.compile(&Request::new(name)).unwrap();
        (engine.function::<(), i64>(&compiled).unwrap(), engine.global(&compiled, "total").unwrap().cast::<i64>())
    };
    let [(peek, total), (one, _), (ten, _)] = [load("", "peek"), load(&adder(1), "add"), load(&adder(10), "add")];
    let (anew, _) = load("global @total: i64 = 5", "add");
    // SAFETY: they touch only the variable, which is an `i64`.
    unsafe {
        assert_eq!([one, ten, peek, anew].map(|function| function.call(()).unwrap()), [101, 111, 111, 15]);
        assert_eq!(*total, 111);
    }
}

#[test]
fn structs_cross_as_in_c_and_any_argument_can_be_constant() {
    #[derive(Clone, Copy, PartialEq, Debug)]
    #[repr(C)]
    struct Point(f64, i32);
    // SAFETY: it is `repr(C)`, and any numbers will do.
    unsafe impl irc::Native for Point {}

    let mut compiler = compiler(
        "struct Point { x: f64, n: i32 }
         fn @halve(%x: f64) -> f64 { entry: %r: f64 = fmul %x, 0.5  ret %r }
         fn @walk(%by: Point, %step: ptr, %p: Point, %times: i8) -> Point {
         entry: %done: bool = eq %times, 0  br %done, stop, go
         stop: ret %p
         go:
           %x: f64 = get %p, x  %n: i32 = get %p, n  %more: i32 = get %by, n  %left: i8 = sub %times, 1
           %y: f64 = call_indirect %step(%x)  %m: i32 = add %n, %more  %q: Point = make %y, %m
           %r: Point = call @walk(%by, %step, %q, %left)  ret %r }",
    );
    let (point, halve) = (compiler.program().find_struct("Point").unwrap(), compiler.program().methods("halve")[0]);
    let request = Request::new("walk").constant(point, Data::Members(vec![0.0.into(), 7.into()]));
    let request = request.constant(Type::PTR, Data::Function(halve)).arg(point).constant(Type::I8, 3);
    let walk = Engine::new().unwrap().function::<(Point,), Point>(&compiler.compile(&request).unwrap()).unwrap();
    // SAFETY: the structs agree.
    assert_eq!(unsafe { walk.call((Point(8.0, 1),)) }, Ok(Point(1.0, 22)));
}

#[test]
fn a_kernel_runs_on_the_host_s_memory_and_names_the_thread_that_throws() {
    let mut compiler = compiler(
        "kernel fn @k(%step: i8, %p: ptr, %top: i64) {
         entry: %i: i64 = thread_id x  %d: i64 = sub %top, %i  %s: i64 = sext %step
           %q: i64 = sdiv %s, %d  %at: ptr = offset %p, i64, %i  store %at, %q  ret }",
    );
    let compiled =
        compiler.compile(&Request::new("k").arg(Type::I8).arg(Type::PTR).arg(Type::I64).on_device()).unwrap();
    let (kernel, mut data) = (Engine::new().unwrap().kernel::<(i8, *mut i64, i64)>(&compiled).unwrap(), [0; 4]);
    // SAFETY: each of the four threads writes its own element.
    let mut launch = |top| unsafe { kernel.launch([1, 1, 1], [4, 1, 1], 0, (-12, data.as_mut_ptr(), top)) };
    let thrown = launch(2).unwrap_err().to_string();
    assert_eq!(
        thrown,
        "KernelException: thread (2, 0, 0) of block (0, 0, 0) of kernel @k threw DivideError in @k (test.ir:3:12)"
    );
    assert_eq!((launch(4), data), (Ok(()), [-3, -4, -6, -12]));
}

#[test]
fn a_missing_extern_is_an_error_that_can_be_mended() {
    extern "C" fn triple(x: i64) -> i64 {
        3 * x
    }
    let mut compiler =
        compiler("extern fn @triple(i64) -> i64  fn @f() -> i64 { entry: %r: i64 = call @triple(14)  ret %r }");
    let (compiled, engine) = (compiler.compile(&Request::new("f")).unwrap(), Engine::new().unwrap());
    assert!(said(&engine.function::<(), i64>(&compiled).unwrap_err()).contains("this process has no @triple"));
    engine.define("triple", triple as *const c_void).unwrap();
    // SAFETY: the extern has the signature that was declared.
    assert_eq!(unsafe { engine.function::<(), i64>(&compiled).unwrap().call(()) }, Ok(42));
}

#[test]
fn code_is_not_loaded_as_what_it_is_not() {
    let mut compiler = compiler("fn @f(%x: i32) -> f32 { entry: ret 1.0 }  kernel fn @k() { entry: ret }");
    let (engine, f) = (Engine::new().unwrap(), compiler.compile(&Request::new("f").arg(Type::I32)).unwrap());
    let gpu = compiler.compile(&Request::new("k").on_device().device(Device::Nvptx64)).unwrap();
    let refusals = [
        (engine.function::<(i64,), f32>(&f).err(), "@f is (i32) -> f32, and not (i64,) -> f32"),
        (engine.function::<(i32,), ()>(&f).err(), "and not (i32,) -> ()"),
        (engine.function::<(i32, i32), f32>(&f).err(), "and not (i32, i32) -> f32"),
        (engine.kernel::<(i32,)>(&f).err(), "@f is no kernel"),
        (engine.global(&f, "g").err(), "@f uses no global @g"),
        (engine.function::<(), ()>(&gpu).err(), "@k is device code"),
        (engine.kernel::<()>(&gpu).err(), "which this machine is not"),
    ];
    for (errors, expected) in refusals {
        assert!(errors.as_ref().is_some_and(|errors| said(errors).contains(expected)), "{expected}: {errors:?}");
    }
}

#[test]
fn the_processor_is_part_of_a_results_digest() {
    let mut compiler = compiler("fn @f(%a: f64) -> f64 { entry: %r: f64 = fma %a, %a, 1.0  ret %r }");
    let mut compiled =
        |cpu| compiler.compile(&Request::new("f").arg(Type::F64).host(irc::Host::X86_64).cpu(cpu)).unwrap();
    let [baseline, wider] = ["x86-64", "x86-64-v3"].map(&mut compiled);
    assert_ne!(baseline.digest(), wider.digest());
    // The text says it too, so that an object made from it is the same program as an engine's.
    assert!(wider.entry().llvm().contains(r#""target-cpu"="x86-64-v3""#));
}

/// LLVM would keep the float in `xmm16` across the first access of a thread-local, which allocates and so changes that register.
#[test]
fn floats_survive_the_first_access_of_a_thread_local() {
    let text = "export fn @f(%x: f64, %n: i64) -> f64 { entry: %q: i64 = sdiv 1, %n  %y: f64 = fmul %x, 0.5  ret %y }";
    let compiled = compiler(text).compile(&Request::new("f").arg(Type::F64).arg(Type::I64)).unwrap();
    // SAFETY: the function touches no memory.
    let result = unsafe { Engine::new().unwrap().function::<(f64, i64), f64>(&compiled).unwrap().call((8.0, 1)) };
    assert_eq!(result, Ok(4.0));

    let cpu = irc::lower::LowerOptions::processor(
        &irc_tests::with!(irc::lower::LowerOptions::default(), cpu: Some("native".into())),
    );
    let foreign = format!(
        r#"@count = thread_local global i64 1
           define double @f(double %x) "target-cpu"="{}" {{
             store volatile i64 2, ptr @count  %y = fmul double %x, 0.5  ret double %y }}"#,
        cpu.unwrap()
    );
    let jit = irc::lower::Llvm::load().unwrap().jit(&foreign).unwrap();
    // SAFETY: that is its signature.
    let f =
        unsafe { std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn(f64) -> f64>(jit.address("f").unwrap()) };
    assert_eq!(f(8.0), 4.0);
}
