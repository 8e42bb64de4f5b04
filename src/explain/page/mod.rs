//! The whole account as one page of HTML that needs no other file.
//!
//! The page's script builds it from JSON, and sets only the text of elements, so nothing from the input becomes markup.

use super::history::{Run, histories, is_change};
use super::rewrites::{drop_repeats, ground_name};
use super::style::item;
use super::{RemarkSort, remarks};
use crate::{Optimized, Remark, Topic};
use irc_ir::{Effect, EffectSet, Keyword, Opaque, OrderedMap, OrderedSet, Place};
use irc_opt::records::{Dump, Form, Rewrite};
use serde_json::{Value, json};

/// What has to be watched for a [`page`].
pub const PAGE_TOPICS: &[Topic] = &[Topic::Stages, Topic::Rewrites, Topic::WhyNot];

/// A page that shows each function's stages side by side, with its control flow, its remarks and its rewrites.
pub fn page(title: &str, optimized: &Optimized) -> String {
    let module = optimized.module.inner();
    let left: OrderedSet<&str> = module.functions.values().map(|function| &module.names[function.name]).collect();
    let mut said: OrderedMap<&str, Vec<&Remark>> = OrderedMap::default();
    remarks(&optimized.records).for_each(|remark| said.entry(&remark.function).or_default().push(remark));
    let (mut files, mut index, mut data) = (OrderedSet::default(), Vec::new(), String::new());
    for (name, mut runs) in histories(&optimized.records) {
        drop_repeats(&mut runs);
        let (columns, remarks) = (columns(&runs), said.get(name).map_or(&[][..], Vec::as_slice));
        let size = |column: Option<&Column>| column.map(|column| instructions(column.dump));
        index.push(json!({
            "name": item(name),
            "first": size(columns.first()),
            "last": size(columns.last()).filter(|_| left.contains(name)),
        }));
        let mut tables = Tables { files: &mut files, lines: OrderedSet::default() };
        data += &script(&format!("function-{}", index.len() - 1), &tables.function(&columns, remarks));
    }
    let effects: Vec<_> = Effect::ALL.iter().map(|effect| effect.word()).collect();
    let files: Vec<&str> = files.into_iter().collect();
    data += &script("module", &json!({ "title": title, "files": files, "effects": effects, "functions": index }));
    let (style, code) = (include_str!("page.css"), concat!(include_str!("graph.js"), include_str!("page.js")));
    format!(include_str!("page.html"), style = style, data = data, code = code)
}

/// Data for the page's script. With no `<` in it, nothing can end its element.
fn script(id: &str, data: &Value) -> String {
    format!("<script type=\"application/json\" id=\"{id}\">{}</script>\n", data.to_string().replace('<', "\\u003c"))
}

fn instructions(dump: &Dump) -> usize {
    dump.blocks.iter().map(|block| block.lines.len() - 1).sum()
}

struct Column<'r> {
    title: &'static str,
    summary: &'static str,
    dump: &'r Dump,
    rewrites: Vec<&'r Rewrite>,
}

/// The function as it was first seen, and after each pass that changed it.
fn columns<'r>(runs: &[Run<'r>]) -> Vec<Column<'r>> {
    let plain = |title, summary, dump| Column { title, summary, dump, rewrites: Vec::new() };
    let first = runs.first().and_then(|run| run.stage.before.as_deref());
    let mut columns = Vec::from_iter(
        first.map(|dump| plain("as written", "As the first pass finds it, with its calls resolved.", dump)),
    );
    for Run { stage, rewrites } in runs {
        if stage.has_changed() {
            columns.push(plain(stage.pass.name(), stage.pass.summary(), &stage.after));
        }
        columns.last_mut().into_iter().for_each(|column| column.rewrites.extend(rewrites));
    }
    // Effects are inferred between passes, so the last dump may know more than the last change did.
    let count = columns.len();
    if let (Some(column), Some(run)) = (columns.last_mut(), runs.last()) {
        let body = |dump: &'r Dump| dump.text.split_once('\n').map(|(_, body)| body);
        match body(column.dump) == body(&run.stage.after) {
            true if count > 1 => column.dump = &run.stage.after,
            _ if column.dump.text == run.stage.after.text => {}
            _ => columns.push(plain(
                "in the end",
                "With the names and effects that it has in the result.",
                &run.stage.after,
            )),
        }
    }
    columns
}

