//! `if`s, loops and jumps.

use super::function::Operand;
use super::{FunctionBuilder, Stamp, Value};
use crate::code::Code;
use crate::{Block, Cfg, Exit, Flags, Inst, Loc, Math, Op, Type};

/// A block that jumps can go to, for control flow that `if`s and loops do not cover.
#[derive(Clone, Copy, Debug)]
pub struct Label(Stamp, Block);

#[derive(Clone, Copy)]
pub(super) enum Open {
    /// The block for a false condition follows the `if`, unless an `else` takes it.
    Then {
        otherwise: Block,
        start: Loc,
    },
    Else {
        after: Block,
        start: Loc,
    },
    Loop {
        head: Block,
        after: Block,
        start: Loc,
    },
    Try {
        handler: Block,
        start: Loc,
    },
    Catch {
        after: Block,
        start: Loc,
    },
}

/// Control flow. What follows a `return`, a `throw` or a jump is never run, and is dropped.
impl FunctionBuilder<'_> {
    /// What is built from here to [`begin_else`](Self::begin_else) or [`end_if`](Self::end_if) runs only if the
    /// condition holds.
    pub fn begin_if(&mut self, condition: impl Into<Value>) {
        let (then, otherwise) = (self.new_block("then"), self.new_block("else"));
        self.choose(condition.into(), then, otherwise);
        self.open.push(Open::Then { otherwise, start: self.loc });
        self.current = Some(then);
    }

    /// What is built from here to [`end_if`](Self::end_if) runs only if the condition does not hold.
    pub fn begin_else(&mut self) {
        let Some(Open::Then { otherwise, start }) = self.open.pop() else {
            return self.refuse("`begin_else` has no `begin_if` to belong to");
        };
        let after = self.new_block("after");
        self.go_on(after, otherwise);
        self.open.push(Open::Else { after, start });
    }

    /// Ends the innermost `if`.
    pub fn end_if(&mut self) {
        match self.open.pop() {
            Some(Open::Then { otherwise: after, .. } | Open::Else { after, .. }) => self.go_on(after, after),
            _ => self.refuse("`end_if` has no `begin_if` to belong to"),
        }
    }

    /// What is built from here to [`end_loop`](Self::end_loop) repeats until something leaves it.
    pub fn begin_loop(&mut self) {
        let (head, after) = (self.new_block("loop"), self.new_block("done"));
        self.go_on(head, head);
        self.open.push(Open::Loop { head, after, start: self.loc });
    }

    /// Begins a loop that runs what `condition` builds before each iteration, and ends unless that gives true.
    pub fn begin_while(&mut self, condition: impl FnOnce(&mut Self) -> Value) {
        self.begin_loop();
        let condition = condition(self);
        self.break_unless(condition);
    }

    /// Begins a loop over the integers from `start` up to but not including `end`, or down to it if `step` is negative, and gives
    /// the counter. The comparison is signed, and the counter never wraps around. [`end_loop`](Self::end_loop) ends it.
    pub fn begin_for(&mut self, start: impl Into<Value>, end: impl Into<Value>, step: i64) -> Value {
        let (start, end) = (start.into(), end.into());
        let ty = self.type_of(if matches!(start.0, Operand::Literal(_)) { end } else { start });
        let (variable, end) = (self.variable("counter", ty), self.constant(ty, end));
        if step == 0 {
            self.refuse("the step of a loop cannot be zero");
        }
        self.assign(variable, start);
        self.begin_loop();
        let counter = self.read(variable);
        let (low, high) = if step > 0 { (counter, end) } else { (end, counter) };
        let goes_on = self.binary(Math::Slt, low, high);
        self.break_unless(goes_on);
        let next = if step.unsigned_abs() == 1 {
            self.append(Op::Math(Math::Add), Flags::NSW, ty, &[counter, step.into()])
        } else {
            let (left, moved) = (self.binary(Math::Sub, high, low), self.binary(Math::Add, counter, step));
            let has_room = self.binary(Math::Ugt, left, step.wrapping_abs());
            self.math(Math::Select, &[has_room, moved, end])
        };
        self.assign(variable, next);
        counter
    }

    /// Leaves the innermost loop unless the condition holds.
    pub fn break_unless(&mut self, condition: impl Into<Value>) {
        let Some((_, after, depth)) = self.innermost_loop() else { return };
        let body = self.new_block("body");
        let leaves_try = self.innermost_try().is_some_and(|(at, _)| at >= depth);
        let out = if leaves_try { self.new_block("break") } else { after };
        self.choose(condition.into(), body, out);
        if leaves_try {
            self.current = Some(out);
            self.break_loop();
        }
        self.current = Some(body);
    }

    /// Leaves the innermost loop.
    pub fn break_loop(&mut self) {
        self.innermost_loop()
            .into_iter()
            .for_each(|(_, after, depth)| self.depart(Exit::jump(after.into(), self.loc), depth));
    }

    /// Starts the next iteration of the innermost loop.
    pub fn continue_loop(&mut self) {
        self.innermost_loop()
            .into_iter()
            .for_each(|(head, _, depth)| self.depart(Exit::jump(head.into(), self.loc), depth));
    }

    /// Ends the innermost loop.
    pub fn end_loop(&mut self) {
        match self.open.pop() {
            Some(Open::Loop { head, after, .. }) => self.go_on(head, after),
            _ => self.refuse("`end_loop` has no loop to belong to"),
        }
    }

    /// Returns a value.
    pub fn ret(&mut self, value: impl Into<Value>) {
        let value = self.operand(value.into());
        self.depart(Exit::ret(Some(value), self.loc), 0);
    }

    /// Returns from a method that has no result.
    pub fn ret_nothing(&mut self) {
        self.depart(Exit::ret(None, self.loc), 0);
    }

    /// Marks this point as unreachable. Reaching it is undefined.
    pub fn unreachable(&mut self) {
        self.end(Exit::unreachable(self.loc));
    }

    /// Makes an empty block. It takes no parameters, since variables carry values into it.
    pub fn label(&mut self, name: &str) -> Label {
        Label(self.stamp, self.new_block(name))
    }

    /// Continues building at the end of a block. Nothing falls through: each block must be ended by a jump or a return.
    pub fn switch_to(&mut self, label: Label) {
        let block = self.target(label);
        if self.is_ended[block] {
            self.refuse("the block has been ended already");
        }
        self.current = Some(block);
    }

    /// Goes to a block.
    pub fn jump(&mut self, label: Label) {
        let block = self.target(label);
        self.end(Exit::jump(block.into(), self.loc));
    }

    /// Goes to one of two blocks.
    pub fn branch(&mut self, condition: impl Into<Value>, on_true: Label, on_false: Label) {
        let (on_true, on_false) = (self.target(on_true), self.target(on_false));
        self.choose(condition.into(), on_true, on_false);
    }

    /// Goes to the block of the case that equals an integer, or else to `default`.
    pub fn switch(&mut self, value: impl Into<Value>, cases: &[(i64, Label)], default: Label) {
        let (value, default) = (self.operand(value.into()), self.target(default));
        let cases: Vec<_> = cases.iter().map(|&(case, label)| (case.into(), self.target(label).into())).collect();
        self.end(Exit::switch(value, default.into(), cases, self.loc));
    }
}

