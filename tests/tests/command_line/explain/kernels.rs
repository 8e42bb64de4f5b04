//! What is said of kernels and their launches, on the command line and on the page.

use super::browser::Browser;
use super::{irc, json_lines, output, page_of};
use serde_json::{Value, json};

const MATMUL: &str = "tests/cases/programs/tiled_matmul.ir";
const FUSED: &str = "tests/cases/boundary/checked_map_of_a_map.ir";

/// Two launches that cannot be fused, since the arrays have lengths of their own.
fn unrelated_lengths() -> String {
    let text = std::fs::read_to_string(super::root().join(FUSED)).unwrap();
    text.replace("%b: Array = make %q, %n", "%m: i64 = load @length  %b: Array = make %q, %m")
}

const TWO_UPLOADS: &str = "export global @host: [i64; 4]
    fn @upload(%to: ptr) { entry: to_device %to, @host, 32  ret }
    kernel fn @copy(%to: ptr, %from: ptr) { entry: %i: i64 = thread_id x  %p: ptr = offset %to, i64, %i  %q: ptr = offset %from, i64, %i
      %x: i64 = load %q  store %p, %x  ret }
    fn @main() { entry: %in: ptr = device_alloc 32  %out: ptr = device_alloc 32
      call @upload(%in)
      call @upload(%out)
      launch @copy(%out, %in) grid 1 block 4  to_host @host, %out, 32  ret }";

#[test]
fn a_refusal_follows_its_cause_to_the_end() {
    let launch = output("opt -q --why-not @add_one -", &unrelated_lengths());
    for words in [
        "not fused",
        "the first kernel may throw BoundsError at this check",
        "a guard keeps",
        "but nothing relates that to the field `len` of %from",
    ] {
        assert!(launch.contains(words), "{words}: {launch}");
    }
    assert!(
        output("opt -q --why-not checks -", &unrelated_lengths()).contains("check for BoundsError kept in @double")
    );
    assert!(output(&format!("opt -q --why-not checks {FUSED}"), "").starts_with("no check is left"));
    assert_eq!(output("opt -q --why-not copies -", TWO_UPLOADS).matches("`to_device` kept").count(), 1);
    let spinning = "export kernel fn @wait(%flag: ptr) { entry: jump again
        again: %set: i64 = atomic_load %flag  %done: bool = ne %set, 0  br %done, end, again  end: ret }";
    assert!(output("opt -q --why-not @wait -", spinning).contains("may spin"));
}

#[test]
fn remarks_do_not_contradict_the_result() {
    let inlined = "fn @index() -> i64 { entry: %t: i64 = thread_id x  ret %t }
        export kernel fn @k(%p: ptr) { entry: %i: i64 = call @index()  store %p, %i  ret }";
    let said = output("opt -q --remarks=missed -", inlined);
    assert!(said.contains("not evaluated, and inlined instead") && !said.contains("kept"), "{said}");
    let said = output(&format!("opt -q --remarks=missed {FUSED}"), "");
    assert!(said.contains("its sizes may be past the limits") && !said.contains("kernel may throw"), "{said}");
}

#[test]
fn an_evaluation_counts_instructions_as_a_run_does() {
    let text = "const @table: [f64; 64] = zero
        fn @f(%i: i64) -> f64 { entry: %slot: ptr = alloca i64  store %slot, %i  %at: i64 = load %slot
          %all: [f64; 64] = load @table  %x: f64 = get %all, %at  %y: f64 = call @math.exp(%x)  ret %y }
        fn @main() { entry: %y: f64 = call @f(3)  ret }";
    let counted = json_lines(&irc("run --stats -", text).stderr)[0]["instructions"].as_u64().unwrap();
    // The call and the return of `@main` are not part of the evaluation.
    assert!(output("opt -q --remarks -", text).contains(&format!("the run took {} instructions", counted - 2)));
}

