//! What the optimizer says of itself, through the library.

use irc::records::{Justification, Rewrite};
use irc::{Costs, Level, Limits, Module, OptOptions, Options, Record, Severity, Source, Topic, Watch};
use irc_ir::Keyword;
use irc_tests::case::all_cases;
use irc_tests::with;
use std::sync::{Arc, Mutex};

fn parsed(text: &str) -> Module {
    irc::parse(&[Source::new("test.ir", text)]).unwrap_or_else(|errors| panic!("{}\n{text}", errors[0]))
}

fn with(opt: OptOptions) -> Options {
    with!(Options::default(), opt: with!(opt, fuel: 100_000))
}

fn watching(topics: &[Topic]) -> OptOptions {
    with!(OptOptions::default(), watch: Watch::new(topics.iter().copied()))
}

fn rewrites(body: &str, level: Level) -> Vec<Rewrite> {
    let module = parsed(&format!("export fn @f(%x: i64, %y: i64, %p: ptr) -> i64 {{ entry: {body} }}"));
    let records = irc::optimize(&module, &with(with!(watching(&[Topic::Rewrites]), level))).unwrap().records;
    records
        .into_iter()
        .filter_map(|record| if let Record::Rewrite(found) = record { Some(found) } else { None })
        .collect()
}

/// Each step of the first change to `%r`, and what that became.
fn story(body: &str, level: Level) -> Vec<String> {
    let all = rewrites(body, level);
    let change = all.iter().find(|found| found.value == "%r" && found.after.as_ref() != Some(&found.before)).unwrap();
    let steps = change.steps.iter().map(|step| format!("{:?}: {} => {}", step.ground, step.from.text, step.to.text));
    steps.chain([format!("{}: {}", change.pass, change.after.as_ref().map_or("dropped", |form| &form.text))]).collect()
}

#[test]
fn watching_changes_nothing_and_every_dump_parses() {
    let (mut dumps, mut steps) = (0, 0);
    for path in all_cases() {
        let source = Source::new("case.ir", std::fs::read_to_string(&path).unwrap());
        let Ok(module) = irc::parse(&[source]) else { continue };
        let Ok(plain) = irc::optimize(&module, &with(OptOptions::default())) else { continue };
        assert!(plain.records.is_empty());
        let watched = irc::optimize(&module, &with(watching(Topic::ALL))).unwrap();
        assert_eq!(irc::print(&watched.module), irc::print(&plain.module), "{}", path.display());
        for record in watched.records {
            match record {
                Record::Stage(stage) if stage.has_changed() => {
                    parsed(&stage.after.to_string());
                    assert_eq!(stage.after.lines.len(), stage.after.text.lines().count());
                    dumps += 1;
                }
                Record::Rewrite(rewrite) => steps += rewrite.steps.len(),
                _ => {}
            }
        }
    }
    assert!(dumps > 500 && steps > 500, "{dumps} dumps, {steps} steps");
}

#[test]
fn a_rewrite_tells_its_steps() {
    let stories = [
        story("%a: i64 = add %x, 3  %r: i64 = sub %a, 1  ret %r", Level::Eager),
        story("%a: i64 = add %x, %y  %r: i64 = sub %a, %y  ret %r", Level::Eager),
        story("%r: i64 = mul %x, 8  ret %r", Level::Eager),
        story("%a: i64 = xor %x, %y  %r: i64 = xor %y, %x  %s: i64 = mul %a, %r  ret %s", Level::Eager),
        story("%a: i64 = and %x, 1  %r: i64 = lshr %a, 4  ret %r", Level::Eager),
        story("store %p, %y  %r: i64 = load %p  ret %r", Level::Eager),
        story("%r: i64 = mul %x, %y  ret %x", Level::Eager),
        story(
            "%a: i64 = add %x, %y  %q: i64 = load %p  %b: i64 = add %a, %q  %r: i64 = sub %b, %x  ret %r",
            Level::Saturate,
        ),
        story("%n: i64 = add %x, 1  %e: i64 = shl %n, 6  %r: i64 = add %e, -64  ret %r", Level::Saturate),
    ];
    insta::assert_snapshot!(stories.map(|lines| lines.join("\n")).join("\n\n"));
}

#[test]
fn a_form_that_loses_is_listed_with_its_cost() {
    let module = parsed("export fn @f(%x: i64) -> i64 { entry: %r: i64 = mul %x, 8  ret %r }");
    let costs = Costs::new(|math, _| if math == irc::Math::Shl { 9 } else { 4 });
    let records = irc::optimize(&module, &with(with!(watching(&[Topic::Rewrites]), costs))).unwrap().records;
    let Record::Rewrite(kept) = &records[0] else { panic!("{records:?}") };
    assert_eq!((kept.after.as_ref(), kept.before.cost), (Some(&kept.before), Some(4)));
    assert_eq!((kept.rivals[0].text.as_str(), kept.rivals[0].cost), ("(shl %x 3)", Some(9)));
}

