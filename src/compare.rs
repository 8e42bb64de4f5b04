//! What changes when a module is compiled under another table.

use crate::compile::prepared;
use crate::effects::{describe_all, reached};
use crate::{EffectStatus, Errors, InstanceEffects, Options, RemarkKind};
use irc_ir::{Diagnostic, Loc, Module, Note, Op, Opaque, OrderedMap};
use irc_opt::{AsWritten, Topic, Watch};

/// The differences between two tables. Each is a remark at the call or function concerned.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TableChanges {
    /// The calls that reach another method.
    pub calls: Vec<Diagnostic>,
    /// The effects that instances lose or gain.
    pub effects: Vec<Diagnostic>,
    /// The calls that are evaluated under just one of the tables, or to different results.
    pub folds: Vec<Diagnostic>,
}

/// Compares compiling under the host table of `options` with compiling under `table`.
pub fn compare_tables(source: &crate::Module, options: &Options, table: &str) -> Result<TableChanges, Errors> {
    irc_ir::catch_panic("comparing tables", || compare(source.inner(), options, table))
}

fn compare(source: &Module, options: &Options, table: &str) -> Result<TableChanges, Errors> {
    let mut before = options.clone();
    before.opt.watch = Watch::new([Topic::Remarks]);
    let mut after = before.clone();
    after.tables.table = Some(table.into());
    let (old, new) = (prepared(source, &before)?, prepared(source, &after)?);
    let (calls, effects) = (redirected_calls(&old, &new), changed_effects(&old, &new));
    let (old, new) = (folds(old, &before)?, folds(new, &after)?);
    Ok(TableChanges { calls, effects, folds: changed_folds(&old, &new) })
}

/// The method that each call reaches, by the call's place and its argument types.
fn targets(input: &AsWritten) -> OrderedMap<(Loc, String), (Loc, String)> {
    let module = &input.module;
    let bodies = reached(input).into_iter().filter(|&id| module.functions[id].instance.side == irc_ir::Side::Host);
    let insts =
        bodies.map(|id| &module.functions[id].body).flat_map(|body| body.insts().map(move |value| &body[value]));
    let target = |inst: &irc_ir::Inst| {
        let Op::Call(id) = inst.op else { return None };
        let callee = &module.functions[id];
        Some(((inst.loc, module.types_text(callee.signature.param_types())), (callee.loc, module.describe(id))))
    };
    insts.filter_map(target).collect()
}

fn redirected_calls(old: &AsWritten, new: &AsWritten) -> Vec<Diagnostic> {
    let before = targets(old);
    let change = |(call, (method, name)): ((Loc, String), (Loc, String))| {
        let (old_method, old_name) = before.get(&call).filter(|old| old.0 != method)?;
        let remark =
            Diagnostic::remark(new.module.sources.place(call.0), format!("this call with {} goes elsewhere", call.1));
        let remark = remark.note_at(old.module.sources.place(*old_method), format!("it went to {old_name}"));
        Some(remark.note_at(new.module.sources.place(method), format!("it goes to {name}")))
    };
    targets(new).into_iter().filter_map(change).collect()
}

fn changed_effects(old: &AsWritten, new: &AsWritten) -> Vec<Diagnostic> {
    let key = |instance: &InstanceEffects| (instance.function.clone(), instance.signature.clone(), instance.side);
    // Where an overlay also calls the method it shadows, the overlay is the one that callers see.
    let outermost = |input: &AsWritten| {
        let mut all = describe_all(input);
        all.sort_by_key(|instance| instance.overlay.is_some());
        all.into_iter().map(|instance| (key(&instance), instance)).collect::<OrderedMap<_, _>>()
    };
    let (before, mut changes) = (outermost(old), Vec::new());
    for (key, instance) in outermost(new) {
        let pairs = before.get(&key).into_iter().flat_map(|old| old.effects.iter().zip(&instance.effects));
        for (old, new) in
            pairs.filter(|(old, new)| (old.status == EffectStatus::Missing) != (new.status == EffectStatus::Missing))
        {
            let verb = if old.status == EffectStatus::Missing { "gains" } else { "loses" };
            let message = format!("@{}{} {verb} {}", instance.function, instance.signature, new.effect);
            let links = new.weakened_by.iter().chain(&new.chain);
            let notes = links.map(|link| Note { message: link.message.clone(), place: link.place.clone() });
            changes.push(Diagnostic::remark(instance.place.clone(), message).with_notes(notes));
        }
    }
    changes
}

/// What evaluation said of each call, by its place, with whether that was a fold.
type Folds = OrderedMap<Option<String>, Vec<(bool, Diagnostic)>>;

fn folds(input: AsWritten, options: &Options) -> Result<Folds, Errors> {
    let mut folds = Folds::default();
    for remark in irc_opt::optimize(input, &options.opt, &options.opt.threads())?.remarks().cloned() {
        if matches!(remark.kind, RemarkKind::Evaluated | RemarkKind::Kept | RemarkKind::Unevaluated) {
            let place = remark.diagnostic.place.as_ref().map(ToString::to_string);
            folds.entry(place).or_default().push((remark.kind == RemarkKind::Evaluated, remark.diagnostic));
        }
    }
    Ok(folds)
}

fn changed_folds(old: &Folds, new: &Folds) -> Vec<Diagnostic> {
    // The callee may be another method now, so only what follows its name is compared.
    let outcomes = |all: &[(bool, Diagnostic)]| -> Vec<String> {
        let folded = all.iter().filter(|(folded, _)| *folded);
        folded.filter_map(|(_, remark)| Some(remark.message.split_once(" evaluated")?.1.to_string())).collect()
    };
    let change = |(place, now): (&Option<String>, &Vec<(bool, Diagnostic)>)| {
        let before = old.get(place).filter(|before| outcomes(before) != outcomes(now))?;
        let mut remark = now.first()?.1.clone();
        remark
            .notes
            .extend(before.iter().map(|(_, was)| Note { message: format!("before: {}", was.message), place: None }));
        Some(remark)
    };
    new.iter().filter_map(change).collect()
}
