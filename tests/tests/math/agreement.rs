//! Every machine gives the interpreter's bits, for scalars, for vectors and in kernels.

use irc::lower::LowerOptions;
use irc::{Module, Options, Source};
use irc_tests::gpu_suite::{Suite, stand_in};
use irc_tests::math::{Function, agreement_program};
use irc_tests::native::{Behaviour, Loaded, emulate_aarch64, interpret, processors};
use irc_tests::with;

fn interpreted() -> (Module, Behaviour) {
    let source = irc::parse(&[Source::new("math.ir", agreement_program(Function::all()))]).unwrap();
    let module = irc::optimize(&source, &Options::default()).unwrap().module;
    let expected = interpret(&module).unwrap();
    assert_eq!(expected.output.lines().count(), Function::all().count());
    for line in expected.output.lines() {
        let hashes: Vec<&str> = line.split(' ').skip(1).collect();
        assert!(hashes.len() == 3 && hashes[0] != "0" && hashes.iter().all(|hash| *hash == hashes[0]), "{line}");
    }
    (module, expected)
}

#[test]
fn natively_with_each_width_of_vectors() {
    let (module, expected) = interpreted();
    for cpu in processors() {
        let loaded = Loaded::new(&module, &with!(LowerOptions::default(), cpu: Some(cpu.into())));
        expected.compare(cpu, loaded.and_then(|loaded| loaded.run())).unwrap();
    }
}

#[test]
fn through_cranelift() {
    let (module, expected) = interpreted();
    expected
        .compare("Cranelift", Loaded::by_cranelift(&module, &LowerOptions::default()).and_then(|loaded| loaded.run()))
        .unwrap();
}

#[test]
#[ignore = "needs clang-22, ld.lld-22, qemu-aarch64 and a C library for AArch64"]
fn on_aarch64() {
    let (module, expected) = interpreted();
    expected.compare("AArch64", emulate_aarch64(&module)).unwrap();
}

#[test]
fn through_the_stand_in_driver() {
    let folder = tempfile::tempdir().unwrap();
    let mut suite = Suite::new(folder.path());
    suite.add_math_library(&[]);
    suite.finish();
    assert_eq!(irc_tests::gpu_suite::run(folder.path(), Some(stand_in().path())), (1, Vec::new()));
}

#[test]
fn no_device_needs_another_library() {
    for device in ["nvptx64", "amdgcn"] {
        let args = ["lower", "-", "--device", device, "--side", "device", "--emit", "asm"];
        let code = irc_tests::case::answer(".".as_ref(), &args, &agreement_program(Function::all()));
        assert_eq!((code.status, code.stderr.as_str()), (0, ""), "{device}");
        assert!(
            code.stdout.contains("erf_f64") && !code.stdout.contains(".extern") && !code.stdout.contains("@gotpcrel"),
            "{device}"
        );
    }
}
