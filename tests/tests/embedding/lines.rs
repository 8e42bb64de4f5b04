//! Line tables, as the tools of debuggers read them.

use irc::ir::{Axis, ThreadQuery};
use irc::lower::{Emit, Llvm};
use irc::{Compiled, Compiler, Device, Math, Place, Request, Type};
use irc_ir::Keyword;
use irc_tests::c::run;
use std::process::Command;

/// A kernel and a host function at lines 20 to 22 of `file`, which each call line 7 of `library.lang`.
fn front_end(file: &str) -> Compiler {
    let mut compiler = Compiler::new();
    let mut f = compiler.program().function("put");
    let (p, x) = (f.at(Place::new("library.lang", 6, 1)).param("p", Type::PTR), f.param("x", Type::I64));
    f.at(Place::new("library.lang", 7, 5)).store(p, x);
    f.finish().unwrap();
    for name in ["on_host", "on_device"] {
        let mut f = compiler.program().function(name);
        let (mut p, mut x) = (f.at(Place::new(file, 20, 1)).param("p", Type::PTR), f.param("x", Type::I64));
        // What all threads do alike leaves the `cpu` device's loop over them, and loses its line on the way.
        if name == "on_device" {
            let thread = f.kernel().thread(ThreadQuery::ThreadId, Axis::X);
            p = f.offset(p, Type::I64, thread);
            x = f.load(Type::I64, p);
        }
        let square = f.at(Place::new(file, 21, 9)).binary(Math::Mul, x, x);
        f.at(Place::new(file, 22, 3)).call_statement("put", &[p, square]);
        f.finish().unwrap();
    }
    compiler
}

fn request(name: &str) -> Request {
    Request::new(name).arg(Type::PTR).arg(Type::I64)
}

fn emit(compiled: &Compiled) -> Vec<u8> {
    Llvm::load().unwrap().compile(compiled.entry().llvm(), compiled.entry().target(), Emit::Object).unwrap()
}

fn dump(object: &[u8], flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, object).unwrap();
    String::from_utf8(run(Command::new("llvm-dwarfdump-22").args(flags).arg(file.path())).unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs llvm-dwarfdump-22"]
fn objects_have_the_front_end_s_lines_through_inlining() {
    let mut compiler = front_end("program.lang");
    let kernel = request("on_device").on_device();
    let hosts = irc::Host::ALL.iter().map(|&host| request("on_host").host(host));
    for request in hosts.chain([kernel.clone(), kernel.device(Device::Amdgcn)]) {
        assert!(!dump(&emit(&compiler.compile(&request).unwrap()), &["--debug-line"]).contains("program.lang"));
        let object = emit(&compiler.compile(&request.clone().line_tables()).unwrap());
        dump(&object, &["--verify"]);
        let text = dump(&object, &["--debug-line", "--debug-info"]).split_whitespace().collect::<Vec<_>>().join(" ");
        let expected = [r#"name: "program.lang""#, r#"name: "library.lang""#, r#""put""#, "DW_AT_call_line (22)"];
        let has_row = |place| regex::Regex::new(&format!("0x[0-9a-f]{{16}} {place} ")).unwrap().is_match(&text);
        assert!(
            expected.iter().all(|part| text.contains(part)) && has_row("21 9") && has_row("7 5"),
            "{request:?}\n{text}"
        );
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_the_lines_whatever_the_file_is_called() {
    for file in ["program.lang", "a folder/größe \"x\"\\\n.lang", ""] {
        let request = request("on_device").on_device().device(Device::Nvptx64).line_tables();
        let ptx = String::from_utf8(emit(&front_end(file).compile(&request).unwrap())).unwrap();
        irc_tests::nvidia::ptxas(&ptx, "sm_70").unwrap_or_else(|error| panic!("{error}\n{ptx}"));
        let has_line = |place| regex::Regex::new(&format!(r"\.loc\s+\d+ {place}")).unwrap().is_match(&ptx);
        assert!(has_line("21 9") && has_line("7 5") && ptx.contains("library.lang"), "{ptx}");
    }
}
