//! Work on a GPU is queued. The stand-in driver runs it only when the host waits, so a missing wait shows.

use irc::{Compiler, Device, Engine, Request, Source, Type};
use irc_tests::case::answer;
use irc_tests::gpu_suite::stand_in;
use std::ffi::{c_int, c_void};
use std::process::Command;
use std::ptr::null_mut;

/// `@waits` gives how often the host has waited for queued work.
const COUNTER: &str = r#"
extern fn @dlopen(ptr, i32) -> ptr
extern fn @dlsym(ptr, ptr) -> ptr
fn @waits() -> i64 noinline {
entry:
  %count: ptr = alloca i64
  %driver: ptr = call @dlopen("libcuda.so.1", 2i32)
  %ask: ptr = call @dlsym(%driver, "standInCountWaits")
  %status: i32 = call_indirect %ask(%count)
  %waits: i64 = load %count
  ret %waits
}
kernel fn @add(%sum: ptr, %term: i64) { entry: %old: i64 = load %sum  %new: i64 = add %old, %term  store %sum, %new  ret }
"#;

/// The exit status, and what was printed.
fn on_stand_in(text: &str) -> (i32, String) {
    let driver = stand_in();
    let built = answer(driver.path(), &["build", "--device=nvptx64", "-", "-o", "program"], &[COUNTER, text].concat());
    assert_eq!(built.status, 0, "{}", built.stderr);
    let ran = Command::new(driver.path().join("program")).env("LD_LIBRARY_PATH", driver.path()).output().unwrap();
    (ran.status.code().unwrap(), String::from_utf8_lossy(&ran.stdout).into())
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_thousand_launches_wait_once() {
    // The helper may write to memory, so the upload must be over before the first call.
    for (step, waits) in [("launch @add(%sum, %i) grid 1 block 1", 1), ("call @helper(%sum, %i)", 2)] {
        let text = format!(
            "fn @helper(%sum: ptr, %i: i64) noinline {{ entry: launch @add(%sum, %i) grid 1 block 1  ret }}
             const @zero: i64 = 0
             fn @main() {{
             entry: %host: ptr = alloca i64  %sum: ptr = device_alloc 8  to_device %sum, @zero, 8  jump again(0)
             again(%i: i64): {step}  %next: i64 = add %i, 1  %more: bool = ult %next, 1000  br %more, again(%next), done
             done: to_host %host, %sum, 8  %total: i64 = load %host  %waits: i64 = call @waits()  print %total, %waits  ret
             }}"
        );
        assert_eq!(on_stand_in(&text), (0, format!("499500 {waits}\n")), "{step}");
    }
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn the_source_of_an_upload_is_not_overwritten_while_it_is_queued() {
    let text = "fn @send(%to: ptr, %value: i64) noinline { entry: %slot: ptr = alloca i64  store %slot, %value  to_device %to, %slot, 8  ret }
        fn @main() {
        entry: %host: ptr = alloca [i64; 3]  %buffer: ptr = device_alloc 24  jump again(0)
        again(%i: i64):
          %next: i64 = add %i, 1  store %host, %next  %to: ptr = offset %buffer, i64, %i  to_device %to, %host, 8
          %more: bool = ult %next, 2  br %more, again(%next), done
        done:
          %last: ptr = offset %buffer, i64, 2  call @send(%last, 7)  call @send(%last, 3)  to_host %host, %buffer, 24
          %all: [i64; 3] = load %host  %a: i64 = get %all, 0  %b: i64 = get %all, 1  %c: i64 = get %all, 2  print %a, %b, %c  ret
        }";
    assert_eq!(on_stand_in(text), (0, "1 2 3\n".into()));
}

#[test]
#[ignore = "needs LLVM and a C linker"]
fn a_fault_is_reported_before_any_later_output() {
    let text = r#"export global @nowhere: ptr
        fn @main() { entry: print "before"  %p: ptr = load @nowhere  launch @add(%p, 1) grid 1 block 1  print "after"  ret }"#;
    assert_eq!(on_stand_in(text), (3, "before\n".into()));
}

#[test]
#[ignore = "needs LLVM"]
fn an_embedder_launches_on_its_own_stream() {
    let folder = stand_in();
    // SAFETY: the stand-in has no initializers. Once it is loaded, its name leads to it.
    let driver = Box::leak(Box::new(unsafe { libloading::Library::new(folder.path().join("libcuda.so.1")) }.unwrap()));
    macro_rules! call {
        ($name:ident($($argument:expr => $ty:ty),*)) => {{
            let function = driver.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name)).unwrap();
            assert_eq!(function($($argument),*), 0);
        }};
    }
    let text =
        "kernel fn @divide(%p: ptr, %by: i64) { entry: %x: i64 = load %p  %y: i64 = sdiv %x, %by  store %p, %y  ret }";
    let mut compiler = Compiler::new();
    compiler.program().include_text(&Source::new("divide.ir", text)).unwrap();
    let (compiled, engine) = (
        compiler
            .compile(&Request::new("divide").arg(Type::PTR).arg(Type::I64).on_device().device(Device::Nvptx64))
            .unwrap(),
        Engine::new().unwrap(),
    );
    let (mut context, mut stream, mut memory, mut number, mut waits) =
        (null_mut(), null_mut(), null_mut(), 1i64 << 20, 0);
    // SAFETY: these are the driver's signatures, and the kernel gets eight bytes of the device.
    unsafe {
        call!(cuInit(0 => u32));
        assert!(
            engine.gpu_kernel::<(*mut i64, i64)>(&compiled).unwrap_err()[0].message.contains("no current CUDA context")
        );
        call!(cuDevicePrimaryCtxRetain(&mut context => *mut *mut c_void, 0 => c_int));
        call!(cuCtxSetCurrent(context => *mut c_void));
        call!(cuStreamCreate(&mut stream => *mut *mut c_void, 1 => u32));
        call!(cuMemAlloc_v2(&mut memory => *mut *mut i64, 8 => usize));
        call!(cuMemcpyHtoD_v2(memory => *mut i64, &number => *const i64, 8 => usize));
        let kernel = engine.gpu_kernel::<(*mut i64, i64)>(&compiled).unwrap();
        (0..10).for_each(|_| kernel.launch(stream, [1; 3], [1; 3], 0, (memory, 2)).unwrap());
        call!(standInCountWaits(&mut waits => *mut usize));
        assert_eq!(waits, 0);
        kernel.wait(stream).unwrap();
        call!(cuMemcpyDtoH_v2(&mut number => *mut i64, memory => *mut i64, 8 => usize));
        assert_eq!(number, 1 << 10);

        kernel.launch(stream, [1; 3], [1; 3], 0, (memory, 0)).unwrap();
        let thrown = kernel.wait(stream).unwrap_err();
        assert_eq!((thrown.in_kernel().unwrap().0, thrown.place().unwrap().line), ("DivideError", 1));
        assert_eq!(kernel.wait(stream), Ok(()));
        assert_eq!(kernel.launch(stream, [1; 3], [2000, 1, 1], 0, (memory, 1)).unwrap_err().name, "LaunchError");
    }
}
