//! Blocks, exits, and the moves that give a block its parameters.

use super::super::code::{Instr, Operation, Reg, Test, ZERO};
use super::Compiler;
use crate::machine::Mode;
use irc_ir::{Block, Edge, EntityRef, ExitKind, Math, Op, SideTables, Type, Value};

/// The instructions whose target is a block that may not have been compiled yet.
type Fixups = Vec<(usize, Block)>;

impl Compiler<'_> {
    pub(super) fn here(&self) -> u32 {
        self.code.instrs.len() as u32
    }

    pub(super) fn aim(&mut self, instr: usize, target: u32) {
        self.code.instrs[instr].target_mut().into_iter().for_each(|slot| *slot = target);
    }

    pub(super) fn blocks(&mut self, must_leave: bool) {
        let (mut starts, mut fixups) = (self.body.blocks.table(0), Fixups::new());
        for block in self.body.blocks.keys() {
            starts[block] = self.here();
            self.share_registers(block);
            let fused = self.fused_test(block);
            let last = self.block_insts(block, fused)..self.here();
            self.exit(block, last, fused, must_leave, &mut fixups);
        }
        fixups.into_iter().for_each(|(instr, block)| self.aim(instr, starts[block]));
    }

    /// Coalesces registers: a value that is only passed to a call or a block is computed straight into the parameter's
    /// register.
    fn share_registers(&mut self, block: Block) {
        let (body, data) = (self.body, &self.body[block]);
        let is_scalar_math = |value: Value| body.as_math(value).is_some() && body.ty(value) < Type::PTR;
        let mut since_last_call = 0;
        for (position, &call) in data.insts.iter().enumerate() {
            if matches!(body[call].op, Op::Call(_) | Op::CallIndirect(_) | Op::TryCall | Op::Print | Op::Launch(..)) {
                let recent = &data.insts[since_last_call.max(position.saturating_sub(8))..position];
                let mut to = self.frame + super::FIRST_PARAM;
                for &arg in body[call].args.iter().filter(|_| matches!(body[call].op, Op::Call(_))) {
                    if self.uses[arg] == 1 && is_scalar_math(arg) && recent.contains(&arg) {
                        self.registers[arg] = to;
                    }
                    to += self.width(body.ty(arg));
                }
                since_last_call = position + 1;
            }
        }
        // On a plain jump, a parameter that the rest of the block does not read can take its next value early.
        let is_plain = data.exit.kind == ExitKind::Jump && data.insts.len() <= 64;
        let ([edge], true) = (data.exit.edges.as_slice(), is_plain) else { return };
        for (&arg, &param) in edge.args.iter().zip(&body[edge.target].params) {
            let Some(position) = data.insts.iter().position(|&value| value == arg) else { continue };
            let mut later = data.insts[position + 1..].iter().flat_map(|&value| &body[value].args).chain(&edge.args);
            if self.uses[arg] == 1 && is_scalar_math(arg) && !later.any(|&used| used == param) {
                self.registers[arg] = self.registers[param];
            }
        }
    }

    /// The comparison that can be fused into a block's branch, because nothing else uses its result.
    fn fused_test(&self, block: Block) -> Option<Value> {
        let (body, data) = (self.body, &self.body[block]);
        let condition = data.exit.operand.filter(|_| data.exit.kind == ExitKind::Branch)?;
        let (math, args) = body.as_math(condition)?;
        let plain = self.uses[condition] == 1 && !self.relative.contains(&args[0]);
        (plain
            && Instr::test(math, body.ty(args[0])).is_some()
            && data.insts.iter().rev().take(4).any(|&v| v == condition))
        .then_some(condition)
    }

    /// `last` is the code of the block's last instruction.
    fn exit(
        &mut self,
        block: Block,
        last: std::ops::Range<u32>,
        fused: Option<Value>,
        must_leave: bool,
        fixups: &mut Fixups,
    ) {
        let extra = |&value: &Value| match self.body[value].op.math() {
            // The budget of an evaluation bounds its time, and a library function takes as long as many instructions.
            Some(math) if math.is_in_library() && self.mode != Mode::Run => {
                50 * u64::from(self.body.ty(value).lanes()) - 1
            }
            _ => 0,
        };
        let (exit, insts) = (&self.body[block].exit, &self.body[block].insts);
        let (cost, extra) = (insts.len() as u32 + 1, insts.iter().map(extra).sum());
        self.locate(exit.loc);
        if extra > 0 {
            self.operation(Operation::Surcharge(extra));
        }
        match (&exit.kind, exit.operand) {
            (ExitKind::Jump, _) => self.follow(block, &exit.edges[0], Some(cost), fixups),
            (ExitKind::Branch, Some(condition)) => {
                // The edge that needs moves, or else the one to the next block, is the one that falls through.
                let [first, second] = [&exit.edges[0], &exit.edges[1]];
                let invert =
                    second.args.is_empty() && (!first.args.is_empty() || first.target.index() == block.index() + 1);
                let (taken, fallen) = if invert { (second, first) } else { (first, second) };
                let test = self.test(condition, fused.is_some(), invert, cost);
                if taken.args.is_empty() {
                    fixups.push((test, taken.target));
                    return self.follow(block, fallen, None, fixups);
                }
                self.follow(block, fallen, Some(0), fixups);
                self.aim(test, self.here());
                self.follow(block, taken, None, fixups);
            }
            (ExitKind::Switch(values), Some(operand)) => {
                let (mask, operand, at) =
                    (self.body.ty(operand).mask(), self.operand(operand, 0), self.code.operations.len());
                self.operation(Operation::Unreachable);
                let stub = |edge| (self.here(), self.follow(block, edge, Some(0), fixups)).0;
                let stubs: Vec<u32> = exit.edges.iter().map(stub).collect();
                let mut cases: Box<[_]> =
                    values.iter().map(|&value| value as u64 & mask).zip(stubs[1..].iter().copied()).collect();
                cases.sort_unstable();
                self.code.operations[at] = Operation::Switch { operand, cases, default: stubs[0], cost };
            }
            (ExitKind::Return, result) => {
                let (from, count) =
                    result.map_or((ZERO, 0), |value| (self.operand(value, 0), self.width(self.body.ty(value))));
                if must_leave {
                    self.operation(Operation::Leave { function: self.site.function, result: from });
                }
                self.emit(Instr::Return { from, count, cost });
            }
            (ExitKind::Throw(_), _) | (ExitKind::Rethrow, Some(_)) => {
                let start = self.here();
                self.throw(exit);
                if let Some(handler) = exit.handler() {
                    self.code.handlers.push((start..self.here(), self.here()));
                    self.follow(block, handler, Some(cost), fixups);
                }
            }
            (ExitKind::Catch, _) => {
                self.follow(block, &exit.edges[0], Some(cost), fixups);
                self.code.handlers.push((last, self.here()));
                self.follow(block, &exit.edges[1], Some(cost), fixups);
            }
            _ => self.operation(Operation::Unreachable),
        }
    }

    /// Emits a test whose target is yet to be set, and returns its position.
    fn test(&mut self, condition: Value, fused: bool, invert: bool, cost: u32) -> usize {
        let (math, ty, a, (b, constant)) = match self.body.as_math(condition) {
            Some((math, &[a, b])) if fused => (math, self.body.ty(a), self.operand(a, 0), self.register_or_constant(b)),
            _ => (Math::Ne, Type::I64, self.operand(condition, 0), (ZERO, 0)),
        };
        let form = math.negated().filter(|_| invert).or(Some(math)).and_then(|math| Instr::test(math, ty));
        self.emit(form.unwrap_or(Instr::IfNe64)(Test { a, b, constant, target: 0, cost }));
        self.code.instrs.len() - 1
    }

    /// Takes an edge. With no cost to charge, the jump is left out if the target comes next.
    fn follow(&mut self, from: Block, edge: &Edge, cost: Option<u32>, fixups: &mut Fixups) {
        let params = &self.body[edge.target].params;
        let source =
            |compiler: &Self, value: Value| (!compiler.body[value].op.is_constant()).then(|| compiler.registers[value]);
        let mut moves: Vec<(Reg, Value)> =
            params.iter().map(|&param| self.registers[param]).zip(edge.args.iter().copied()).collect();
        moves.retain(|&(to, value)| source(self, value) != Some(to) && self.width(self.body.ty(value)) > 0);
        // This is a parallel copy, so a source that an earlier move overwrites is saved first.
        let order: rustc_hash::FxHashMap<Reg, usize> =
            moves.iter().enumerate().map(|(at, &(to, _))| (to, at)).collect();
        let (mut aside, mut saved) = (self.scratch, Vec::new());
        for (position, &(_, value)) in moves.iter().enumerate() {
            let overwritten =
                source(self, value).and_then(|register| order.get(&register)).is_some_and(|&at| at < position);
            saved.push(overwritten.then_some(aside));
            aside = if overwritten { self.place(aside, value) } else { aside };
        }
        for ((to, value), saved) in moves.into_iter().zip(saved) {
            match saved {
                Some(aside) => self.copy(to, aside, self.width(self.body.ty(value))),
                None => _ = self.place(to, value),
            }
        }
        if cost.is_some() || edge.target.index() != from.index() + 1 {
            fixups.push((self.code.instrs.len(), edge.target));
            self.emit(Instr::Jump { target: 0, cost: cost.unwrap_or(0) });
        }
    }

    pub(super) fn select_wide(&mut self, to: Reg, [condition, on_true, on_false]: [Reg; 3], count: u32) {
        self.copy(to, on_true, count);
        let test = self.code.instrs.len();
        self.emit(Instr::IfNe64(Test { a: condition, b: ZERO, constant: 0, target: 0, cost: 0 }));
        self.copy(to, on_false, count);
        self.aim(test, self.here());
    }
}
