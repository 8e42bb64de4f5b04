//! Shrinking a module for as long as it shows a fault.
//!
//! This is delta debugging. An [`Edit`] walks a module and asks [`Sites`] at each place whether to change it. The
//! search tries all of an edit's sites at once, then halves, and so on down to single ones. An edit need not keep the
//! module valid: its result is printed, parsed and resolved, and is dropped unless that works and it is smaller.

mod calls;
mod data;
mod flow;
mod items;
mod values;

use crate::compile::prepared;
use crate::{Errors, Options};
use irc_ir::{Module, Opaque, Source, parse, print};
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a test says of a module. A `bool` converts to one of the first two.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// The fault is there. This module is now the best so far.
    Interesting,
    /// The fault is gone.
    Boring,
    /// End the search now.
    Stop,
}

impl From<bool> for Verdict {
    fn from(is_interesting: bool) -> Self {
        if is_interesting { Verdict::Interesting } else { Verdict::Boring }
    }
}

/// Shrinks a module, and gives the smallest text that `test` found interesting: `None` if the module itself is not.
///
/// The test gets the module's own text first, and then only texts that are smaller than the best so far. Each verifies,
/// and resolves under the tables of `options` if the module does. It may still loop for ever or have undefined
/// behaviour. The same verdicts lead to the same texts. The error is that `options` name a table which the module lacks.
///
/// ```
/// let text = "fn @main() { entry: %a: i64 = add 1, 2  %b: i64 = mul %a, %a  print %a, %b  ret }";
/// let module = irc::parse(&[irc::Source::new("big.ir", text)]).unwrap();
/// let small = irc::reduce(&module, &irc::Options::default(), |text| text.contains("mul")).unwrap();
/// assert_eq!(small.unwrap(), "fn @main() {\nentry:\n  %b: i64 = mul 0, 0\n  ret\n}\n");
/// ```
pub fn reduce<V: Into<Verdict>>(
    module: &crate::Module,
    options: &Options,
    mut test: impl FnMut(&str) -> V,
) -> Result<Option<String>, Errors> {
    let module = module.inner();
    let mut tables = module.without_items();
    tables.tables = module.tables.clone();
    prepared(&tables, options)?;
    let text = print(module);
    let module = parse(&[Source::new("reduced.ir", &*text)])?;
    if test(&text).into() != Verdict::Interesting {
        return Ok(None);
    }
    let (must_resolve, test) = (resolves(&module, options), &mut |text: &str| test(text).into());
    let mut search = Reducer { module, text, options, must_resolve, test, tried: HashSet::new() };
    _ = search.run();
    Ok(Some(search.text))
}

/// The fault that is being reduced may well be a panic in here.
fn resolves(module: &Module, options: &Options) -> bool {
    catch_unwind(AssertUnwindSafe(|| prepared(module, options).is_ok())).unwrap_or(false)
}

/// Numbers the places that an edit could change, and says which of them it is to.
struct Sites {
    chosen: Range<usize>,
    count: usize,
}

impl Sites {
    fn take(&mut self) -> bool {
        self.count += 1;
        self.chosen.contains(&(self.count - 1))
    }
}

#[derive(Clone, Copy)]
enum Edit {
    /// Changes any number of sites at once.
    Many(fn(&mut Module, &mut Sites)),
    /// Changes a single site, because its sites are alternatives or conflict with each other.
    One(fn(&mut Module, &mut Sites)),
    /// Leaves items out.
    Items,
    /// Puts instances in the place of generics and overlays.
    Resolve,
}

