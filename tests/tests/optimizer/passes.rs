//! Each pass has a case in `tests/cases/passes` that runs it alone. `cases.rs` checks what those cases expect.

use irc::Pass;
use irc_tests::case::answer;
use std::path::Path;

#[test]
fn each_pass_has_a_case_that_it_changes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases/passes");
    for name in Pass::ALL.iter().map(|pass| pass.name()) {
        let file = format!("{name}.ir");
        let text = std::fs::read_to_string(folder.join(&file)).unwrap_or_else(|error| panic!("{file}: {error}"));
        assert!(text.contains(&format!("// flags: --passes {name}\n")), "{file} does not run its pass alone");
        // Cleanup follows every pass, so a pass must do more than that.
        let without: &[&str] = if name == "cleanup" { &["-O0"] } else { &["--passes", "cleanup"] };
        let [with, without] =
            [&["--passes", name], without].map(|flags| answer(&folder, &[&["opt", &file], flags].concat(), ""));
        assert!(with.status == 0 && without.status == 0, "{file}: {with:?}");
        assert_ne!(with.stdout, without.stdout, "{name} changes nothing in {file}");
    }
}
