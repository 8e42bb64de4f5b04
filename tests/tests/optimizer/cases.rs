//! The `.ir` cases: a snapshot of each once it is optimized, and a check of what it says of itself.

use irc_tests::case::{Case, all_cases};

#[test]
fn snapshots() {
    let (settings, cases) = (insta::Settings::new(), all_cases());
    let assert_snapshot = |path: &&std::path::PathBuf| {
        let mut settings = settings.clone();
        settings.set_snapshot_path(path.parent().unwrap());
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap(), Case::read(path).snapshot());
        // One run is to show every snapshot that has changed, and not only the first.
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| settings.bind(|| insta::assert_snapshot!(name, text))))
            .is_err()
    };
    let changed: Vec<_> = cases.iter().filter(assert_snapshot).collect();
    assert!(!cases.is_empty() && changed.is_empty(), "these snapshots differ: {changed:#?}");
}

#[test]
fn expectations() {
    let failures = |path: &std::path::PathBuf| {
        Case::read(path).failures().into_iter().map(|line| format!("{}: {line}", path.display())).collect::<Vec<_>>()
    };
    let failures: Vec<String> = all_cases().iter().flat_map(failures).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_false_expectation_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let claims = [
        "prints: 2",
        "stops: bounds",
        "refused: main",
        "effects @main: +effect_free",
        "opt lacks: print",
        "opt @main is: ret",
        "lower has: sqrt",
        "stats: instructions <= 1",
    ];
    for claim in claims {
        let path = folder.path().join("false.ir");
        std::fs::write(&path, format!("// {claim}\nfn @main() {{\nentry:\n  print 1\n  ret\n}}\n")).unwrap();
        assert!(!Case::read(&path).failures().is_empty(), "{claim}");
    }
}
