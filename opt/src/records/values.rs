//! Values as expressions, and what a pass has made of each, found by comparing the body before with the body after.

use super::record::{Form, Record, Rewrite};
use crate::pass::Pass;
use irc_ir::{Address, Body, Constant, Flags, FuncId, Module, Op, OrderedMap, Place, Type, Value, format_constant};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// An operation in the notation of the rules, given the type of its first operand and the text of each.
pub(crate) fn expression(module: &Module, op: Op, ty: Type, first: Option<Type>, mut args: Vec<String>) -> String {
    const MOST_OPERANDS: usize = 12;
    let field = |owner: Option<Type>, index: u32| Some(module.types.fields(owner?).get(index as usize)?.name);
    let field = |owner, index| field(owner, index).map_or_else(|| index.to_string(), |name| module.names[name].into());
    let named = match op {
        Op::Const(bits) => return format_constant(module, ty, &Constant::Bits(bits.get())),
        Op::Address(symbol) => return format_constant(module, ty, &Constant::Address(Address { symbol, offset: 0 })),
        Op::Param => return "a block parameter".into(),
        Op::Call(callee) | Op::Launch(callee, _) => Some((0, module.names.item(module.functions[callee].name))),
        Op::Get(index) | Op::With(index) | Op::GetField(index) | Op::SetField(index) => Some((1, field(first, index))),
        Op::Field(owner, index) => Some((1, field(Some(owner), index))),
        Op::Offset(element) => Some((1, module.type_text(element))),
        Op::Alloca(ty, _) | Op::Sizeof(ty) => Some((0, module.type_text(ty))),
        Op::Thread(_, axis) => Some((0, axis.to_string())),
        _ => None,
    };
    if let Op::Launch(..) = op {
        args.drain(..Op::LAUNCH_SIZES.min(args.len()));
    }
    named.into_iter().for_each(|(position, text)| args.insert(position, text));
    if args.len() > MOST_OPERANDS {
        args.splice(MOST_OPERANDS.., ["…".to_string()]);
    }
    format!("({}{})", op.word(), args.iter().flat_map(|arg| [" ", arg]).collect::<String>())
}

/// A value's label, or what it is if it has none.
fn operand(module: &Module, body: &Body, value: Value) -> String {
    let inst = &body[value];
    let unlabelled = || expression(module, inst.op, inst.ty, None, vec!["…".into(); inst.args.len()]);
    body.label(value).map_or_else(unlabelled, |label| label.to_string())
}

pub(crate) fn instruction(module: &Module, body: &Body, value: Value) -> String {
    let inst = &body[value];
    let args = inst.args.iter().map(|&arg| operand(module, body, arg)).collect();
    expression(module, inst.op, inst.ty, inst.args.first().map(|&arg| body.ty(arg)), args)
}

#[derive(Clone)]
struct Entry {
    op: Op,
    flags: Flags,
    has_result: bool,
    operands: Vec<String>,
    text: String,
    place: Option<Place>,
    block: Option<Arc<str>>,
}

impl Entry {
    fn text_with_flags(&self) -> String {
        let flags: String = self.flags.words().flat_map(|word| [".", word]).collect();
        self.text.replacen(self.op.word(), &format!("{}{flags}", self.op.word()), 1)
    }
}

/// The values and the blocks of a body, by their labels.
#[derive(Clone)]
pub(crate) struct Values {
    values: OrderedMap<Arc<str>, Entry>,
    blocks: FxHashSet<Arc<str>>,
}

impl Values {
    pub fn new(module: &Module, body: &mut Body) -> Self {
        body.pin_labels(module);
        let placed = body
            .blocks
            .iter()
            .flat_map(|(block, data)| data.params.iter().chain(&data.insts).map(move |&it| (block, it)));
        let entry = |(block, value)| {
            let (label, &irc_ir::Inst { op, flags, loc, ref args, .. }) = (body.label(value)?.clone(), &body[value]);
            let (text, operands) =
                (instruction(module, body, value), args.iter().map(|&arg| operand(module, body, arg)).collect());
            let (place, block) = (module.place_in(body, loc), body.block_label(block).cloned());
            Some((label, Entry { op, flags, has_result: body.ty(value).is_value(), operands, text, place, block }))
        };
        let blocks = body.blocks.keys().filter_map(|block| body.block_label(block).cloned()).collect();
        Self { values: placed.filter_map(entry).collect(), blocks }
    }

    /// A record for each value that is gone, has changed or has moved, unless `told` already has one for it. A value whose
    /// operands were replaced needs none, since those have theirs.
    pub fn changes(self, module: &Module, id: FuncId, body: &mut Body, pass: Pass, told: &[Record]) -> Vec<Record> {
        let told =
            told.iter().filter_map(|record| if let Record::Rewrite(rewrite) = record { Some(rewrite) } else { None });
        let told: FxHashSet<&str> =
            told.filter(|rewrite| !rewrite.steps.is_empty()).map(|rewrite| rewrite.value.as_str()).collect();
        let (now, successors): (_, OrderedMap<_, _>) =
            (Self::new(module, body), body.take_replaced().into_iter().collect());
        // A variable that lives on as a parameter of another block keeps its label, and has no record.
        let lives_on = |label: &str| {
            [&self, &now].iter().all(|side| side.values.get(label).is_some_and(|entry| entry.op == Op::Param))
                && !body.params().iter().any(|&param| body.label(param).is_some_and(|own| **own == *label))
        };
        let is_replaced = |label: &str| told.contains(label) || (successors.contains_key(label) && !lives_on(label));
        let change = |(label, old): (&Arc<str>, &Entry)| {
            let (mut before, mut moved) = (old.text.clone(), None);
            let after = match (successors.get(label), now.values.get(label)) {
                _ if lives_on(label) => return None,
                (_, Some(new)) if old.has_result && !new.has_result => Some(format!("{} with no result", new.text)),
                (Some(&new), _) if body.label(new) != Some(label) => Some(operand(module, body, new)),
                (_, Some(new)) if new.op == old.op => {
                    // Merging or splitting blocks moves nothing.
                    let blocks = old.block.as_ref().zip(new.block.as_ref()).filter(|(from, to)| {
                        from != to && now.blocks.contains(*from) && (self.blocks.contains(*to) || pass.name() == "licm")
                    });
                    moved = blocks.filter(|_| old.op != Op::Param).map(|(from, to)| (from.to_string(), to.to_string()));
                    let mut operands = old.operands.iter().zip(&new.operands);
                    let is_same = old.operands.len() == new.operands.len()
                        && operands.all(|(old, new)| old == new || is_replaced(old));
                    match (is_same, old.flags == new.flags) {
                        (true, true) if moved.is_none() => return None,
                        (true, true) => Some(old.text.clone()),
                        (_, true) => Some(new.text.clone()),
                        (_, false) => {
                            before = old.text_with_flags();
                            Some(new.text_with_flags())
                        }
                    }
                }
                (_, other) => other.map(|other| other.text.clone()),
            };
            let form = |text| Form { text, cost: None };
            Some(Record::Rewrite(Rewrite {
                function: module.names[module.functions[id].name].into(),
                pass,
                value: label.to_string(),
                place: old.place.clone(),
                before: form(before),
                after: after.map(form),
                steps: Vec::new(),
                rivals: Vec::new(),
                moved,
            }))
        };
        self.values.iter().filter(|(label, _)| !told.contains(&***label)).filter_map(change).collect()
    }
}