/// A file's position among those of the page, a line and a column.
type Spot = Option<(usize, u32, u32)>;

/// Most lines outlive most passes, so each is stored once.
struct Tables<'t, 'r> {
    files: &'t mut OrderedSet<&'r str>,
    lines: OrderedSet<(&'r str, Spot, Option<EffectSet>)>,
}

impl<'r> Tables<'_, 'r> {
    fn spot(&mut self, place: Option<&'r Place>) -> Spot {
        place.map(|place| (self.files.insert_full(&place.file).0, place.line, place.column))
    }

    fn function(&mut self, columns: &[Column<'r>], remarks: &[&'r Remark]) -> Value {
        let stages: Value = columns.iter().map(|column| self.stage(column)).collect();
        let remarks: Value = remarks.iter().map(|remark| self.remark(remark)).collect();
        let bits = |set: EffectSet| Effect::ALL.iter().rev().fold(0, |bits, &one| bits << 1 | u8::from(set.has(one)));
        let line = |&(text, spot, effects): &(&str, Spot, Option<EffectSet>)| match effects {
            Some(effects) => json!([text, spot, bits(effects)]),
            None => json!([text, spot]),
        };
        json!({ "lines": self.lines.iter().map(line).collect::<Value>(), "stages": stages, "remarks": remarks })
    }

    fn stage(&mut self, Column { title, summary, dump, rewrites }: &Column<'r>) -> Value {
        // Each run is the position of a line in the table, and how many follow on from there.
        let mut runs: Vec<[usize; 2]> = Vec::new();
        for (text, line) in dump.text.lines().zip(&dump.lines) {
            let spot = self.spot(line.place.as_ref());
            let position = self.lines.insert_full((without_place(text), spot, line.callee_effects)).0;
            match runs.last_mut() {
                Some([start, count]) if *start + *count == position => *count += 1,
                _ => runs.push([position, 1]),
            }
        }
        let blocks = dump.blocks.iter().map(|block| json!([&[block.lines.len()], &block.successors[..]].concat()));
        json!({
            "title": title,
            "summary": summary,
            "runs": runs.as_flattened(),
            "blocks": blocks.collect::<Value>(),
            "rewrites": rewrites.iter().copied().map(rewrite).collect::<Value>(),
        })
    }

    fn remark(&mut self, remark: &'r Remark) -> Value {
        let notes = remark.diagnostic.notes.iter().map(|note| json!([note.message, self.spot(note.place.as_ref())]));
        json!({
            "notes": notes.collect::<Value>(),
            "sort": RemarkSort::of(remark).word(),
            "message": remark.diagnostic.message,
            "spot": self.spot(remark.diagnostic.place.as_ref()),
        })
    }
}

/// The value, what it became, and then, if the e-graph chose that, what it was, the steps and the rivals.
fn rewrite(rewrite: &Rewrite) -> Value {
    let Rewrite { value, before, after, steps, rivals, .. } = rewrite;
    let Some(after) = after else { return json!([value]) };
    if steps.is_empty() && rivals.is_empty() {
        return json!([value, after.text]);
    }
    let form = |form: &Form| json!([form.text, form.cost]);
    let steps: Value =
        steps.iter().map(|step| json!([ground_name(&step.ground), step.from.text, step.to.text])).collect();
    let (before, rivals) = (is_change(rewrite).then(|| form(before)), rivals.iter().map(form).collect::<Value>());
    json!([value, after.text, { "cost": after.cost, "before": before, "steps": steps, "rivals": rivals }])
}

/// A line without its `at "file":line:column`, which the page shows in the margin.
fn without_place(line: &str) -> &str {
    let is_place = |rest: &str| {
        let numbers = rest.rsplit_once("\":").map(|(_, numbers)| numbers.split(':').collect::<Vec<_>>());
        numbers.is_some_and(|numbers| numbers.len() == 2 && numbers.iter().all(|number| number.parse::<u32>().is_ok()))
    };
    line.rsplit_once(" at \"").filter(|(_, rest)| is_place(rest)).map_or(line, |(code, _)| code)
}
