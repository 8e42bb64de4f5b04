//! A large module is compiled in pieces, which must behave as the whole would.

use crate::support::{llvm, resolved, run_object, succeed};
use irc_ir::Module;
use irc_lower::{Emit, Jit, LowerOptions, compile};
use std::fmt::Write;
use std::num::NonZeroUsize;
use std::process::Command;

const LINKS: i64 = 30;
const STEPS: i64 = 300;

/// A chain of functions that is long enough for several pieces. Its two ends use the same variables, constants and addresses.
fn chain(start: &str) -> Module {
    let mut text = String::from(
        r#"global @calls: i64 = 0
        thread_local global @own: i64 = 5
        export global @seen: i64 = 0
        const @table: [i64; 4] = [1, 2, 3, 4]
        export fn @first(%x: i64) -> i64 { entry: store @own, 7  store @seen, 11  %r: i64 = call @link0(%x, @first, "text")  ret %r }
        "#,
    );
    for link in 0..LINKS {
        writeln!(text, "fn @link{link}(%x0: i64, %f: ptr, %s: ptr) -> i64 {{ entry:").unwrap();
        for (step, next) in (0..STEPS).zip(1..) {
            writeln!(
                text,
                "%c{step}: i64 = load.volatile @calls  %x{next}: i64 = add %x{step}, 1  store @calls, %x{next}"
            )
            .unwrap();
        }
        writeln!(text, "%r: i64 = call @link{}(%x{STEPS}, %f, %s)  ret %r }}", link + 1).unwrap();
    }
    text += &format!(
        r#"fn @link{LINKS}(%x: i64, %f: ptr, %s: ptr) -> i64 {{ entry:
            %a: bool = eq %f, @first  %b: bool = eq %s, "text"  %same: bool = and %a, %b
            %i: i64 = and %x, 3  %p: ptr = offset @table, i64, %i  %t: i64 = load %p
            %calls: i64 = load @calls  %own: i64 = load @own  %seen: i64 = load @seen
            %u: i64 = add %t, %calls  %v: i64 = add %own, %seen  %w: i64 = add %u, %v
            %r: i64 = select %same, %w, 0  ret %r }}
        {start}"#
    );
    resolved(&text)
}

const EXPECTED: i64 = 3 + (2 + LINKS * STEPS) + 7 + 11;

fn object(module: &Module, jobs: usize, line_tables: bool) -> Vec<u8> {
    let mut options = LowerOptions::default();
    (options.jobs, options.line_tables) = (NonZeroUsize::new(jobs), line_tables);
    compile(&llvm(), module, &options, Emit::Object).unwrap_or_else(|errors| panic!("{errors}"))
}

#[test]
fn a_program_is_the_same_for_any_number_of_threads() {
    let module = chain("fn @main() { entry: %r: i64 = call @first(2)  print %r  ret }");
    for line_tables in [false, true] {
        let alone = object(&module, 1, line_tables);
        assert!(alone == object(&module, 3, line_tables));
        assert_eq!(String::from_utf8_lossy(&run_object(&alone).stdout), format!("{EXPECTED}\n"));
    }
}

#[test]
fn a_shared_library_exports_only_its_exports() {
    let folder = tempfile::tempdir().unwrap();
    let caller =
        format!("long first(long); long link0, calls; int main(void) {{ return first(2) != {EXPECTED} || calls; }}");
    let object = object(&chain(""), 2, false);
    assert!(object.windows(13).any(|bytes| bytes == b".Lfirst$local"), "another piece refers to the export");
    std::fs::write(folder.path().join("main.c"), caller).unwrap();
    std::fs::write(folder.path().join("ir.o"), object).unwrap();
    succeed(Command::new("cc").args(["-shared", "ir.o", "-o", "libir.so"]).current_dir(&folder));
    for library in ["ir.o", "./libir.so"] {
        succeed(Command::new("cc").args(["main.c", library, "-o", "main"]).current_dir(&folder));
        succeed(Command::new(folder.path().join("main")).current_dir(&folder));
    }
}

#[test]
fn the_loader_takes_merged_pieces() {
    let jit = Jit::new(&chain(""), &LowerOptions::default(), &llvm()).unwrap_or_else(|errors| panic!("{errors}"));
    // SAFETY: that is the function's type.
    let first: extern "C" fn(i64) -> i64 = unsafe { crate::support::function(&jit, "first") };
    assert_eq!(first(2), EXPECTED);
}