#[test]
fn labels_stay_put_when_a_namesake_goes() {
    let module = parsed(
        "fn @g(%x: i64) -> i64 { entry: %t: i64 = mul %x, %x  ret %t }
         export fn @f(%a: i64, %b: i64) -> i64 { entry:
           %u: i64 = call @g(%a)  %v: i64 = call @g(%b)  %w: i64 = mul %a, %a  %z: i64 = sub %u, %w
           %r: i64 = add %z, %v  ret %r }",
    );
    let opt = with!(OptOptions::default(), watch: Watch::new([Topic::Stages]).only_in(["f"]));
    let optimized = irc::optimize(&module, &with(opt)).unwrap();
    let Some(Record::Stage(last)) = optimized.records.last() else { panic!() };
    assert!(last.after.text.contains("%t.1: i64 = mul %b, %b"), "{}", last.after.text);
    assert!(irc::print(&optimized.module).contains("%t: i64 = mul %b, %b"));
}

#[test]
fn the_label_of_a_value_that_has_gone_is_not_given_to_another() {
    let module = parsed(
        "fn @g(%x: i64) -> i64 { entry: %t: i64 = mul %x, %x  %r: i64 = xor %t, %x  ret %r }
         export fn @f(%a: i64) -> i64 { entry: %t: i64 = add %a, 0  %u: i64 = call @g(%t)  ret %u }",
    );
    let opt = with!(OptOptions::default(), watch: Watch::new([Topic::Stages]).only_in(["f"]));
    let optimized = irc::optimize(&module, &with(opt)).unwrap();
    let Some(Record::Stage(last)) = optimized.records.last() else { panic!() };
    assert!(last.after.text.contains("%t.1: i64 = mul %a, %a"), "{}", last.after.text);
}

#[test]
fn stopping_after_any_step_leaves_a_program_that_does_the_same() {
    let output = |module: &Module| {
        let mut output = Vec::new();
        irc::interpret(module, &Options::default(), Limits::RUN, &mut output).unwrap();
        output
    };
    let module = parsed(
        "export global @n: i64 = 9
         fn @square(%x: i64) -> i64 { entry: %y: i64 = mul %x, %x  ret %y }
         fn @twice(%x: i64) -> i64 { entry: %y: i64 = mul %x, 2  ret %y }
         fn @main() { entry: %n: i64 = load @n  %a: i64 = call @twice(%n)  %b: i64 = call @square(3)  print %a, %b  ret }",
    );
    let (mut grounds, whole) = (Vec::new(), irc::optimize(&module, &with(OptOptions::default())).unwrap().module);
    for limit in 1.. {
        let stopped = irc::optimize(&module, &with(with!(OptOptions::default(), step_limit: Some(limit)))).unwrap();
        assert_eq!(output(&parsed(&irc::print(&stopped.module))), b"18 9\n");
        let [Record::LastStep(last)] = stopped.records.as_slice() else { panic!("{:?}", stopped.records) };
        if last.number < limit {
            assert_eq!(irc::print(&stopped.module), irc::print(&whole));
            break;
        }
        grounds.extend(last.ground.clone());
    }
    assert_eq!(grounds, [Justification::Rule("mul-to-shift".into()), Justification::Evaluated]);
}

#[test]
fn a_panic_in_a_pass_is_an_error_that_names_it_and_the_function() {
    let module = parsed("export fn @f(%x: i64) -> i64 { entry: %r: i64 = mul %x, 8  ret %r }");
    let costs = Costs::new(|_, _| panic!("no cost is known"));
    let errors = irc::optimize(&module, &with(with!(OptOptions::default(), costs))).err().unwrap();
    assert_eq!(errors[0].severity, Severity::Internal);
    assert_eq!(
        errors[0].to_string(),
        "test.ir:1:11: internal error: pass `rewrite` failed on @f\n  = no cost is known"
    );
}

#[test]
fn progress_is_reported() {
    let (module, seen) = (
        parsed("fn @g() noinline { entry: print 1  ret } fn @main() { entry: call @g()  ret }"),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    let note = seen.clone();
    let progress = Arc::new(move |progress: irc::Progress| note.lock().unwrap().push((progress.done, progress.total)));
    irc::optimize(&module, &with(with!(OptOptions::default(), progress: Some(progress)))).unwrap();
    assert_eq!(seen.lock().unwrap()[..2], [(0, 2), (1, 2)]);
}
