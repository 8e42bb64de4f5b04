//! The whole account as one page of HTML that needs no other file.
//!
//! The page's script builds it from JSON, and sets only the text of elements, so nothing from the input becomes markup. Each
//! function's JSON is compressed, and is unpacked when it is shown.

mod columns;
mod lowered;

use super::history::{histories, is_change};
use super::rewrites::{drop_repeats, ground_name};
use super::style::item;
use super::{RemarkSort, remarks};
use crate::lower::{Llvm, LowerOptions};
use crate::{Optimized, Remark, Source, Topic};
use base64::Engine;
use columns::{Column, Contents};
use irc_ir::{Effect, EffectSet, Keyword, Opaque, OrderedMap, OrderedSet, Place};
use irc_opt::records::{Dump, Form, Rewrite};
use serde_json::{Value, json};
use std::sync::Arc;

/// What has to be watched for a [`page`].
pub const PAGE_TOPICS: &[Topic] = &[Topic::Stages, Topic::Rewrites, Topic::WhyNot, Topic::Checks];

/// What a page shows besides the optimizer's work.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct PageOptions {
    /// The front end's source files. A place that was made by [`Source::place`] needs none.
    pub sources: Vec<Source>,
    /// With these, the stages go on through legalization to LLVM's text.
    pub lowering: Option<LowerOptions>,
    /// With this too, they end in assembly or PTX.
    pub llvm: Option<Llvm>,
}

/// A page that shows each function's stages side by side, with its control flow, its remarks and its rewrites.
pub fn page(title: &str, optimized: &Optimized) -> String {
    page_with(title, optimized, &PageOptions::default())
}

/// A [`page`] whose stages can start earlier and end later.
pub fn page_with(title: &str, optimized: &Optimized, options: &PageOptions) -> String {
    let (module, mut all) = (optimized.module.inner(), histories(&optimized.records));
    let left: OrderedSet<&str> = module.functions.values().map(|function| &module.names[function.name]).collect();
    all.sort_by_cached_key(|name, _| !left.contains(name));
    let names = Vec::from_iter(all.keys().copied());
    let lower = |lowering| lowered::lowered(&optimized.module, &names, lowering, options.llvm.as_ref());
    let mut lowered = options.lowering.as_ref().map(lower).unwrap_or_default();
    let mut said: OrderedMap<&str, Vec<&Remark>> = OrderedMap::default();
    for remark in remarks(&optimized.records).chain(&lowered.remarks) {
        said.entry(&remark.function).or_default().push(remark);
    }
    let sources = Vec::from_iter(options.sources.iter().map(|source| (source, source.text.lines().collect())));
    let (mut files, mut index, mut data) = (OrderedSet::default(), Vec::new(), String::new());
    for (name, mut runs) in all {
        drop_repeats(&mut runs);
        let (first, last) = (runs[0].stage, &runs[runs.len() - 1].stage.after);
        index.push(json!({
            "name": item(name),
            "first": instructions(first.before.as_ref().unwrap_or(&first.after)),
            "last": left.contains(name).then(|| instructions(last)),
            "isKernel": last.text.split_once("fn @").is_some_and(|(header, _)| header.contains("kernel")),
            "origins": first.origins.iter().map(|origin| item(origin)).collect::<Value>(),
            "maker": first.pass.name(),
        }));
        let mut columns = columns::of_passes(&runs);
        columns.splice(..0, columns::of_source(&columns, &sources));
        columns.extend(lowered.columns.swap_remove(name).into_iter().flatten());
        let mut tables = Tables { files: &mut files, lines: OrderedSet::default(), sites: OrderedSet::from_iter([0]) };
        let text = tables.function(&columns, said.get(name).map_or(&[], Vec::as_slice)).to_string();
        let packed = base64::prelude::BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 9));
        data += &format!(
            "<script type=\"application/octet-stream\" id=\"function-{}\">{packed}</script>\n",
            index.len() - 1
        );
    }
    let effects: Vec<_> = Effect::ALL.iter().map(|effect| effect.word()).collect();
    let summary = json!({ "title": title, "files": Vec::from_iter(files), "effects": effects, "functions": index });
    // With no `<` in it, nothing can end its element.
    data += &format!(
        "<script type=\"application/json\" id=\"module\">{}</script>\n",
        summary.to_string().replace('<', "\\u003c")
    );
    let scripts = [
        include_str!("graph.js"),
        include_str!("data.js"),
        include_str!("stages.js"),
        include_str!("scrolling.js"),
        include_str!("story.js"),
        include_str!("controls.js"),
    ];
    format!(include_str!("page.html"), style = include_str!("page.css"), data = data, code = scripts.concat())
}

