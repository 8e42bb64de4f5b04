//! Variables, and their way into SSA form.
//!
//! A read of a variable that its block has not set becomes a parameter of the block. Once all edges are known, each
//! gives an argument for it, which may in turn need a parameter. Those that only ever get one value are then dropped.

use super::function::Operand;
use super::{FunctionBuilder, Stamp, Value};
use crate::{Arena, Block, Cfg, Loc, Name, Type, handle};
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
    /// The parameters in the order in which they were added, each with the read that needs it.
    wanted: Vec<(Block, VariableId, Loc)>,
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
        if block == Block::ENTRY {
            let name = &self.variables.declared[id].0;
            self.refuse_at(read, format!("the variable `{name}` may be read before it is assigned"));
        }
        let name = self.variable_name(id);
        let param = self.function.body.add_param(block, self.variables.declared[id].1, name);
        self.body()[param].loc = read;
        self.variables.wanted.push((block, id, read));
        self.variables.latest.insert((block, id), param);
        param
    }

    pub(super) fn connect_variables(&mut self) {
        let (cfg, mut next) = (Cfg::new(&self.function.body), 0);
        while let Some(&(block, id, read)) = self.variables.wanted.get(next) {
            for &edge in cfg.incoming(block) {
                let value = self.latest(edge.from, id, read);
                self.body().edge_mut(edge).args.push(value);
            }
            next += 1;
        }
        let body = self.body();
        // The edges of blocks that are never reached have no arguments.
        for block in body.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
            body[block].exit = Default::default();
        }
        while !body.replace_trivial_params(&cfg) {}
    }
}
