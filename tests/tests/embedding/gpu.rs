//! An engine's kernels for `nvptx64`, on the stand-in driver and on NVIDIA's.

use crate::{compiler, define, in_another_process};
use irc::{Device, Engine, Request, Type};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// Makes two tests of each function. A process can load only one `libcuda.so.1`, so the stand-in gets a process of its own.
macro_rules! on_both_drivers {
    ($($check:ident),*) => {$(
        mod $check {
            #[test]
            fn on_the_stand_in() {
                let (name, driver) = (concat!("gpu::", stringify!($check), "::on_the_stand_in"), std::cell::OnceCell::new());
                let folder = || driver.get_or_init(irc_tests::gpu_suite::stand_in).path();
                if !super::in_another_process(name, |it| it.env("LD_LIBRARY_PATH", folder())) {
                    super::$check(super::Driver::StandIn);
                }
            }

            #[test]
            #[ignore = "needs NVIDIA's driver and a GPU"]
            fn on_a_real_gpu() {
                super::$check(super::Driver::Nvidia);
            }
        }
    )*};
}

on_both_drivers!(an_embedder_launches_on_its_own_stream, threads_share_a_function, replaced_kernels_free_their_memory);

#[derive(PartialEq)]
enum Driver {
    StandIn,
    Nvidia,
}

const DIVIDE: &str =
    "kernel fn @divide(%p: ptr, %by: i64) { entry: %x: i64 = load %p  %y: i64 = sdiv %x, %by  store %p, %y  ret }";

fn an_embedder_launches_on_its_own_stream(driver: Driver) {
    // SAFETY: the initializers of both drivers are sound. The library is never closed.
    let library = Box::leak(Box::new(unsafe { libloading::Library::new("libcuda.so.1") }.unwrap()));
    macro_rules! call {
        ($name:ident($($argument:expr => $ty:ty),*)) => {{
            let function = library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name)).unwrap();
            assert_eq!(function($($argument),*), 0);
        }};
    }
    let request = Request::new("divide").arg(Type::PTR).arg(Type::I64).on_device().device(Device::Nvptx64);
    let (compiled, engine) = (compiler(DIVIDE).compile(&request).unwrap(), Engine::new().unwrap());
    let (mut context, mut stream, mut memory, mut number) = (null_mut(), null_mut(), null_mut(), 1i64 << 20);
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
        call!(cuStreamSynchronize(null_mut() => *mut c_void));
        let kernel = engine.gpu_kernel::<(*mut i64, i64)>(&compiled).unwrap();
        (0..10).for_each(|_| kernel.launch(stream, [1; 3], [1; 3], 0, (memory, 2)).unwrap());
        if driver == Driver::StandIn {
            let mut waits = 1;
            call!(standInCountWaits(&mut waits => *mut usize));
            assert_eq!(waits, 0);
        }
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

/// Each thread must get its own results and its own throws.
fn threads_share_a_function(_: Driver) {
    let mut compiler = compiler(DIVIDE);
    define(
        &mut compiler,
        "fn @quotient(%x: i64, %by: i64) -> i64 {
         entry:
           %slot: ptr = alloca i64  store %slot, %x  %p: ptr = device_alloc 8  to_device %p, %slot, 8
           launch @divide(%p, %by) grid 1 block 1
           to_host %slot, %p, 8  device_free %p  %y: i64 = load %slot  ret %y
         }",
    );
    let request = Request::new("quotient").arg(Type::I64).arg(Type::I64).device(Device::Nvptx64);
    let engine = Engine::new().unwrap();
    let quotient = &engine.load(&mut compiler, &request).unwrap().function::<(i64, i64), i64>().unwrap();
    std::thread::scope(|scope| {
        for by in 0..4 {
            scope.spawn(move || {
                for x in 1000..1200i64 {
                    // SAFETY: the function touches only memory of its own.
                    let found = unsafe { quotient.call((x, by)) };
                    let found = found.map_err(|thrown| thrown.in_kernel().map(|(name, _)| name.to_string()));
                    assert_eq!(found, x.checked_div(by).ok_or(Some("DivideError".into())));
                }
            });
        }
    });
}

fn replaced_kernels_free_their_memory(driver: Driver) {
    // No GPU has room for all these variables at once. The stand-in would take the host's memory for them.
    let (versions, length) = if driver == Driver::Nvidia { (300, 1 << 27) } else { (3, 1) };
    let mut compiler = compiler(&format!("export device global @large: [i64; {length}]"));
    let engine = Engine::new().unwrap();
    for version in 0..versions {
        let text = format!(
            "kernel fn @mark(%p: ptr) {{ entry: store.volatile @large, {version}  %x: i64 = load.volatile @large  store %p, %x  ret }}
             fn @version() -> i64 {{
             entry:
               %slot: ptr = alloca i64  %p: ptr = device_alloc 8  launch @mark(%p) grid 1 block 1
               to_host %slot, %p, 8  device_free %p  %x: i64 = load %slot  ret %x
             }}"
        );
        define(&mut compiler, &text);
        compiler.forget_results();
        let loaded = engine.load(&mut compiler, &Request::new("version").device(Device::Nvptx64)).unwrap();
        // SAFETY: the function touches only memory of its own.
        assert_eq!(unsafe { loaded.function::<(), i64>().unwrap().call(()) }, Ok(version));
    }
}