fn instructions(dump: &Dump) -> usize {
    dump.blocks.iter().map(|block| block.lines.len() - 1).sum()
}

/// A file's position among those of the page, a line and a column.
type Spot = Option<(usize, u32, u32)>;

/// Most lines outlive most passes, so each is stored once.
struct Tables<'t, 'c> {
    files: &'t mut OrderedSet<Arc<str>>,
    lines: OrderedSet<(&'c str, Spot, usize, Option<EffectSet>)>,
    /// The instructions that have remarks. The first stands for all others.
    sites: OrderedSet<u64>,
}

impl<'c> Tables<'_, 'c> {
    fn spot(&mut self, place: Option<&Place>) -> Spot {
        place.map(|place| (self.files.insert_full(place.file.clone()).0, place.line, place.column))
    }

    fn function(&mut self, columns: &'c [Column], remarks: &[&Remark]) -> Value {
        let remarks: Value = remarks.iter().map(|remark| self.remark(remark)).collect();
        let stages: Value = columns.iter().map(|column| self.stage(column)).collect();
        let bits = |set: EffectSet| Effect::ALL.iter().rev().fold(0, |bits, &one| bits << 1 | u8::from(set.has(one)));
        // Each property has a list of its own, which compresses far better.
        let lines = || self.lines.iter();
        json!({
            "texts": lines().map(|line| line.0).collect::<Value>(),
            "spots": lines().map(|line| json!(line.1)).collect::<Value>(),
            "sites": lines().map(|line| line.2).collect::<Value>(),
            "effects": lines().map(|line| json!(line.3.map(bits))).collect::<Value>(),
            "stages": stages,
            "remarks": remarks,
        })
    }

    fn stage(&mut self, Column { title, summary, contents, rewrites }: &'c Column) -> Value {
        let of_dump = |dump: &'c Dump| {
            let lines = dump.text.lines().zip(&dump.lines);
            lines
                .map(|(text, line)| (without_place(text), line.place.as_ref(), line.site, line.callee_effects))
                .collect()
        };
        let (kind, lines, blocks): (_, Vec<_>, &[_]) = match contents {
            Contents::Optimized(dump) => ("optimized", of_dump(dump), &dump.blocks),
            Contents::Legalized(dump) => ("legalized", of_dump(dump), &dump.blocks),
            Contents::Text(lines) => {
                ("text", lines.iter().map(|(text, place)| (&**text, place.as_ref(), 0, None)).collect(), &[])
            }
        };
        // Each run is the position of a line in the table, and how many follow on from there.
        let mut runs: Vec<[usize; 2]> = Vec::new();
        for (text, place, site, effects) in lines {
            let (spot, site) = (self.spot(place), self.sites.get_index_of(&site).unwrap_or(0));
            let position = self.lines.insert_full((text, spot, site, effects)).0;
            match runs.last_mut() {
                Some([start, count]) if *start + *count == position => *count += 1,
                _ => runs.push([position, 1]),
            }
        }
        let blocks = blocks.iter().map(|block| json!([&[block.lines.len()], &block.successors[..]].concat()));
        json!({
            "title": title,
            "summary": summary,
            "kind": kind,
            "runs": runs.as_flattened(),
            "blocks": blocks.collect::<Value>(),
            "rewrites": rewrites.iter().copied().map(rewrite).collect::<Value>(),
        })
    }

    fn remark(&mut self, remark: &Remark) -> Value {
        let notes = remark.diagnostic.notes.iter().map(|note| json!([note.message, self.spot(note.place.as_ref())]));
        json!({
            "notes": notes.collect::<Value>(),
            "sort": RemarkSort::of(remark).word(),
            "message": remark.diagnostic.message,
            "site": self.sites.insert_full(remark.site).0,
        })
    }
}

/// The value, what it became, and then, if the e-graph chose that, what it was, the steps and the rivals.
fn rewrite(rewrite: &Rewrite) -> Value {
    let Rewrite { value, before, after, steps, rivals, .. } = rewrite;
    let Some(after) = after else { return json!([value]) };
    if steps.is_empty() && rivals.is_empty() {
        return match &rewrite.moved {
            Some(blocks) => json!([value, after.text, { "moved": blocks, "isSame": before == after }]),
            None => json!([value, after.text]),
        };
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