impl FunctionBuilder<'_> {
    pub(super) fn new_block(&mut self, name: &str) -> Block {
        let name = self.program.value_name(name);
        self.is_ended.push(false);
        self.body().add_block(name)
    }

    /// The block that takes the next instruction. After an exit it is a new one, which nothing leads to.
    pub(super) fn block(&mut self) -> Block {
        let block = self.current.unwrap_or_else(|| self.new_block(""));
        *self.current.insert(block)
    }

    fn target(&mut self, Label(stamp, block): Label) -> Block {
        if stamp == self.stamp {
            return block;
        }
        self.refuse("a label belongs to another function");
        self.new_block("")
    }

    pub(super) fn end(&mut self, exit: Exit) {
        if let Some(block) = self.current.take() {
            (self.function.body[block].exit, self.is_ended[block]) = (exit, true);
        }
    }

    pub(super) fn go_on(&mut self, to: Block, next: Block) {
        self.end(Exit::jump(to.into(), self.loc));
        self.current = Some(next);
    }

    /// Branches on a condition. A literal gives a plain jump, so that what follows `while true` is unreachable.
    fn choose(&mut self, condition: Value, on_true: Block, on_false: Block) {
        let exit = match condition.0 {
            Operand::Bool(truth) => Exit::jump(if truth { on_true } else { on_false }.into(), self.loc),
            _ => Exit::branch(self.operand(condition), on_true.into(), on_false.into(), self.loc),
        };
        self.end(exit);
    }

    /// Its head, the block after it, and its position among the open constructs.
    fn innermost_loop(&mut self) -> Option<(Block, Block, usize)> {
        let of_loop = |(at, open): (usize, &Open)| match *open {
            Open::Loop { head, after, .. } => Some((head, after, at)),
            _ => None,
        };
        self.ensure(
            self.open.iter().enumerate().rev().find_map(of_loop).ok_or("there is no loop here to leave or to continue"),
        )
    }

    /// Refuses whatever has been left open.
    pub(super) fn close(&mut self) {
        match self.open.last() {
            Some(&Open::Loop { start, .. }) => {
                self.refuse_at(Code::BuilderMisuse, start, "this loop has no `end_loop`")
            }
            Some(&(Open::Then { start, .. } | Open::Else { start, .. })) => {
                self.refuse_at(Code::BuilderMisuse, start, "this `if` has no `end_if`")
            }
            Some(&(Open::Try { start, .. } | Open::Catch { start, .. })) => {
                self.refuse_at(Code::BuilderMisuse, start, "this `try` has no `end_try` or `finally`")
            }
            None if !self.clean_ups.is_empty() => {
                self.refuse("a `begin_finally` has ways out that `next_way_out` has not ended")
            }
            None if self.function.result() == Type::VOID => self.ret_nothing(),
            None => {}
        }
        let (module, body) = (&self.program.module, &self.function.body);
        let Some(block) = Cfg::reverse_postorder(body).into_iter().find(|&block| !self.is_ended[block]) else { return };
        if Some(block) == self.current {
            let (name, result) = (module.names.item(self.function.name), module.type_text(self.function.result()));
            return self.refuse(format!("{name} returns {result}, but its end can be reached with no `ret`"));
        }
        let loc = body[block].insts.last().map_or(self.function.loc, |&last| body[last].loc);
        self.refuse_at(
            Code::BuilderMisuse,
            loc,
            format!("the block `{}` is reached, but was never ended", &module.names[body[block].name]),
        );
    }

    pub(super) fn drop_unreachable_blocks(&mut self) {
        let body = self.body();
        let dropped = body.keep_blocks(&Cfg::reverse_postorder(body));
        // The values of dropped blocks stay in the body and must not be resolved. The verifier still reports any use of
        // one.
        for &value in dropped.iter().flat_map(|block| &block.insts) {
            let Inst { ty, loc, .. } = body[value];
            body[value] = Inst::new(Op::Copy, if ty == Type::UNKNOWN { Type::VOID } else { ty }, &[], loc);
        }
    }
}
