//! Lists and totals.

use super::style::{Style, Text};
use super::{Format, json};
use crate::{Pass, Record, RuleSet};
use std::cmp::Reverse;
use std::time::Duration;

/// Each pass, with what it does.
pub fn list_passes(format: Format) -> String {
    let Format::Text(colour) = format else {
        return json::lines(Pass::ALL.iter().map(|pass| json::PassLine { pass: pass.name(), summary: pass.summary() }));
    };
    let row = |pass: &Pass| vec![(Style::Name, pass.name().into()), (Style::Plain, pass.summary().into())];
    let mut text = Text::new(colour);
    text.table(0, &Pass::ALL.iter().map(row).collect::<Vec<_>>());
    text.finish()
}

/// Each rule, in the order in which they are tried. The text can be read as rules again.
pub fn list_rules(rules: &RuleSet, format: Format) -> String {
    let rules: Vec<_> = rules.rules().collect();
    let Format::Text(colour) = format else {
        return json::lines(rules.into_iter().map(json::rule));
    };
    let mut text = Text::new(colour);
    for file in rules.chunk_by(|a, b| a.place.file == b.place.file) {
        let when = if file[0].explores { ", only at -O3" } else { "" };
        text.paragraph().put(Style::Heading, format!("// {}{when}", file[0].place.file)).end_line();
        let rows = file.iter().map(|rule| vec![(Style::Name, format!("{}:", rule.name)), (Style::Plain, rule.text())]);
        text.table(0, &rows.collect::<Vec<_>>());
    }
    text.finish()
}

pub fn pass_times(records: &[Record], format: Format) -> String {
    let mut times: Vec<_> = records
        .iter()
        .filter_map(|record| if let Record::PassTime(time) = record { Some(time) } else { None })
        .collect();
    times.sort_by_key(|time| Reverse(time.time));
    let Format::Text(colour) = format else { return json::lines(times.into_iter().map(json::pass_time)) };
    let (mut text, total) = (Text::new(colour), times.iter().map(|time| time.time).sum::<Duration>());
    let row = |time: Duration, runs: u64, name: &str| {
        let share = if total.is_zero() { 0.0 } else { 100.0 * time.div_duration_f64(total) };
        format!("{:>10.3} {share:>5.1}% {runs:>7}  {name}", time.as_secs_f64() * 1000.0)
    };
    text.put(Style::Heading, format!("{:>10} {:>6} {:>7}  pass", "ms", "share", "runs")).end_line();
    times.iter().for_each(|time| text.line(row(time.time, time.runs, time.pass.name())));
    let runs = times.iter().map(|time| time.runs).sum();
    text.put(Style::Heading, row(total, runs, "in all, summed over threads")).end_line();
    text.finish()
}

pub fn rule_counts(records: &[Record], format: Format) -> String {
    let mut counts: Vec<_> = records
        .iter()
        .filter_map(|record| if let Record::RuleCount(one) = record { Some(one) } else { None })
        .collect();
    counts.sort_by_key(|count| Reverse(count.count));
    let Format::Text(colour) = format else { return json::lines(counts.into_iter().map(json::rule_count)) };
    let mut text = Text::new(colour);
    text.put(Style::Heading, format!("{:>7}  rule", "fired")).end_line();
    counts.iter().for_each(|count| text.line(format!("{:>7}  {}", count.count, count.rule)));
    let total: u64 = counts.iter().map(|count| count.count).sum();
    text.put(Style::Heading, format!("{total:>7}  in all")).end_line();
    text.finish()
}
