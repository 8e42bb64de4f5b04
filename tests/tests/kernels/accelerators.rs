//! Other people's tools accept what irc writes for each accelerator.

use crate::support::{assert_has, feed, filter, kernel_programs, output, refusal};
use irc_tests::local_memory::{LocalMemory, USES, with_irc};
use irc_tests::nvidia::{libdevice, ptxas};
use std::process::Command;

/// Every kernel in the tests that is not there to be refused.
fn kernels() -> impl Iterator<Item = (String, String)> {
    let all = kernel_programs(&["cases", "kernels/runs", "device"]).into_iter();
    all.filter(|(_, text)| !text.contains("// refused:"))
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_kernel() {
    for (name, text) in kernels() {
        for flags in ["-O2", "-O0 --abi byval"] {
            let ptx = output(&text, &format!("lower --device nvptx64 --side device --emit asm {flags}"));
            ptxas(&ptx, "sm_70").unwrap_or_else(|said| panic!("{name} {flags}: {said}"));
        }
    }
}

#[test]
#[ignore = "needs llc-22"]
fn llc_compiles_every_kernel_as_irc_wrote_it() {
    for (name, text) in kernels() {
        for (device, processor) in [("amdgcn", "-mcpu=gfx90a"), ("ve", "-mattr=-vpu")] {
            let llvm = output(&text, &format!("lower --device {device} --side device"));
            let compiled = feed(Command::new("llc-22").args([processor, "-filetype=obj"]), llvm.as_bytes());
            assert!(compiled.status.success(), "{name} {device}: {}", String::from_utf8_lossy(&compiled.stderr));
        }
    }
}

#[test]
fn every_kernel_becomes_an_object_for_amdgcn() {
    kernels().for_each(|(_, text)| drop(output(&text, "lower --device amdgcn --side device --emit obj")));
}

#[test]
#[ignore = "needs ptxas"]
fn no_use_of_an_argument_costs_local_memory() {
    for (name, _) in USES {
        assert_eq!(with_irc(name), LocalMemory { depot: 0, frame: 0 }, "{name}");
    }
}

#[test]
#[ignore = "needs ptxas and libdevice"]
fn libdevice_is_linked_in() {
    let caller = |ty: &str| {
        format!(
            "extern fn @__nv_expf({ty}) -> {ty}
             export kernel fn @k(%p: ptr) {{ entry: %x: {ty} = load %p  %y: {ty} = call @__nv_expf(%x)  store %p, %y  ret }}"
        )
    };
    let flags = format!("lower --device nvptx64 --side device --emit asm --link {}", libdevice().display());
    let ptx = output(&caller("f32"), &flags);
    assert!(ptx.contains("ex2.approx") && !ptx.contains("__nv_"), "{ptx}");
    ptxas(&ptx, "sm_70").unwrap();
    let said = refusal(&caller("f64"), &flags);
    assert_has(&said, &[":1:11", r"it is \(double\) -> double", r"libdevice.10.bc defines it as \(float\) -> float"]);
}

#[test]
fn a_call_adapts_to_a_library_built_for_byval() {
    let library = r#"target triple = "nvptx64-nvidia-cuda"
        %Pair = type { i64, i64 }
        define i64 @second(ptr byval(%Pair) align 8 %pair) {
          %field = getelementptr %Pair, ptr %pair, i64 0, i32 1
          %value = load i64, ptr %field
          ret i64 %value
        }"#;
    let caller = "struct Pair { a: i64, b: i64 }
        extern fn @second(Pair) -> i64
        export kernel fn @k(%p: ptr) { entry: %x: Pair = make 1, 42  %y: i64 = call @second(%x)  store %p, %y  ret }";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, library).unwrap();
    let flags = format!("lower --device nvptx64 --side device --link {}", file.path().display());
    assert_has(&output(caller, &flags), &[r"declare i64 @second\(ptr byval"]);
    let ptx = output(caller, &format!("{flags} --emit asm"));
    assert!(ptx.contains("42") && !ptx.contains("second"), "{ptx}");
    assert_has(&refusal(caller, &flags.replace("nvptx64", "amdgcn")), &["neither the host"]);
}

#[test]
#[ignore = "needs llvm-link-22 and llvm-cxxfilt-22"]
fn private_variables_of_two_modules_stay_apart() {
    let folder = tempfile::tempdir().unwrap();
    let mut names = Vec::new();
    for initial in [1, 2] {
        let text = format!(
            "device global @gain: i64 = {initial}
             kernel fn @k() {{ entry: %old: i64 = atomic_add @gain, 1  ret }}
             export fn @read{initial}(%to: ptr) {{ entry: launch @k() grid 1 block 1  to_host %to, @gain, 8  ret }}"
        );
        let lowered = |flags: &str| output(&text, &format!("lower --device nvptx64 --rdc {flags}"));
        let manifest: serde_json::Value = serde_json::from_str(&lowered("--emit manifest")).unwrap();
        let symbol = manifest["variables"][0]["symbol"].as_str().unwrap().to_owned();
        assert!(lowered("--side host").contains(&symbol));
        assert_has(&filter(&mut Command::new("llvm-cxxfilt-22"), &symbol), &["^m_[0-9a-f]{16}::gain$"]);
        std::fs::write(folder.path().join(format!("{initial}.ll")), lowered("--side device")).unwrap();
        names.push(format!("^@{symbol} = .* i64 {initial}"));
    }
    let linked = filter(Command::new("llvm-link-22").args(["-S", "1.ll", "2.ll"]).current_dir(&folder), "");
    assert_has(&linked, &[&names[0], &names[1]]);
}
