//! The page, in a browser.

use super::browser::Browser;
use super::{EXAMPLE, output, page_of};
use irc_tests::c::{Build, Library};

#[test]
#[ignore = "needs chromium"]
fn a_click_lights_a_value_in_every_stage() {
    let folder = tempfile::tempdir().unwrap();
    let mut page = Browser::chromium();
    page.open(&page_of(&folder, EXAMPLE, ""), "");
    assert_eq!(page.texts("#name"), ["@main"]);
    page.click(".stage .item", "@total");
    let stages = page.texts("#pipeline button");
    assert_eq!(stages[..4], ["source", "as written", "mem2reg", "rewrite"]);
    assert_eq!(page.texts("#graph .node text"), ["entry", "test", "body", "done"]);
    assert!(!page.texts("#graph .edge.back").is_empty());

    let first = ".stage[data-stage='1']";
    let row = |text: &str| {
        format!("[...document.querySelectorAll(\"{first} .row\")].find(row => row.textContent.includes('{text}'))")
    };
    let holds =
        |text: &str| format!("[...{}.querySelectorAll('.holds')].map(one => one.textContent).join()", row(text));
    assert_eq!(page.evaluate(&holds("call @row_bytes")), "consistent,effect_free,nothrow,terminates");
    assert_eq!(page.evaluate(&holds("call @weight")), "nothrow,terminates");
    let remark = page.evaluate(&format!("{}.querySelector('.remark summary').textContent", row("call @row_bytes")));
    assert_eq!(remark, "call of @row_bytes(2) evaluated to 8");

    assert!(page.texts(".lit").is_empty());
    page.click(".stage .value", "%term");
    assert_eq!(page.texts("#graph .lit text"), ["body"]);
    assert!(page.texts("#story .label").contains(&"mul-to-shift".into()));
    for stage in 1..=page.texts("#pipeline .optimized").len() {
        assert_eq!(page.texts(&format!(".stage.current[data-stage='{stage}'] .lit")), ["%term", "%term"]);
        page.press("ArrowRight");
    }
    let colour = |selector| format!("getComputedStyle(document.querySelector('{selector}')).backgroundColor");
    assert_ne!(page.evaluate(&colour(".value.lit")), page.evaluate(&colour(".value:not(.lit)")));
    page.press("Escape");
    assert!(page.texts(".lit").is_empty());

    page.click("#pipeline button", "as written");
    page.click("#graph .node text", "done");
    assert_eq!(page.texts(&format!("{first} .lit")), ["done", "done"]);
    assert_eq!(page.complaints(), [serde_json::Value::Null; 0]);

    // The page may fetch nothing, and this test would see it try.
    page.evaluate("new Promise(done => Object.assign(new Image(), { onerror: () => done(), src: 'absent.png' }))");
    page.press("Escape");
    assert!(!page.complaints().is_empty());
}

#[test]
#[ignore = "needs chromium"]
fn a_page_with_no_stage_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let mut page = Browser::chromium();
    page.open(&page_of(&folder, &format!("-O0 {EXAMPLE}"), ""), "");
    assert_eq!(page.texts("main"), ["No pass ran on any function."]);
    assert!(page.complaints().is_empty());
}

#[test]
#[ignore = "needs chromium and clang"]
fn the_page_of_zlib_stays_light() {
    let folder = tempfile::tempdir().unwrap();
    let llvm = Build::new(folder.path()).optimizable_llvm(&Library::Zlib.unit().unwrap()).unwrap();
    let module = output(&format!("import {}", llvm.display()), "");
    let path = page_of(&folder, "-", &module);
    let size = path.metadata().unwrap().len() as usize;
    assert!(size < 2_000_000, "{size} bytes");
    let mut page = Browser::chromium();
    page.open(&path, "");
    eprintln!(
        "the page of zlib has {size} bytes, and is drawn after {} ms",
        page.evaluate("Math.round(performance.now())")
    );
    page.click("#functions [title^='@inflate:']", "");
    assert!(page.texts("#graph .node").len() > 300);
    page.click(".stage .value", "%");
    assert!(!page.texts(".stage .lit").is_empty());
    page.click("#pipeline .optimized:not(:has(+ .optimized))", "");
    // A change that was out of sight comes into view, and the stage before it shows the same place.
    let look = "[...document.querySelectorAll('.stage.optimized')].slice(-2).map(stage => {
        const { top, bottom } = stage.querySelector('.rows').getBoundingClientRect();
        const isInView = row => row.getBoundingClientRect().top > top && row.getBoundingClientRect().bottom < bottom;
        return [stage.querySelector('.rows').scrollTop > 0, [...stage.querySelectorAll('.added, .doomed')].some(isInView)];
    }).flat()";
    page.press("Escape");
    (0..5).for_each(|_| page.press("n"));
    let seen: [bool; 4] = serde_json::from_value(page.evaluate(look)).unwrap();
    assert_eq!(seen[..3], [true; 3]);
    let rows = page.texts(".row").len();
    assert!(!page.texts(".stage.current .row").is_empty() && rows < 2000, "{rows} rows are written");
    assert_eq!(page.complaints(), [serde_json::Value::Null; 0]);
}
