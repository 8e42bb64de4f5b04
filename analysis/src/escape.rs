//! Escape analysis: which of a function's stack slots and objects no other code can reach.

use crate::Summaries;
use irc_ir::{Arena, Behaviour, Body, Cfg, Op, SideTables, Use, Value, any_operand};

/// For each stack slot and object of a body, whether other code may obtain its address.
pub struct Escapes {
    /// For each address computed straight from an `alloca` or a `new`, that instruction.
    roots: Arena<Value, Option<Value>>,
    escaped: Arena<Value, bool>,
}

impl Escapes {
    /// A slot escapes unless its address is only accessed, compared, or passed to a callee that does not capture it.
    pub fn new(body: &Body, order: &[irc_ir::Block], summaries: &Summaries) -> Self {
        Self::find(body, order, summaries, true)
    }

    /// A kernel cannot capture an object, since it gets a copy. But the launch writes the original, as if it had
    /// escaped.
    fn find(body: &Body, order: &[irc_ir::Block], summaries: &Summaries, launches_keep: bool) -> Self {
        let allocates = |inst: &irc_ir::Inst| inst.op.row().behaviour == Behaviour::Allocates;
        if !body.values.values().any(allocates) {
            return Self { roots: Arena::default(), escaped: Arena::default() };
        }
        let mut found = Self { roots: body.values.table(None), escaped: body.values.table(false) };
        for &block in order {
            for &value in &body[block].insts {
                let inst = &body[value];
                let row = inst.op.row();
                if row.behaviour != Behaviour::Allocates && !any_operand(&inst.args, |arg| found.roots[arg].is_some()) {
                    continue;
                }
                found.roots[value] = match row.operands.first() {
                    _ if row.behaviour == Behaviour::Allocates => Some(value),
                    Some(Use::Base) => found.roots[inst.args[0]],
                    _ => None,
                };
                for (position, &arg) in inst.args.iter().enumerate() {
                    let Some(root) = found.roots[arg] else { continue };
                    let kept = match inst.op {
                        Op::Call(callee) => {
                            (summaries[callee].captures | summaries[callee].returns).has_argument(position)
                        }
                        Op::Launch(..) => launches_keep || body[arg].op != Op::New,
                        _ => row.use_of(position).escapes(),
                    };
                    found.escaped[root] |= kept;
                }
            }
            body[block]
                .exit
                .for_each_use(|value| found.roots[value].into_iter().for_each(|root| found.escaped[root] = true));
        }
        found
    }

    /// The slot or object that an address lies in, if nothing but this function can reach that.
    pub fn private_root(&self, address: Value) -> Option<Value> {
        self.roots.get(address).copied().flatten().filter(|&root| !self.escaped[root])
    }
}

/// The objects that can live on the stack: they outlive neither the call nor the next execution of the `new` that made
/// them.
pub fn local_objects(body: &Body, summaries: &Summaries) -> Vec<Value> {
    let mut objects: Vec<Value> = body.insts().filter(|&value| body[value].op == Op::New).collect();
    if !objects.is_empty() {
        let escapes = Escapes::find(body, &Cfg::reverse_postorder(body), summaries, false);
        objects.retain(|&object| escapes.private_root(object).is_some());
    }
    objects
}
