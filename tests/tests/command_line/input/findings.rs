//! Replays what fuzzing has found, through the fuzz targets' own checks.

#[test]
fn no_finding_comes_back() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz")).unwrap();
    let paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    let fails = |path: &&std::path::PathBuf| {
        let check = if path.extension().unwrap() == "ll" { irc_fuzz::llvm_text } else { irc_fuzz::ir_text };
        std::panic::catch_unwind(|| check(&std::fs::read(path).unwrap())).is_err()
    };
    let failed: Vec<_> = paths.iter().filter(fails).collect();
    assert!(!paths.is_empty() && failed.is_empty(), "{failed:?}");
}