#[test]
fn lowering_takes_the_same_questions_and_errors_are_json() {
    let question = format!("-q --explain %y --func add_one {FUSED}");
    assert_eq!(output(&format!("lower {question}"), ""), output(&format!("opt {question}"), ""));
    assert_eq!(json_lines(&irc("effects --json -", "fn @f( {").stderr)[0]["code"], "syntax");
    for command in ["opt", "lower"] {
        for (args, input, status, code) in
            [("-", "fn @f( {", 1, "syntax"), ("--func absent -", "", 2, "invalid-request")]
        {
            let refused = irc(&format!("{command} --json {args}"), input);
            assert_eq!((refused.status, &json_lines(&refused.stderr)[0]["code"]), (status, &json!(code)));
        }
    }
}

fn story(page: &mut Browser) -> String {
    page.texts("#story").concat()
}

#[test]
#[ignore = "needs chromium, firefox-esr and LLVM"]
fn the_page_tells_the_truth_about_kernels() {
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let (matmul, fused) = (page_of(&folders[0], MATMUL, ""), page_of(&folders[1], FUSED, ""));
    let uploads = page_of(&folders[2], "-", TWO_UPLOADS);
    let records = json_lines(&output(&format!("opt -q --json --explain @multiply {MATMUL}"), ""));
    let view = |is_wanted: fn(&Value) -> bool| {
        let found = records.iter().find(|record| is_wanted(record)).unwrap();
        format!("function={}&value=%25{}", found["function"].as_str().unwrap(), &found["value"].as_str().unwrap()[1..])
    };
    for mut page in Browser::each() {
        page.open(&matmul, &view(|record| record["pass"] == "launch-constants" && !record["after"].is_null()));
        assert!(story(&mut page).contains("launch-constantsreplaces"), "{}", story(&mut page));
        page.open(&matmul, &view(|record| record["pass"] == "licm" && !record["moved"].is_null()));
        assert!(story(&mut page).contains("moves"), "{}", story(&mut page));
        page.click("#pipeline button", "licm");
        page.press("n");
        assert!(
            page.texts(".stage.current .counts").concat().contains("moved")
                && !page.texts(".stage.current .cursor").is_empty()
        );
        page.open(&matmul, "function=multiply&value=%25absent");
        assert_eq!(story(&mut page), "@multiply has no value %absent.");

        page.open(&fused, "function=double");
        while !page.texts("#lineage").concat().contains("Fused from") {
            page.click("#lineage span:last-child button", "");
        }
        assert_eq!(page.texts("#lineage span:first-child button").len(), 2);
        let (functions, gone) = (page.texts("#functions button"), page.texts("#functions .gone"));
        assert!(functions.ends_with(&gone) && functions.iter().any(|entry| entry.starts_with("@add_onekernel")));

        page.open(&fused, "function=add_one");
        let stages = page.texts("#pipeline button");
        assert_eq!(stages[0], "source");
        assert!(stages.contains(&"vectorize".into()) && stages.ends_with(&["LLVM".into(), "assembly".into()]));
        page.click(".stage.current .row", "fma");
        for (stage, words) in [("vectorize", "vec<f64"), ("LLVM", "x double>"), ("assembly", "")] {
            page.click("#pipeline button", stage);
            let lit = page.texts(".stage.current .picked");
            assert!(!lit.is_empty() && lit.concat().contains(words), "{stage}: {lit:?}");
        }

        page.open(&uploads, "function=main");
        let mut remarks = Vec::new();
        for _ in page.texts("#pipeline button") {
            remarks.extend(page.texts(".stage.current .row:has(.remark)"));
            page.press("ArrowRight");
        }
        remarks.retain(|row| row.contains("`to_device` removed"));
        assert!(!remarks.is_empty() && remarks.iter().all(|row| row.contains("to_device %out")), "{remarks:?}");
        assert_eq!(page.complaints(), [Value::Null; 0]);
    }
}

/// The least contrast of any text on the page with its background, as WCAG defines that.
const LEAST_CONTRAST: &str = "(() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = one => (colour => colour === 'rgba(0, 0, 0, 0)' ? behind(one.parentElement) : colour)(getComputedStyle(one).backgroundColor);
    const hasText = one => one.offsetParent && [...one.childNodes].some(node => node.nodeType === 3 && node.data.trim());
    return Math.min(...[...document.body.querySelectorAll('*')].filter(hasText).map(one => {
        const [a, b] = [light(getComputedStyle(one).color), light(behind(one))];
        return getComputedStyle(one).opacity < 1 ? 0 : Math.max(a / b, b / a);
    }));
})()";

