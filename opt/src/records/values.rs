//! Values as expressions, and what a pass has made of each, found by comparing the body before with the body after.

use super::record::{Form, Record, Rewrite};
use crate::pass::Pass;
use irc_ir::{Address, Body, Constant, FuncId, Module, Op, OrderedMap, Place, Type, Value, format_constant};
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

/// The values of a body, by their labels.
pub(crate) struct Values(OrderedMap<Arc<str>, (Op, String, Option<Place>)>);

impl Values {
    pub fn new(module: &Module, body: &mut Body) -> Self {
        body.pin_labels(module);
        let placed = body.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts)).copied();
        let entry = |value: Value| {
            let (inst, text) = (&body[value], instruction(module, body, value));
            Some((body.label(value)?.clone(), (inst.op, text, module.place_in(body, inst.loc))))
        };
        Self(placed.filter_map(entry).collect())
    }

    /// A record for each value that is gone or is now another operation, unless `told` already has one for it.
    pub fn changes(mut self, module: &Module, id: FuncId, body: &mut Body, pass: Pass, told: &[Record]) -> Vec<Record> {
        let told =
            told.iter().filter_map(|record| if let Record::Rewrite(rewrite) = record { Some(rewrite) } else { None });
        let changed: rustc_hash::FxHashSet<&str> =
            told.filter(|rewrite| !rewrite.steps.is_empty()).map(|rewrite| rewrite.value.as_str()).collect();
        self.0.retain(|label, _| !changed.contains(&**label));
        let (now, successors): (_, OrderedMap<_, _>) =
            (Self::new(module, body), body.take_replaced().into_iter().collect());
        let change = |(label, (op, text, place)): (Arc<str>, (Op, String, Option<Place>))| {
            let after = match (successors.get(&label), now.0.get(&label)) {
                // The variable lives on in another block.
                (_, Some((Op::Param, ..))) if op == Op::Param => return None,
                (Some(&new), _) if body.label(new) != Some(&label) => Some(operand(module, body, new)),
                (None, Some(same)) if same.0 == op => return None,
                (_, other) => other.map(|other| other.1.clone()),
            };
            let form = |text| Form { text, cost: None };
            Some(Record::Rewrite(Rewrite {
                function: module.names[module.functions[id].name].into(),
                pass,
                value: label.to_string(),
                place,
                before: form(text),
                after: after.map(form),
                steps: Vec::new(),
                rivals: Vec::new(),
            }))
        };
        self.0.into_iter().filter_map(change).collect()
    }
}