/// Each stage waits until those before it can do no more, so that the fine edits meet a small module.
const STAGES: [&[Edit]; 4] = [
    &[
        Edit::Items,
        Edit::Many(items::empty_bodies),
        Edit::Many(flow::take_first_edge),
        Edit::Many(flow::take_last_edge),
    ],
    &[
        Edit::Many(values::drop_statements),
        Edit::Many(values::drop_unused),
        Edit::Many(flow::return_early),
        Edit::Many(flow::merge_blocks),
        Edit::Resolve,
    ],
    &[
        Edit::Many(values::replace_by_constant::<0>),
        Edit::Many(values::replace_by_constant::<1>),
        Edit::Many(values::replace_by_operand),
        Edit::Many(flow::drop_cases),
        Edit::Many(flow::drop_params),
        Edit::Many(flow::skip_empty_blocks),
        Edit::Many(calls::drop_results),
        Edit::One(calls::drop_params),
        Edit::One(calls::inline),
        Edit::One(values::stop_at_value),
    ],
    &[
        Edit::One(values::replace_by_earlier),
        Edit::Many(values::operands_to_constant::<0>),
        Edit::Many(values::operands_to_constant::<1>),
        Edit::Many(values::drop_printed),
        Edit::Many(values::drop_flags),
        Edit::Many(items::drop_attributes),
        Edit::Many(items::drop_bodies),
        Edit::Many(data::clear_initializers),
        Edit::Many(data::clear_scalars),
        Edit::One(data::shrink_globals),
        Edit::One(data::drop_fields),
        Edit::One(values::isolate::<0>),
        Edit::One(values::isolate::<1>),
    ],
];

/// Every step lowers this, so the search ends: lines, then mentions of values, items and type arguments, then bytes.
fn size(text: &str) -> (usize, usize, usize, &str) {
    let lines = text.lines().filter(|line| !line.is_empty()).count();
    (lines, text.matches(['%', '@', '<']).count(), text.len(), text)
}

struct Reducer<'a> {
    /// The best so far, and its text.
    module: Module,
    text: String,
    options: &'a Options,
    must_resolve: bool,
    test: &'a mut dyn FnMut(&str) -> Verdict,
    /// The hashes of the candidates so far.
    tried: HashSet<u64>,
}

impl Reducer<'_> {
    fn run(&mut self) -> ControlFlow<()> {
        let mut stage = 0;
        while let Some(edits) = STAGES.get(stage) {
            let before = self.text.clone();
            edits.iter().try_for_each(|&edit| self.sweep(edit))?;
            stage = if self.text == before { stage + 1 } else { 0 };
        }
        ControlFlow::Continue(())
    }

    /// Tries the sites from last to first. Uses are then removed before their definitions, and the remaining sites keep
    /// their numbers.
    fn sweep(&mut self, edit: Edit) -> ControlFlow<()> {
        let mut width = if let Edit::One(_) = edit { 1 } else { usize::MAX };
        while width > 0 {
            let mut end = self.edited(edit, 0..0).1;
            width = width.min(end);
            while end > 0 {
                let start = end.saturating_sub(width);
                self.offer(&self.edited(edit, start..end).0)?;
                end = start;
            }
            width = if width > 1 { width.div_ceil(2) } else { 0 };
        }
        ControlFlow::Continue(())
    }

    /// The text with the chosen sites changed, and the number of sites.
    fn edited(&self, edit: Edit, chosen: Range<usize>) -> (String, usize) {
        let mut sites = Sites { chosen, count: 0 };
        let text = match edit {
            Edit::Items => items::drop_items(&self.text, &mut sites),
            Edit::Resolve => {
                let resolved = (self.must_resolve && sites.take()).then(|| items::resolved(&self.module, self.options));
                print(resolved.flatten().as_ref().unwrap_or(&self.module))
            }
            Edit::Many(change) | Edit::One(change) => {
                let mut module = self.module.clone();
                change(&mut module, &mut sites);
                print(&module)
            }
        };
        (text, sites.count)
    }

    fn offer(&mut self, text: &str) -> ControlFlow<()> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        if self.tried.insert(hasher.finish())
            && let Ok(module) = parse(&[Source::new("reduced.ir", text)])
            && let text = print(&module)
            && size(&text) < size(&self.text)
            && (!self.must_resolve || resolves(&module, self.options))
        {
            match (self.test)(&text) {
                Verdict::Interesting => (self.module, self.text) = (module, text),
                Verdict::Boring => {}
                Verdict::Stop => return ControlFlow::Break(()),
            }
        }
        ControlFlow::Continue(())
    }
}
