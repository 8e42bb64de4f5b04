//! A program that is cut into as many parts as can be, compiled to objects and linked, does what it did as a whole.

use crate::said;
use irc::lower::{Emit, Llvm};
use irc::{Compiler, Ending, EvalMode, Limits, Options, Request, Source, StopKind};
use irc_tests::c::run;
use irc_tests::generate::GENERAL;
use std::process::Command;

/// Gives the number of parts, unless the program is not one that runs to its end in the interpreter.
fn compare(source: &Source, table: Option<&str>, eval: EvalMode) -> Option<usize> {
    let module = irc::parse(std::slice::from_ref(source)).ok()?;
    let (mut options, mut expected) = (Options::default(), Vec::new());
    (options.tables.table, options.opt.eval) = (table.map(Into::into), eval);
    irc::check(&module, &options).ok()?;
    let whole = irc::interpret(&module, &options, Limits::RUN, &mut expected).ok()?;
    match whole.report.ending {
        _ if !whole.report.unwritten_reads.is_empty() => return None,
        Ending::Returned(_) => {}
        Ending::Stopped(stop) => match stop.kind {
            StopKind::Threw(name) => expected.extend(name.bytes()),
            _ => return None,
        },
    }
    let mut compiler = Compiler::with_options(options.opt);
    compiler.program().include(&module).unwrap();
    let request = table.into_iter().fold(Request::new("main").part_size(0).line_tables(), Request::table);
    let compiled = compiler.compile(&request).unwrap_or_else(|errors| panic!("{}: {}", source.name, said(&errors)));
    let (folder, llvm, entry) = (tempfile::tempdir().unwrap(), Llvm::load().unwrap(), compiled.entry().symbol());
    let main = format!(
        "#include <stdio.h>
         void {entry}(void); __attribute__((weak)) const char *irc_take_thrown(void);
         int main(void) {{ {entry}(); const char *name = irc_take_thrown ? irc_take_thrown() : 0; if (name) fputs(name, stdout); }}"
    );
    std::fs::write(folder.path().join("main.c"), main).unwrap();
    let mut cc = Command::new("cc");
    for part in compiled.parts() {
        let object = llvm.compile(part.llvm(), part.target(), Emit::Object);
        let file = format!("{}.o", part.digest());
        std::fs::write(folder.path().join(&file), object.unwrap_or_else(|error| panic!("{}: {error}", source.name)))
            .unwrap();
        cc.arg(file);
    }
    run(cc.args(["main.c", "-lm", "-o", "main"]).current_dir(&folder)).unwrap();
    let output = run(&mut Command::new(folder.path().join("main"))).unwrap().stdout;
    assert_eq!(String::from_utf8_lossy(&output), String::from_utf8_lossy(&expected), "{}", source.name);
    Some(compiled.parts().len())
}

#[test]
fn the_cases_do_the_same_in_parts() {
    let parts = irc_tests::case::all_cases().into_iter().filter_map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        let flags = text.lines().find_map(|line| line.strip_prefix("// flags: "));
        let table = flags.and_then(|flags| flags.split_whitespace().skip_while(|&flag| flag != "--table").nth(1));
        compare(&Source::new(path.display().to_string(), &*text), table, EvalMode::Off)
    });
    let parts: Vec<usize> = parts.collect();
    assert!(parts.len() > 80 && parts.iter().filter(|&&count| count > 1).count() > 15, "{parts:?}");
}

#[test]
fn random_programs_do_the_same_in_parts() {
    let parts = (0..24).filter_map(|seed| {
        let text = (GENERAL.write)(seed);
        let mut tables = text.lines().filter_map(|line| line.strip_prefix("table @")?.split(' ').next());
        // Evaluation would draw most parts into one.
        let eval = if seed % 4 == 0 { EvalMode::Traced } else { EvalMode::Off };
        compare(&Source::new(format!("seed {seed}"), &*text), tables.nth(seed as usize % 3), eval)
    });
    let parts: Vec<usize> = parts.collect();
    assert!(parts.len() > 20 && parts.iter().sum::<usize>() > 40, "{parts:?}");
}
