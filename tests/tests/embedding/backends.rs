//! An engine does the same with each back end, and across the change from one tier to the next.

use crate::{compiler, define, engines, said};
use irc::lower::Backend;
use irc::{Code, Device, Engine, EngineOptions, Native, Request, Type};
use irc_tests::with;
use std::ffi::c_void;

fn tiered() -> Engine {
    Engine::with_options(with!(EngineOptions::default(), tiers: true)).unwrap()
}

#[test]
fn throws_overflows_and_kernels_work_with_each() {
    let mut compiler = compiler(
        "fn @inner(%a: i64) -> i64 { entry: %q: i64 = sdiv 100, %a  ret %q }
         fn @ratio(%a: i64) -> i64 { entry: %q: i64 = call @inner(%a)  %r: i64 = add %q, 1  ret %r }
         fn @deep(%n: i64) -> i64 { entry: %slot: ptr = alloca i64  store.volatile %slot, %n
           %m: i64 = add %n, 1  %r: i64 = call @deep(%m)  %v: i64 = load.volatile %slot  %s: i64 = xor %r, %v  ret %s }
         kernel fn @rotate(%to: ptr, %by: i64) { entry: %i: i64 = thread_id x  %q: i64 = sdiv 3, %by
           %lane: i64 = add %i, %q  %v: i64 = shuffle %i, %lane  barrier  %p: ptr = offset %to, i64, %i  store %p, %v  ret }",
    );
    let [ratio, deep] =
        ["ratio", "deep"].map(|it| compiler.compile(&Request::new(it).arg(Type::I64).part_size(0)).unwrap());
    let rotate = compiler.compile(&Request::new("rotate").arg(Type::PTR).arg(Type::I64).on_device()).unwrap();
    for engine in engines() {
        let [ratio, deep] = [&ratio, &deep].map(|it| engine.function::<(i64,), i64>(it).unwrap());
        let rotate = engine.kernel::<(*mut i64, i64)>(&rotate).unwrap();
        for _ in 0..2 {
            let mut lanes = [0; 32];
            // SAFETY: the kernel writes one element for each of its 32 threads, and the functions touch only their stack.
            unsafe {
                assert_eq!(ratio.call((0,)).unwrap_err().name, "DivideError");
                assert_eq!(ratio.call((5,)), Ok(21));
                assert_eq!(deep.call((0,)).unwrap_err().name, "StackOverflow");
                let detail = rotate.launch([1; 3], [32, 1, 1], 0, (lanes.as_mut_ptr(), 0)).unwrap_err().detail.unwrap();
                assert!(detail.contains("threw DivideError"), "{detail}");
                rotate.launch([1; 3], [32, 1, 1], 0, (lanes.as_mut_ptr(), 1)).unwrap();
            }
            assert_eq!(lanes, std::array::from_fn(|lane| (lane as i64 + 3) % 32));
            engine.wait_for_tiers().unwrap();
        }
    }
}

#[test]
fn structs_cross_in_registers_and_on_the_stack_in_both_directions() {
    #[derive(Clone, Copy, PartialEq, Debug)]
    #[repr(C)]
    struct Of<A, B, C>(A, B, C);
    // SAFETY: it is `repr(C)`, and is used only with numbers.
    unsafe impl<A: Copy, B: Copy, C: Copy> Native for Of<A, B, C> {}
    /// The numbers before the structs leave fewer registers than the later structs need.
    fn check<T: Native + PartialEq + std::fmt::Debug>(fields: &str, values: [T; 4]) {
        extern "C" fn last<T>(_: i64, _: i64, _: i8, _: f64, _: T, _: T, _: T, last: T, marker: i32) -> T {
            assert_eq!(marker, -7);
            last
        }
        let mut compiler = compiler(&format!(
            "struct S {{ {fields} }}  extern fn @last(i64, i64, i8, f64, S, S, S, S, i32) -> S
             fn @f(%i: i64, %j: i64, %k: i8, %x: f64, %a: S, %b: S, %c: S, %d: S, %m: i32) -> S {{ entry:
               %r: S = call @last(%i, %j, %k, %x, %a, %b, %d, %c, %m)  %s: S = call @last(%i, %j, %k, %x, %d, %d, %d, %r, %m)  ret %s }}"
        ));
        let ty = compiler.program().find_struct("S").unwrap();
        let types = [Type::I64, Type::I64, Type::I8, Type::F64, ty, ty, ty, ty, Type::I32];
        let compiled = compiler.compile(&types.into_iter().fold(Request::new("f"), Request::arg)).unwrap();
        for engine in engines() {
            engine.define("last", last::<T> as *const c_void).unwrap();
            let (f, [a, b, c, d]) = (engine.function::<_, T>(&compiled).unwrap(), values);
            // SAFETY: it only passes values on.
            assert_eq!(unsafe { f.call((1i64, 2i64, 3i8, 4.0, a, b, c, d, -7)) }, Ok(c), "{fields}");
        }
    }
    check("a: i8, b: i8, c: i8", [1i8, 4, 7, 10].map(|n| Of(n, n + 1, n + 2)));
    check("a: f32, b: f32, c: f32", [1f32, 4.0, 7.0, 10.0].map(|n| Of(n, n + 1.0, n + 2.0)));
    check("a: f64, b: f64, c: f64", [1f64, 4.0, 7.0, 10.0].map(|n| Of(n, n + 1.0, n + 2.0)));
    check("a: f64, b: i32, c: i16", [1, 4, 7, 10].map(|n: i32| Of(f64::from(n), n + 1, n as i16 + 2)));
    check("a: i32, b: i32, c: i32", [1i32, 4, 7, 10].map(|n| Of(n, n + 1, n + 2)));
    check("a: i64, b: i32, c: i64", [1i64, 4, 7, 10].map(|n| Of(n, n as i32 + 1, n + 2)));
}

