//! What a GPU, its assembler or LLVM's back end for it cannot do is refused, or worked around.

use crate::support::{assert_has, irc_on, output, refusal};
use irc::lower::{Emit, Llvm, LowerOptions};
use irc_tests::nvidia::libdevice;
use irc_tests::with;

const PTX: &str = "lower --device nvptx64 --side device --emit asm";

fn calling(name: &str, ty: &str) -> String {
    format!(
        "extern fn @{name}({ty}) -> {ty} total
         export kernel fn @k(%p: ptr) {{ entry: %x: {ty} = load %p  %y: {ty} = call @{name}(%x)  store %p, %y  ret }}"
    )
}

#[test]
#[ignore = "needs libdevice"]
fn an_extern_that_nothing_defines_is_refused() {
    let (link, missing) = (format!("--link {}", libdevice().display()), calling("exp", "f64"));
    for command in ["check --device nvptx64".into(), "check --device amdgcn".into(), format!("{PTX} {link}")] {
        assert_has(&refusal(&missing, &command), &["kernel @k uses @exp, which nothing defines", ":2:"]);
    }
    assert_eq!(output(&missing, "check --device nvptx64 --rdc"), "");
    assert_eq!(output(&calling("__nv_exp", "f64"), &format!("check --device nvptx64 {link}")), "");
}

#[test]
#[ignore = "needs libdevice"]
fn libdevice_rounds_a_square_root_correctly() {
    let ptx = output(&calling("__nv_sqrtf", "f32"), &format!("{PTX} --link {}", libdevice().display()));
    assert!(ptx.contains("sqrt.rn.f32") && !ptx.contains("approx"), "{ptx}");
}

#[test]
fn an_intrinsic_that_the_back_end_lacks_is_refused() {
    for device in ["nvptx64", "amdgcn"] {
        let said = refusal(&calling("llvm.exp.f64", "f64"), &format!("check --device {device}"));
        assert_has(&said, &["LLVM has no code", ":2:"]);
    }
}

#[test]
fn a_fatal_error_of_llvm_does_not_end_the_process() {
    let text = "declare double @llvm.exp.f64(double)
        define double @f(double %x) { %y = call double @llvm.exp.f64(double %x)  ret double %y }";
    let target = with!(LowerOptions::default(), device: irc::Device::Nvptx64).device_target().unwrap();
    let llvm = Llvm::load().unwrap();
    for _ in 0..2 {
        assert_has(&llvm.compile(text, target, Emit::Assembly).unwrap_err().to_string(), &["^LLVM failed"]);
    }
    assert!(llvm.compile(&text.replace("exp", "sqrt"), target, Emit::Assembly).is_ok());
    let foreign = "extern fn @llvm.nvvm.read.ptx.sreg.tid.x() -> i32
        fn @main() { entry: %t: i32 = call @llvm.nvvm.read.ptx.sreg.tid.x()  print %t  ret }";
    assert_eq!(irc_on(foreign, "run --native").status.code(), Some(1));
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_gpu_that_is_newer_than_llvm_is_refused() {
    for command in ["check", "lower --side device --emit asm"] {
        let mut irc = irc_tests::irc();
        irc.env("IRC_LLVM", "libLLVM.so.19.1").args(command.split(' ')).args([
            "--device=nvptx64",
            "--arch=sm_120",
            "-",
        ]);
        let ran = crate::support::feed(&mut irc, b"export kernel fn @k() { entry: ret }");
        assert_eq!(ran.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&ran.stderr), &["LLVM 19 does not know sm_120"]);
    }
}

#[test]
fn a_narrow_atomic_that_changes_nothing_compiles_for_amdgcn() {
    let text =
        "export kernel fn @k(%p: ptr) { entry: %a: i16 = atomic_add.seq_cst %p, 0  %b: i8 = atomic_or %p, 0  ret }";
    assert_has(&output(text, "lower --device amdgcn --side device --emit asm"), &["atomic"]);
}

#[test]
fn the_slots_along_a_chain_of_calls_must_fit_a_threads_stack() {
    let slot = "%s: ptr = alloca [i8; 300000]  %p: ptr = offset %s, i8, %i  store.volatile %p, 1i8";
    let text = |call: &str| {
        format!(
            "fn @f(%i: i64) noinline {{ entry: {slot}  ret }}  export kernel fn @k(%i: i64) {{ entry: {slot}  {call}  ret }}"
        )
    };
    assert_eq!(output(&text(""), "check --device nvptx64"), "");
    assert_has(&refusal(&text("call @f(%i)"), "check --device nvptx64"), &["@k needs 600000 bytes of stack", "524288"]);
}

#[test]
fn only_a_loop_that_may_not_end_gets_a_volatile_load() {
    let ptx = |next: &str| {
        let text = format!(
            "export kernel fn @k(%p: ptr, %n: i64) {{ entry: jump loop(%n, 1)
             loop(%i: i64, %x: i64): %j: i64 = {next}  %y: i64 = mul %x, %i  %more: bool = ugt %j, 1  br %more, loop(%j, %y), done
             done: store %p, %y  ret }}"
        );
        output(&text, PTX)
    };
    assert!(ptx("mul %i, 3").contains("ld.volatile"));
    assert!(!ptx("sub %i, 1").contains("ld.volatile"));
}

#[test]
fn a_kernel_states_the_largest_block_that_it_gets() {
    let text =
        "kernel fn @k() { entry: print 1  ret }  fn @main() { entry: launch @k() grid 1 block (32, 16, 1)  ret }";
    assert_has(&output(text, PTX), &[r"\.maxntid 512"]);
    assert_has(&output(&format!("export {text}"), PTX), &[r"\.maxntid 1024"]);
}