#[test]
#[ignore = "needs chromium, firefox-esr and LLVM"]
fn the_page_can_be_used() {
    let folder = tempfile::tempdir().unwrap();
    let path = page_of(&folder, MATMUL, "");
    let is_inside = |inner: &str, outer: &str| {
        format!(
            "[...document.querySelectorAll('{inner}')].every(one => {{
                const [a, b] = [one, document.querySelector('{outer}')].map(each => each.getBoundingClientRect());
                return a.width > 0 && a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
            }})"
        )
    };
    for mut page in Browser::each() {
        page.open(&path, "function=multiply.0&stage=as+written");
        assert!(page.texts("#graph .node").len() > 10 && page.texts("#legend span").len() == 3);
        assert_eq!(page.evaluate(&is_inside("#graph .node", "#graph")), true);
        (0..2).for_each(|_| page.click("#legend button", "+"));
        assert_eq!(page.evaluate(&is_inside("#graph .node", "#graph")), false);
        page.click("#legend button", "Fit");
        assert_eq!(page.evaluate(&is_inside("#graph .node", "#graph")), true);
        assert!(page.texts("#pipeline button").contains(&"rewrite 2".into()));
        assert!(page.evaluate(LEAST_CONTRAST).as_f64().unwrap() >= 4.5, "{}", page.evaluate(LEAST_CONTRAST));

        // The keyboard reaches a value, scrolls the stages together, and goes from change to change across them.
        page.click("#name", "");
        ["ArrowDown", "Tab", "Tab", "Enter"].into_iter().for_each(|key| page.press(key));
        assert!(page.texts("#value-name")[0].starts_with('%'));
        ["Escape", "End"].into_iter().for_each(|key| page.press(key));
        let scrolled =
            "[...document.querySelectorAll('.stage.optimized .rows')].slice(0, 2).every(rows => rows.scrollTop > 0)";
        assert_eq!(page.evaluate(scrolled), true);
        page.press("n");
        assert_eq!(page.texts("#pipeline .current"), ["mem2reg"]);

        page.press("PageDown");
        let (link, place) = (page.evaluate("location.hash.slice(1)"), page.texts(".cursor"));
        page.open(&path, link.as_str().unwrap());
        assert_eq!(
            (page.texts(".cursor"), page.evaluate(&is_inside(".cursor", ".stage.current"))),
            (place, json!(true))
        );
        for (view, words) in [("function=absent", "no function @absent"), ("function=main&stage=absent", "no stage")] {
            page.open(&path, view);
            assert!(page.texts("#notice")[0].contains(words));
        }

        page.open(&path, "function=multiply");
        page.click("#filter", "");
        "barrier".chars().for_each(|letter| page.press(&letter.to_string()));
        let found = page.texts("#functions button:not([hidden])").concat();
        assert!(found.contains("@multiply") && !found.contains("@in_range"), "{found}");
        page.press("Enter");
        assert!(page.texts(".cursor.match")[0].contains("barrier") && page.texts("#nothing:not([hidden])").is_empty());
        page.click("#filter", "");
        page.press("q");
        assert_eq!(page.texts("#nothing:not([hidden])"), ["Nothing matches."]);

        page.open_at_width(&path, "function=multiply", 390);
        assert_eq!(
            page.evaluate("document.querySelector('.stage').offsetWidth > 0.85 * innerWidth && innerWidth < 600"),
            true
        );
        page.click("#panes button", "Graph");
        assert_eq!(page.evaluate(&is_inside("#graph .node", "body")), true);
        page.click("#panes button", "Functions");
        page.click("#functions button", "@main");
        assert_eq!(
            (page.texts("#name"), page.evaluate(&is_inside(".stage.current", "body"))),
            (vec!["@main".into()], json!(true))
        );
        assert_eq!(page.complaints(), [Value::Null; 0]);
    }
}
