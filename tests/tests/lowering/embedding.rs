//! Lowered code inside another program: throws, the allocator, and errors from LLVM and the linker.

use crate::support::{function, jit, llvm, lowered, succeed};
use irc_ir::{Host, Keyword};
use irc_lower::{Emit, LinkError, Llvm, LlvmError, link_executable};
use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

type TakeThrown = extern "C" fn() -> *const c_char;

const LIBRARY: &str = "export global @after: i64  mutable struct Box { value: i64 }
    fn @divide(%a: i64, %b: i64) -> i64 noinline { entry: %q: i64 = sdiv %a, %b ret %q }
    export fn @direct(%b: i64) -> i64 { entry: %q: i64 = call @divide(84, %b) store @after, %q ret %q }
    export fn @indirect(%b: i64) -> i64 { entry: %q: i64 = call_indirect @divide(84, %b)  %r: i64 = add %q, 1 ret %r }
    export fn @boxed(%value: i64) -> Box { entry: %box: Box = new %value ret %box }";

#[test]
fn a_throw_returns_to_the_embedder() {
    let jit = jit(LIBRARY);
    // SAFETY: these are the signatures in the source and of the runtime, and `@after` is an `i64`.
    unsafe {
        let [direct, indirect] = ["direct", "indirect"].map(|name| function::<extern "C" fn(i64) -> i64>(&jit, name));
        let take: TakeThrown = function(&jit, "irc_take_thrown");
        assert_eq!((direct(2), take().is_null()), (42, true));
        assert_eq!((direct(0), CStr::from_ptr(take())), (0, c"DivideError"));
        assert_eq!(*jit.address("after").unwrap().cast::<i64>(), 42, "nothing runs after a throw");
        assert!(take().is_null(), "taking clears it");
        assert_eq!(indirect(0), 0);
        assert!(thread::spawn(move || take().is_null()).join().unwrap(), "each thread has its own");
        assert_eq!((indirect(2), CStr::from_ptr(take())), (43, c"DivideError"), "an untaken throw stays");
    }
}

#[test]
fn the_jit_takes_another_allocator() {
    static REQUESTS: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());
    extern "C" fn allocate(size: u64, align: u64) -> *mut i64 {
        REQUESTS.lock().unwrap().push((size, align));
        Box::into_raw(Box::new(0))
    }
    let jit = llvm().jit_with(&lowered(LIBRARY), &[("irc_alloc", allocate as *const c_void)]).unwrap();
    // SAFETY: this is the signature in the source, and the object came from a `Box`.
    let object = unsafe { Box::from_raw(function::<extern "C" fn(i64) -> *mut i64>(&jit, "boxed")(7)) };
    assert_eq!((*object, &REQUESTS.lock().unwrap()[..]), (7, &[(8, 8)][..]));
}

#[test]
fn a_c_program_uses_the_object_as_a_shared_library() {
    let folder = tempfile::tempdir().unwrap();
    let embedder = r#"#include <string.h>
        extern long after; long direct(long); long *boxed(long); const char *irc_take_thrown(void);
        static long cell; void *irc_alloc(unsigned long size, unsigned long align) { return &cell; }
        int main(void) {
            return !(direct(2) == 42 && after == 42 && boxed(5) == &cell && cell == 5
                && direct(0) == 0 && !strcmp(irc_take_thrown(), "DivideError"));
        }"#;
    fs::write(folder.path().join("main.c"), embedder).unwrap();
    fs::write(folder.path().join("ir.o"), llvm().compile(&lowered(LIBRARY), Host::default(), Emit::Object).unwrap())
        .unwrap();
    succeed(Command::new("cc").args(["-shared", "ir.o", "-o", "libir.so"]).current_dir(&folder));
    for library in ["ir.o", "./libir.so"] {
        succeed(Command::new("cc").args(["main.c", library, "-o", "main"]).current_dir(&folder));
        succeed(Command::new(folder.path().join("main")).current_dir(&folder));
    }
}

#[test]
fn main_runs_in_the_jit_with_a_command_line_and_the_maths_library() {
    let jit = jit("extern fn @cbrt(f64) -> f64
        fn @main(%count: i32, %words: ptr) -> i32 { entry:
          %one: f64 = sitofp %count  %cube: f64 = fma %one, 26.0, 1.5  %root: f64 = call @cbrt(%cube)
          %status: i32 = fptosi %root ret %status }");
    // SAFETY: the program has no undefined behaviour.
    assert_eq!(unsafe { jit.run_main() }, Ok(3));
}

#[test]
fn failures_are_errors_that_name_their_cause() {
    let missing = "extern fn @nowhere_to_be_found()  fn @main() { entry: call @nowhere_to_be_found() ret }";
    assert!(llvm().jit(&lowered(missing)).err().unwrap().to_string().contains("nowhere_to_be_found"));
    assert!(matches!(llvm().jit("nonsense"), Err(LlvmError::Invalid(_))));
    let other = *Host::ALL.iter().find(|&&host| host != Host::default()).unwrap();
    assert!(matches!(llvm().compile(&lowered(missing), other, Emit::Object), Err(LlvmError::Invalid(_))));

    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("program");
    fs::write(&output, "as it was").unwrap();
    let object = llvm().compile(&lowered(missing), Host::default(), Emit::Object).unwrap();
    assert!(matches!(link_executable(&object, &output), Err(LinkError::Refused(why)) if why.contains("nowhere_to")));
    assert_eq!((&*fs::read_to_string(&output).unwrap(), fs::read_dir(&folder).unwrap().count()), ("as it was", 1));

    let message = Llvm::load_from(&output).err().unwrap().to_string();
    assert!(message.contains(output.to_str().unwrap()) && message.contains("install"), "{message}");
}
