//! The records give a true and complete account of the stages, on every case and on random programs.

use irc::records::{Dump, Rewrite, Stage};
use irc::{Options, Record, RemarkKind, Source, Topic, Watch};
use irc_tests::case::all_cases;
use irc_tests::generate::GENERAL;
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

static ITEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"@("[^"]*"|[\w.]+)"#).unwrap());
static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%[\w.]+").unwrap());

/// A function's code. Its header and the names of items are left out, since effects and names are settled between passes.
fn code(dump: &Dump) -> String {
    ITEM.replace_all(dump.text.split_once('\n').unwrap().1, "@").into()
}

/// The block and the text of each instruction that has a result, by its label.
fn instructions(dump: &Dump) -> HashMap<&str, (&str, &str)> {
    let lines = Vec::from_iter(dump.text.lines());
    let placed = dump.blocks.iter().flat_map(|block| block.lines.clone().skip(1).map(|at| (block.lines.start, at)));
    let entry = |(start, at): (usize, usize)| {
        let (label, rest) = lines[at].trim().split_once(": ").filter(|(label, _)| label.starts_with('%'))?;
        let text = rest.split(" at \"").next().filter(|text| !text.contains("= const "))?;
        Some((label, (lines[start].split([':', '(']).next()?, text)))
    };
    placed.filter_map(entry).collect()
}

fn check_stage(stage: &Stage, rewrites: &[&Rewrite]) -> Result<usize, String> {
    let Some(before) = &stage.before else { return Ok(0) };
    let (old, new) = (instructions(before), instructions(&stage.after));
    let is_change =
        |it: &&&Rewrite| it.after.as_ref() != Some(&it.before) || it.moved.is_some() || !it.steps.is_empty();
    let told: HashSet<&str> = rewrites.iter().filter(is_change).map(|rewrite| &*rewrite.value).collect();
    let has_block =
        |dump: &Dump, block: &str| dump.text.lines().any(|line| line.split([':', '(']).next() == Some(block));
    for (label, &(block, text)) in old.iter().filter(|(label, _)| !told.contains(*label)) {
        let problem = match new.get(label) {
            None if !stage.after.text.contains(&format!("{label}:")) => "goes",
            Some(&(to, _)) if to != block && has_block(before, to) && has_block(&stage.after, block) => "moves",
            Some(&(_, now)) if now != text && !LABEL.find_iter(text).any(|operand| told.contains(operand.as_str())) => {
                // A constant that the printer has to name gets its label anew each time.
                if [before, &stage.after].iter().any(|dump| dump.text.contains("= const ")) {
                    continue;
                } else {
                    "changes"
                }
            }
            _ => continue,
        };
        return Err(format!("{label} {problem} with no record:\n{}\n{}", before.text, stage.after.text));
    }
    Ok(told.len())
}

/// Gives how many changes the records tell of.
fn check(text: &str, table: Option<&str>) -> Result<usize, String> {
    let mut options = Options::default();
    (options.opt.fuel, options.tables.table) = (100_000, table.map(Into::into));
    options.opt.watch = Watch::new([Topic::Stages, Topic::Rewrites, Topic::WhyNot, Topic::Checks]);
    let Ok(optimized) = irc::parse(&[Source::new("case.ir", text)]).and_then(|it| irc::optimize(&it, &options)) else {
        return Ok(0);
    };
    let (mut latest, mut rewrites, mut count) = (HashMap::<&str, &Dump>::new(), Vec::new(), 0);
    for record in &optimized.records {
        match record {
            Record::Rewrite(rewrite) => rewrites.push(rewrite),
            Record::Stage(stage) => {
                let at = |problem: String| format!("in pass {} on @{}: {problem}", stage.pass, stage.function);
                let source = if let [only] = &stage.origins[..] { only } else { &stage.function };
                if let Some((last, before)) = latest.get(&**source).zip(stage.before.as_deref())
                    && code(last) != code(before)
                {
                    return Err(at(format!(
                        "it does not start from the stage before it:\n{}\n{}",
                        last.text, before.text
                    )));
                }
                if rewrites.iter().any(|it| (&it.function, it.pass) != (&stage.function, stage.pass)) {
                    return Err(at("it has the rewrites of another".into()));
                }
                if stage.origins.iter().any(|origin| !latest.contains_key(&**origin)) {
                    return Err(at("its origin has no history".into()));
                }
                count += check_stage(stage, &std::mem::take(&mut rewrites)).map_err(at)?;
                latest.insert(&stage.function, &stage.after);
            }
            _ => {}
        }
    }
    let left = Vec::from_iter(optimized.module.function_names().filter_map(|name| latest.get(name)));
    for remark in optimized.remarks() {
        let lines = left.iter().flat_map(|dump| dump.text.lines().zip(&dump.lines));
        let words = ["call", "launch ", "to_device", "to_host"];
        let is_subject = |text: &str| remark.kind == RemarkKind::Check || words.iter().any(|word| text.contains(word));
        let mut subjects = lines.filter(|(text, line)| is_subject(text) && line.place == remark.diagnostic.place);
        let is_true = match remark.kind {
            RemarkKind::Kept | RemarkKind::Check | RemarkKind::Refused => remark.remains && subjects.next().is_some(),
            RemarkKind::Removed if remark.callee.is_empty() => subjects.all(|(_, line)| line.site != remark.site),
            _ => !remark.remains,
        };
        if !is_true {
            return Err(format!("the result does not agree with: {}", remark.diagnostic));
        }
    }
    Ok(count)
}

#[test]
fn the_records_agree_with_the_stages() {
    let cases =
        all_cases().into_iter().map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap(), None));
    let random = (0..12).map(|seed| (format!("seed {seed}"), (GENERAL.write)(seed), Some("inner")));
    let (mut count, mut failures) = (0, Vec::new());
    for (name, text, table) in cases.chain(random) {
        match check(&text, table) {
            Ok(changes) => count += changes,
            Err(failure) => failures.push(format!("{name}: {failure}")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(count > 5000, "{count}");
}
