//! An engine frees the code that nothing can call, and nothing else.

use crate::{compiler, define, engines, in_another_process};
use irc::{Compiler, Device, Engine, Function, Request, Source};
use std::ffi::{CStr, c_char};
use std::sync::Arc;

/// Has the engine notice which results are gone, which it does when it next loads one.
fn collect(compiler: &mut Compiler, engine: &Engine) {
    engine.wait_for_tiers().unwrap();
    compiler.forget_results();
    define(compiler, "fn @nothing() { entry: ret }");
    engine.load(compiler, &Request::new("nothing")).unwrap();
}

fn load<R: irc::Native>(compiler: &mut Compiler, engine: &Engine, name: &str) -> Function<(), R> {
    engine.load(compiler, &Request::new(name).part_size(0)).unwrap().function().unwrap()
}

fn call<R: irc::Native>(function: &Function<(), R>) -> R {
    // SAFETY: the functions in these tests touch only their program's variables.
    unsafe { function.call(()) }.unwrap()
}

/// The bytes of memory that hold code and belong to no file.
fn bytes_of_code() -> usize {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let ranges = maps.lines().filter(|line| line.contains(" r-xp ") && line.split_whitespace().count() == 5);
    let size = |line: &str| {
        let bounds = Vec::from_iter(line.split([' ', '-']).take(2).map(|it| usize::from_str_radix(it, 16).unwrap()));
        bounds[1] - bounds[0]
    };
    ranges.map(size).sum()
}

#[test]
fn redefinitions_free_the_old_code_places_and_texts() {
    // Other tests would add code of their own to this process.
    if in_another_process("freeing::redefinitions_free_the_old_code_places_and_texts", |command| command) {
        return;
    }
    for (engine, count) in engines().into_iter().zip([40, 400, 40]) {
        let (mut compiler, mut sizes, mut texts) = (compiler("global @calls: i64"), Vec::new(), Vec::new());
        for version in 0..count {
            let text = format!(
                r#"fn @inner() -> i64 {{ entry: %n: i64 = load @calls  %m: i64 = add %n, 1  store @calls, %m
                     %bad: bool = slt %m, 0  br %bad, fail, done  fail: throw "Error{version}"  done: ret %m }}
                   fn @f() -> i64 {{ entry: %m: i64 = call @inner()  %r: i64 = add %m, {version}  ret %r }}"#
            );
            let source = Source::new("cell.ir", text);
            texts.push(Arc::downgrade(&source.text));
            compiler.program().include_text(&source).unwrap();
            assert_eq!(call(&load::<i64>(&mut compiler, &engine, "f")), 2 * version + 1);
            engine.wait_for_tiers().unwrap();
            sizes.push(bytes_of_code());
        }
        assert!(sizes[5] > 0 && sizes[5..].iter().all(|&size| size <= sizes[5]), "{sizes:?}");
        assert!(texts.iter().filter(|text| text.strong_count() > 0).count() < 25);
    }
}

#[test]
fn what_may_still_be_used_stays() {
    for engine in engines() {
        let mut compiler = compiler(
            r#"global @slot: ptr
               fn @callback() -> i64 { entry: ret 7 }
               fn @keep() { entry: store @slot, @callback  ret }
               fn @use() -> i64 { entry: %f: ptr = load @slot  %r: i64 = call_indirect %f()  ret %r }
               fn @text() -> ptr { entry: ret "still here" }
               fn @inner() -> i64 opaque { entry: ret 1 }
               fn @held() -> i64 { entry: %r: i64 = call @inner()  ret %r }
               fn @by_address() -> i64 { entry: ret 9 }"#,
        );
        call(&load::<()>(&mut compiler, &engine, "keep"));
        let text = call(&load::<*const c_char>(&mut compiler, &engine, "text"));
        let held = load::<i64>(&mut compiler, &engine, "held");
        let address = load::<i64>(&mut compiler, &engine, "by_address").address();
        define(&mut compiler, "fn @callback() -> i64 { entry: ret 8 }  fn @inner() -> i64 opaque { entry: ret 2 }");
        collect(&mut compiler, &engine);
        assert_eq!([call(&load::<i64>(&mut compiler, &engine, "use")), call(&held)], [7, 1]);
        // SAFETY: the engine lives, and so do its strings and the code whose address was asked for.
        unsafe {
            assert_eq!(CStr::from_ptr(text), c"still here");
            assert_eq!(std::mem::transmute::<*const std::ffi::c_void, extern "C" fn() -> i64>(address)(), 9);
        }
    }
}

#[test]
fn kernels_are_unloaded_from_the_gpu() {
    let driver = std::cell::OnceCell::new();
    let name = "freeing::kernels_are_unloaded_from_the_gpu";
    if in_another_process(name, |it| {
        it.env("LD_LIBRARY_PATH", driver.get_or_init(irc_tests::gpu_suite::stand_in).path())
    }) {
        return;
    }
    let mut compiler =
        compiler("kernel fn @k() { entry: print 1  ret }  fn @f() { entry: launch @k() grid 1 block 1  ret }");
    let engine = Engine::new().unwrap();
    let f =
        engine.load(&mut compiler, &Request::new("f").device(Device::Nvptx64)).unwrap().function::<(), ()>().unwrap();
    call(&f);
    // SAFETY: the stand-in has this function, which only looks a name up.
    let is_loaded = || unsafe {
        type Find = unsafe extern "C" fn(*mut usize, usize, *const c_char) -> i32;
        let (driver, not_found) = (libloading::Library::new("libcuda.so.1").unwrap(), 500);
        driver.get::<Find>("cuModuleGetFunction").unwrap()(&mut 0, FIRST_MODULE, c"absent".as_ptr()) == not_found
    };
    collect(&mut compiler, &engine);
    assert!(is_loaded());
    drop(f);
    assert!(!is_loaded());
}

/// The handle that the stand-in driver gives its first module.
const FIRST_MODULE: usize = 0xa << 32;

#[test]
fn live_items_keep_their_strings_and_places_when_others_are_freed() {
    let mut compiler = compiler(r#"fn @old() { entry: print "first"  ret }"#);
    let text = "const @name: ptr = \"held\"\nfn @f() { entry: print \"printed\"  call @absent()  throw \"Thrown\" }";
    define(&mut compiler, text);
    (0..300).for_each(|version| define(&mut compiler, &format!(r#"fn @old() {{ entry: print "{version}"  ret }}"#)));
    let printed = irc::print(compiler.program().module());
    assert!(
        ["= \"held\"", "print \"printed\"", "throw \"Thrown\"", "print \"299\""].iter().all(|it| printed.contains(it))
    );
    assert!(compiler.compile(&Request::new("f")).unwrap_err().to_string().starts_with("test.ir:2:35"));
}
