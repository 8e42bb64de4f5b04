//! Exits, edges and dominance.

use super::Verifier;
use crate::code::Code;
use crate::{Arena, Block, Cfg, Dominators, Edge, Exit, ExitKind, Loc, Op, SideTables, Type, Value};

impl Verifier<'_> {
    pub(super) fn flow(&mut self) {
        let (body, function) = (self.body, self.function);
        if body.blocks.is_empty() {
            return self.error(function.loc, "a function needs a block; without a body it must be `extern`".into());
        }
        if !body.params().iter().map(|&param| body.ty(param)).eq(function.signature.param_types()) {
            self.error(function.loc, "the first block takes no parameters of its own".into());
        }
        for block in body.blocks.values() {
            let edges = || block.exit.edges.iter().try_for_each(|edge| self.edge(edge));
            if let Err(message) = self.exit(&block.exit).and_then(|()| edges()) {
                self.error(block.exit.loc, message);
            }
        }
        self.dominance();
    }

    fn exit(&self, exit: &Exit) -> Result<(), String> {
        let (module, result) = (self.module, self.function.result());
        if let Some(value) = exit.uses().find(|&value| !self.has_result(value)) {
            return Err(format!("{} is not a value", self.value_text(value)));
        }
        match (&exit.kind, exit.operand, exit.edges.len()) {
            (ExitKind::Return, _, 0) if result == Type::NEVER => {
                Err("a function of result `never` cannot `ret`".into())
            }
            (ExitKind::Return, None, 0) if result.is_value() => {
                Err(format!("`ret` needs a value of type {}", module.type_text(result)))
            }
            (ExitKind::Return, Some(value), 0) if result == Type::VOID => {
                Err(format!("this function returns nothing, but `ret` gives {}", module.type_text(self.body.ty(value))))
            }
            (ExitKind::Return, Some(value), 0) => self.mismatch(value, result, || "the result".into()),
            (ExitKind::Branch, Some(value), 2) => self.mismatch(value, Type::BOOL, || "the condition".into()),
            (ExitKind::Switch(cases), Some(value), edges) if edges == cases.len() + 1 => {
                let ty = self.body.ty(value);
                if !ty.is_int() && !module.types.is_generic(ty) {
                    return Err(format!("`switch` needs an integer, not {}", module.type_text(ty)));
                }
                let mut sorted = cases.to_vec();
                sorted.sort_unstable();
                let repeated = sorted.windows(2).find(|pair| pair[0] == pair[1]);
                repeated.map_or(Ok(()), |pair| Err(format!("the case {} appears twice in this `switch`", pair[0])))
            }
            (ExitKind::Rethrow, Some(caught), 0 | 1) => self.caught(caught),
            (ExitKind::Jump, None, 1)
            | (ExitKind::Catch, None, 2)
            | (ExitKind::Return | ExitKind::Rethrow | ExitKind::Unreachable, None, 0) => Ok(()),
            (ExitKind::Throw(name), payload, 0 | 1) if crate::EntityRef::index(*name) < module.strings.len() => payload
                .map(|value| self.body.ty(value))
                .filter(|&ty| ty != Type::UNKNOWN)
                .map_or(Ok(()), |ty| self.payload(ty)),
            _ => Err("this exit has the wrong operands or edges for its kind".into()),
        }
    }

    fn edge(&self, edge: &Edge) -> Result<(), String> {
        let target = &self.body[edge.target];
        let name = &self.module.names[target.name];
        if edge.target == Block::ENTRY {
            return Err(format!("`{name}` is the first block, which cannot be a branch's target"));
        }
        if edge.args.len() != target.params.len() {
            let (wanted, found) = (target.params.len(), edge.args.len());
            return Err(format!("block `{name}` takes {wanted} arguments, but is given {found}"));
        }
        edge.args.iter().zip(&target.params).try_for_each(|(&arg, &param)| {
            self.mismatch(arg, self.body.ty(param), || format!("{} of block `{name}`", self.value_text(param)))
        })
    }

    fn dominance(&mut self) {
        let body = self.body;
        let mut defined: Arena<Value, Option<(Block, u32)>> = body.values.table(None);
        for (block, data) in body.blocks.iter() {
            for (position, &value) in (0..).zip(data.params.iter().chain(&data.insts)) {
                let misplaced = position < data.params.len() as u32 && body[value].op != Op::Param;
                if defined[value].replace((block, 1 + position)).is_some() || misplaced {
                    self.error(body[value].loc, format!("{} is defined twice", self.value_text(value)));
                }
            }
        }
        let cfg = Cfg::new(body);
        self.handlers(&cfg);
        let dominators = Dominators::new(body, &cfg);
        for data in cfg.order.iter().map(|&block| &body[block]).filter(|data| data.exit.kind == ExitKind::Catch) {
            match (data.insts.last(), data.exit.successors().next()) {
                (Some(&last), Some(next)) => defined[last] = (cfg.incoming(next).len() == 1).then_some((next, 0)),
                _ => self.error(data.exit.loc, "`catch` must follow an instruction".into()),
            }
        }
        for &block in &cfg.order {
            let data = &body[block];
            let mut check = |value: Value, position: u32, loc: Loc| {
                let available = match defined[value] {
                    Some((home, at)) if home == block => at < position,
                    Some((home, _)) => dominators.dominates(home, block),
                    None => body[value].op.is_constant() || body.ty(value) == Type::UNKNOWN,
                };
                if !available {
                    let name = self.value_text(value);
                    let error = self.diagnostic(
                        Code::UseBeforeDefinition,
                        loc,
                        format!("{name} is not defined on every path to this use"),
                    );
                    let definition = self.module.place_in(body, body[value].loc);
                    self.errors
                        .push(error.note_at(definition, format!("the definition of {name} must dominate its uses")));
                }
            };
            for (position, &inst) in (1 + data.params.len() as u32..).zip(&data.insts) {
                body[inst].args.iter().for_each(|&arg| check(arg, position, body[inst].loc));
            }
            data.exit.for_each_use(|arg| check(arg, u32::MAX, data.exit.loc));
        }
    }
}
