//! Variables that a front end may assign many times.
//!
//! A read of a variable that its block has not yet assigned gives a placeholder. When the function is finished and all edges
//! are known, [SSA construction](crate::ssa) replaces each placeholder by the value that reaches it.

use super::function::Operand;
use super::{FunctionBuilder, Stamp, Value};
use crate::code::Code;
use crate::ssa::{self, Definitions, Liveness, Usage};
use crate::{
    Arena, Block, Body, Cfg, Dominators, Inst, Loc, Name, Op, OrderedSet, Replacements, SideTables, Type, handle,
};
use rustc_hash::FxHashMap;

handle!(VariableId);

/// A variable of one function. It can be assigned any number of times, and has no address.
#[derive(Clone, Copy, Debug)]
pub struct Variable(Stamp, VariableId);

#[derive(Default)]
pub(super) struct Variables {
    declared: Arena<VariableId, (Box<str>, Type)>,
    /// What a variable holds at the end of what has been built of a block.
    latest: FxHashMap<(Block, VariableId), crate::Value>,
    /// Which blocks assign which variables.
    assigned: OrderedSet<(Block, VariableId)>,
    /// The values that stand for what a variable holds on entry to a block.
    placeholders: Vec<(Block, VariableId, crate::Value)>,
}

/// Variables.
impl FunctionBuilder<'_> {
    /// Declares a variable. It is an error to read it unless every path to the read assigns it.
    pub fn variable(&mut self, name: &str, ty: Type) -> Variable {
        let ty = self.known(ty);
        if !self.program.module.types.satisfies(ty, None) {
            self.refuse(format!("the variable `{name}` cannot be of type {}", self.program.module.type_text(ty)));
        }
        Variable(self.stamp, self.variables.declared.push((name.into(), ty)))
    }

    /// Gives a variable a value of its type.
    pub fn assign(&mut self, variable: Variable, value: impl Into<Value>) {
        let (Some(id), value) = (self.own(variable), value.into()) else { return };
        let (module, (name, ty), found) = (&self.program.module, &self.variables.declared[id], self.type_of(value));
        let may_agree = matches!(value.0, Operand::Literal(_))
            || found == Type::UNKNOWN
            || [*ty, found].iter().any(|&ty| module.types.is_generic(ty));
        if found != *ty && !may_agree {
            let (ty, found) = (module.type_text(*ty), module.type_text(found));
            return self.refuse(format!("the variable `{name}` is {ty}, but is assigned {found}"));
        }
        let value = self.constant(*ty, value);
        let (value, block) = (self.operand(value), self.block());
        if self.function.body.name(value) == Name::NONE && !self.function.body[value].op.is_constant() {
            let name = self.variable_name(id);
            self.body().set_name(value, name);
        }
        self.variables.latest.insert((block, id), value);
        self.variables.assigned.insert((block, id));
    }

    /// The value that a variable has here.
    pub fn read(&mut self, variable: Variable) -> Value {
        let (Some(id), block) = (self.own(variable), self.block()) else { return Value::NULL };
        let value = self.latest(block, id, self.loc);
        self.local(value)
    }

    fn own(&mut self, Variable(stamp, id): Variable) -> Option<VariableId> {
        self.ensure((stamp == self.stamp).then_some(id).ok_or("a variable belongs to another function"))
    }

    fn variable_name(&mut self, id: VariableId) -> Name {
        self.program.value_name(&self.variables.declared[id].0)
    }

    fn latest(&mut self, block: Block, id: VariableId, read: Loc) -> crate::Value {
        if let Some(&value) = self.variables.latest.get(&(block, id)) {
            return value;
        }
        let (name, ty) = (self.variable_name(id), self.variables.declared[id].1);
        let placeholder = self.body().add(Inst::new(Op::Param, ty, &[], read), name);
        if block == Block::ENTRY {
            self.refuse_unassigned(id, read);
        }
        self.variables.placeholders.push((block, id, placeholder));
        self.variables.latest.insert((block, id), placeholder);
        placeholder
    }

    fn refuse_unassigned(&mut self, id: VariableId, read: Loc) {
        let name = &self.variables.declared[id].0;
        self.refuse_at(
            Code::UseBeforeDefinition,
            read,
            format!("the variable `{name}` may be read before it is assigned"),
        );
    }

    /// Replaces all placeholders.
    pub(super) fn construct_ssa(&mut self) {
        let (body, variables) = (&mut self.function.body, &self.variables);
        let cfg = Cfg::new(body);
        // The edges of unreachable blocks would lack the new arguments.
        for block in body.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
            body[block].exit = Default::default();
        }
        let dominators = Dominators::new(body, &cfg);
        let (usages, mut renamer) = Renamer::new(body, &cfg, variables);
        let placement = ssa::place_parameters(body, &cfg, &dominators, &usages, Liveness::Exact);
        ssa::rename(body, &dominators, &usages, &placement.expect("exact liveness never gives up"), &mut renamer);
        if let Some(id) = renamer.unassigned {
            let read = renamer.first_unassigned_read(body, id);
            return self.refuse_unassigned(id, read);
        }
        body.apply(renamer.replacements);
        while !body.replace_trivial_params(&cfg) {}
    }
}

