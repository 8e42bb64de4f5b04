//! The disk cache of an engine.

use crate::{compiler, define, in_another_process};
use irc::{Compiler, Engine, EngineOptions, Request, Type};
use irc_tests::with;
use std::path::{Path, PathBuf};

const PROGRAM: &str = "global @total: i64 = 5
    fn @step(%x: i64) -> i64 { entry: %r: i64 = mul %x, 3  ret %r }
    fn @f(%x: i64) -> i64 { entry: %y: i64 = call @step(%x)  %t: i64 = load @total  %r: i64 = add %t, %y  store @total, %r  ret %r }";
const KERNEL: &str = "kernel fn @k(%x: i64) { entry: %q: i64 = sdiv 1, %x  ret }
    fn @f(%x: i64) -> i64 { entry: launch @k(%x) grid 1 block 1  ret 0 }";

fn cached(folder: &Path) -> Engine {
    Engine::with_options(with!(EngineOptions::default(), cache: Some(folder.into()))).unwrap()
}

fn request() -> Request {
    Request::new("f").arg(Type::I64).part_size(0)
}

fn call(engine: &Engine, compiler: &mut Compiler, request: &Request, x: i64) -> Result<i64, String> {
    let f = engine.load(compiler, request).unwrap().function::<(i64,), i64>().unwrap();
    // SAFETY: the functions in these tests touch only their program's variables.
    unsafe { f.call((x,)) }.map_err(|thrown| thrown.to_string())
}

/// What a new compiler and a new engine give, and whether they compiled nothing.
fn afresh(folder: &Path, text: &str, request: &Request, x: i64) -> (Result<i64, String>, bool) {
    let mut compiler = compiler(text);
    (call(&cached(folder), &mut compiler, request, x), compiler.parts_compiled() == 0)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_new_process_runs_neither_the_optimizer_nor_llvm() {
    let (folder, name) =
        (tempfile::tempdir().unwrap(), "disk_cache::a_new_process_runs_neither_the_optimizer_nor_llvm");
    let run = |folder: &Path| [PROGRAM, KERNEL].map(|text| afresh(folder, text, &request(), 2));
    let Some(given) = std::env::var_os("CACHE_FOLDER") else {
        assert_eq!(run(folder.path()), [(Ok(11), false), (Ok(0), false)]);
        return assert!(in_another_process(name, |command| command.env("CACHE_FOLDER", folder.path())));
    };
    assert_eq!(run(given.as_ref()), [(Ok(11), true), (Ok(0), true)]);
    assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libLLVM"));
}

#[test]
fn the_key_follows_the_code_and_the_lines_that_are_in_it() {
    let (folder, plain, with_lines) = (tempfile::tempdir().unwrap(), request(), request().line_tables());
    let run = |text: &str, request, x| afresh(folder.path(), text, request, x);
    let (moved, changed) = (format!("\n{PROGRAM}"), PROGRAM.replace("%x, 3", "%x, 4"));
    assert_eq!(
        [PROGRAM, &moved, &changed].map(|it| run(it, &plain, 1)),
        [(Ok(8), false), (Ok(8), true), (Ok(9), false)]
    );
    assert_eq!([PROGRAM, PROGRAM, &moved].map(|it| run(it, &with_lines, 1).1), [false, true, false]);
    let [first, again, moved] = [KERNEL, KERNEL, &format!("\n{KERNEL}")].map(|text| run(text, &plain, 0));
    assert_eq!((&again.0, again.1), (&first.0, true));
    assert!(first.0.unwrap_err().contains("test.ir:1:") && moved.0.unwrap_err().contains("test.ir:2:"));
}

#[test]
fn cached_code_shares_globals_and_checks_its_types() {
    let folder = tempfile::tempdir().unwrap();
    afresh(folder.path(), PROGRAM, &request(), 0).0.unwrap();
    let (engine, mut compiler) = (cached(folder.path()), compiler(&format!("\n{PROGRAM}")));
    assert_eq!((call(&engine, &mut compiler, &request(), 1), compiler.parts_compiled()), (Ok(8), 0));
    let error = engine.load(&mut compiler, &request()).unwrap().function::<(f64,), i64>().unwrap_err();
    assert!(error.to_string().starts_with("test.ir:4:"), "{error}");
    assert_eq!(call(&engine, &mut compiler, &request().part_size(99), 1), Ok(11));
    // An earlier definition starts anew, although its code is in the cache.
    ["global @total: i64 = 6", "global @total: i64 = 5"].into_iter().for_each(|text| define(&mut compiler, text));
    assert_eq!(call(&engine, &mut compiler, &request(), 1), Ok(8));
}

#[test]
fn a_damaged_or_missing_entry_is_compiled_again() {
    let folder = tempfile::tempdir().unwrap();
    let run = || afresh(folder.path(), PROGRAM, &request(), 1);
    assert_eq!(run(), (Ok(8), false));
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |it| it.truncate(it.len() / 2), |it| *it.last_mut().unwrap() ^= 1];
    for (path, damage) in entries(folder.path()).iter().zip(damages.iter().cycle()) {
        let mut bytes = std::fs::read(path).unwrap();
        damage(&mut bytes);
        std::fs::write(path, bytes).unwrap();
        assert_eq!([run(), run()], [(Ok(8), false), (Ok(8), true)]);
    }
    std::fs::remove_dir_all(folder.path()).unwrap();
    assert_eq!(run(), (Ok(8), false));
}

#[test]
fn engines_share_a_folder_whose_size_is_bounded() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes.txt"), "not the cache's").unwrap();
    let work = |versions: std::ops::Range<i64>| {
        let options = with!(EngineOptions::default(), cache: Some(folder.path().into()), cache_bytes: 32 << 10);
        let engine = Engine::with_options(options).unwrap();
        for n in versions {
            let text = format!("fn @f(%x: i64) -> i64 {{ entry: %r: i64 = add %x, {n}  ret %r }}");
            assert_eq!(call(&engine, &mut compiler(&text), &request(), 1), Ok(n + 1));
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| work(0..12))));
    work(12..13);
    assert!((3..=9).contains(&entries(folder.path()).len()) && folder.path().join("notes.txt").exists());
}