#[test]
fn variadic_functions_are_called_and_defined() {
    let mut compiler = compiler(
        r#"extern fn @vsnprintf(ptr, i64, ptr, ptr) -> i32
           fn @format(%to: ptr, %format: ptr, ...) noinline { entry:
             %list: ptr = alloca [i64; 4]  va_start %list  call @vsnprintf(%to, 99, %format, %list)  ret }
           fn @f(%to: ptr) { entry:
             call @format(%to, "%ld %ld %ld %ld %ld %ld %ld %g %g %g %g %g %g %g %g %g %ld",
               1, 2, 3, 4, 5, 6, 7, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 8)  ret }"#,
    );
    let compiled = compiler.compile(&Request::new("f").arg(Type::PTR)).unwrap();
    for engine in engines() {
        let mut text = [0u8; 100];
        // SAFETY: it writes at most 99 bytes.
        unsafe { engine.function::<(*mut u8,), ()>(&compiled).unwrap().call((text.as_mut_ptr(),)) }.unwrap();
        let text = std::ffi::CStr::from_bytes_until_nul(&text).unwrap();
        assert_eq!(text, c"1 2 3 4 5 6 7 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5 8");
    }
}

#[test]
fn results_addresses_and_globals_survive_the_change_of_tier() {
    let mut compiler = compiler(
        "global @calls: i64  global @slot: ptr
         fn @callback() { entry: ret }
         fn @f(%x: f64, %y: f64) -> f64 { entry:
           %n: i64 = load @calls  %m: i64 = add %n, 1  store @calls, %m  store @slot, @callback
           %p: f64 = fmul.contract %x, %x  %r: f64 = fadd.contract %p, %y  ret %r }",
    );
    let (engine, compiled) = (tiered(), compiler.compile(&Request::new("f").arg(Type::F64).arg(Type::F64)).unwrap());
    let f = engine.function::<(f64, f64), f64>(&compiled).unwrap();
    let [calls, slot] = ["calls", "slot"].map(|name| engine.global(&compiled, name).unwrap().cast::<usize>());
    // A fused multiply-add would give the product's rounding error, and not zero.
    // SAFETY: the function touches only those two variables, each of which is a word.
    let observe = || unsafe { (f.call((0.1, -(0.1 * 0.1))), f.address(), *slot) };
    let before = observe();
    engine.wait_for_tiers().unwrap();
    assert!(f.is_upgraded());
    assert_eq!((observe(), before.0.clone()), (before, Ok(0.0)));
    // SAFETY: the same.
    assert_eq!(unsafe { *calls }, 2);
}

#[test]
fn a_later_tier_calls_the_extern_that_the_first_did() {
    extern "C" fn constant<const N: i64>() -> i64 {
        N
    }
    let mut compiler = compiler("extern fn @get() -> i64  fn @f() -> i64 { entry: %r: i64 = call @get()  ret %r }");
    let (engine, compiled) = (tiered(), compiler.compile(&Request::new("f")).unwrap());
    let functions = [constant::<1> as extern "C" fn() -> i64, constant::<2>].map(|callback| {
        engine.define("get", callback as *const c_void).unwrap();
        engine.function::<(), i64>(&compiled).unwrap()
    });
    engine.wait_for_tiers().unwrap();
    // SAFETY: they touch no memory.
    assert_eq!(functions.map(|f| (f.is_upgraded(), unsafe { f.call(()) })), [(true, Ok(1)), (true, Ok(2))]);
}

#[test]
fn cranelift_refuses_what_it_cannot_do_and_tiers_leave_that_to_llvm() {
    let mut compiler =
        compiler("kernel fn @k() { entry: print 1  ret }  fn @launches() { entry: launch @k() grid 1 block 1  ret }");
    define(
        &mut compiler,
        "struct Three { a: i64, b: i64, c: i64 }  extern fn @labs(i64) -> Three abi(direct)
         fn @direct() { entry: %t: Three = call @labs(1)  ret }",
    );
    let engine = Engine::with_options(with!(EngineOptions::default(), backend: Backend::Cranelift)).unwrap();
    for (request, cause) in
        [(Request::new("launches").device(Device::Nvptx64), "`cpu` device"), (Request::new("direct"), "than C's")]
    {
        let compiled = compiler.compile(&request).unwrap();
        let errors = engine.function::<(), ()>(&compiled).unwrap_err();
        assert!(errors[0].code == Code::Unsupported && said(&errors).contains(cause), "{}", said(&errors));
        assert!(tiered().function::<(), ()>(&compiled).is_ok());
    }
}