/// Some variables, each with a value.
type Bindings = Vec<(VariableId, crate::Value)>;

struct Renamer {
    /// The placeholders of each block.
    reads: Arena<Block, Bindings>,
    /// What each block leaves in the variables that it assigns.
    writes: Arena<Block, Bindings>,
    /// One placeholder of each variable that has any. A parameter takes its type, name and position.
    first_reads: Arena<VariableId, Option<crate::Value>>,
    replacements: Replacements,
    /// A variable that some path reads before it assigns it.
    unassigned: Option<VariableId>,
}

impl Renamer {
    fn new(body: &Body, cfg: &Cfg, variables: &Variables) -> (Arena<VariableId, Usage>, Self) {
        let (mut reads, mut writes) = (body.blocks.table(Bindings::new()), body.blocks.table(Bindings::new()));
        let (mut usages, mut first_reads) =
            (variables.declared.table(Usage::default()), variables.declared.table(None));
        for &(block, id, placeholder) in variables.placeholders.iter().filter(|read| cfg.is_reachable(read.0)) {
            reads[block].push((id, placeholder));
            usages[id].readers.push(block);
            first_reads[id].get_or_insert(placeholder);
        }
        for &(block, id) in variables.assigned.iter().filter(|write| cfg.is_reachable(write.0)) {
            writes[block].push((id, variables.latest[&(block, id)]));
            usages[id].writers.push(block);
        }
        (usages, Self { reads, writes, first_reads, replacements: Replacements::default(), unassigned: None })
    }

    fn placeholder(&self, block: Block, id: VariableId) -> Option<crate::Value> {
        self.reads[block].iter().find(|read| read.0 == id).map(|read| read.1)
    }

    /// The position of the nearest read that a path from the entry reaches without assigning the variable.
    fn first_unassigned_read(&self, body: &Body, id: VariableId) -> Loc {
        let (mut reached, mut next) = (OrderedSet::from_iter([Block::ENTRY]), 0);
        while let Some(&block) = reached.get_index(next) {
            if let Some(placeholder) = self.placeholder(block, id) {
                return body[placeholder].loc;
            }
            if self.writes[block].iter().all(|write| write.0 != id) {
                reached.extend(body[block].exit.successors());
            }
            next += 1;
        }
        Loc::NONE
    }
}

impl ssa::Variables<VariableId> for Renamer {
    fn add_parameter(&mut self, body: &mut Body, block: Block, id: VariableId) -> crate::Value {
        let read = self.first_reads[id].expect("only a variable that is read gets parameters");
        let parameter = body.add_param(block, body.ty(read), body.name(read));
        body[parameter].loc = body[read].loc;
        parameter
    }

    fn rewrite_block(&mut self, body: &mut Body, block: Block, definitions: &mut Definitions<VariableId>) {
        for (id, placeholder) in self.reads[block].clone() {
            let value = definitions.get(id).unwrap_or_else(|| self.undefined(body, id));
            self.replacements.insert(placeholder, value);
        }
        self.writes[block].iter().for_each(|&(id, value)| definitions.set(id, value));
    }

    fn undefined(&mut self, _: &mut Body, id: VariableId) -> crate::Value {
        self.unassigned.get_or_insert(id);
        self.first_reads[id].expect("only a variable that is read needs a value")
    }
}
