//! `try`, `catch` and `finally`.

use super::control::Open;
use super::{FunctionBuilder, Value};
use crate::verify::is_guardable;
use crate::{Block, Exit, Flags, Op, Type};

/// A `ret`, `break` or `continue` that leaves a `try`. It waits for the end of that, when its clean-up is known.
pub(super) struct Departure {
    /// The position of the `try` among the open constructs.
    from: usize,
    /// The empty block in which it waits.
    block: Block,
    exit: Exit,
    /// How many of the open constructs it stays in.
    depth: usize,
}

/// Throws and handlers.
///
/// ```
/// # use irc_ir::{Math, Type, builder::Program};
/// # let mut program = Program::default();
/// let mut f = program.function("divide_or_zero");
/// let (a, b) = (f.param("a", Type::I64), f.param("b", Type::I64));
/// f.returns(Type::I64);
/// f.begin_try();
/// let quotient = f.binary(Math::Sdiv, a, b);
/// f.ret(quotient);
/// f.begin_catch();
/// f.ret(0);
/// f.end_try();
/// f.finish()?;
/// # Ok::<(), irc_ir::Errors>(())
/// ```
impl FunctionBuilder<'_> {
    /// Throws a name.
    pub fn throw(&mut self, name: &str) {
        let name = self.program.module.intern_string(name.as_bytes());
        self.end_with_throw(Exit::throw(name, self.loc));
    }

    /// Throws a name with a payload of at most 64 bytes.
    pub fn throw_with(&mut self, name: &str, payload: impl Into<Value>) {
        let (name, payload) = (self.program.module.intern_string(name.as_bytes()), self.operand(payload.into()));
        self.end_with_throw(Exit { operand: Some(payload), ..Exit::throw(name, self.loc) });
    }

    /// Throws again what [`begin_catch`](Self::begin_catch) gave, with its payload and its place.
    pub fn rethrow(&mut self, caught: Value) {
        let caught = self.operand(caught);
        self.end_with_throw(Exit::rethrow(Some(caught), self.loc));
    }

    /// Begins code whose throws go to the next [`begin_catch`](Self::begin_catch) or [`finally`](Self::finally).
    pub fn begin_try(&mut self) {
        let handler = self.new_block("handler");
        self.open.push(Open::Try { handler, start: self.loc });
    }

    /// What is built from here to [`end_try`](Self::end_try) runs after any throw since [`begin_try`](Self::begin_try). The result
    /// stands for the throw, and is a `ptr` to its name.
    pub fn begin_catch(&mut self) -> Value {
        let Some((caught, after)) = self.end_guarded("begin_catch", &mut |_| {}) else { return Value::NULL };
        self.open.push(Open::Catch { after, start: self.loc });
        caught
    }

    /// Ends the handler of the innermost `try`.
    pub fn end_try(&mut self) {
        match self.open.pop() {
            Some(Open::Catch { after, .. }) => self.go_on(after, after),
            _ => self.refuse("`end_try` has no `begin_catch` to belong to"),
        }
    }

    /// Ends the innermost `try`, and builds `clean_up` on each way out of it: its end, a throw, a `ret`, and leaving or continuing a
    /// loop around it. A jump to a [label](Self::label) is not such a way. To have a handler too, nest another `try` inside.
    pub fn finally(&mut self, mut clean_up: impl FnMut(&mut Self)) {
        if let Some((caught, after)) = self.end_guarded("finally", &mut clean_up) {
            clean_up(self);
            self.rethrow(caught);
            self.current = Some(after);
        }
    }

    /// Whether a throw that was caught has this name.
    pub fn matches(&mut self, caught: Value, name: &str) -> Value {
        let name = self.text(name);
        self.instruction(Op::Matches, Flags::empty(), Type::BOOL, &[caught, name])
    }

    /// Whether a throw that was caught has a payload of this type.
    pub fn has_payload(&mut self, caught: Value, ty: Type) -> Value {
        self.instruction(Op::HasPayload(ty), Flags::empty(), Type::BOOL, &[caught])
    }

    /// The payload of a throw that was caught. It is undefined behaviour if that has none of this type.
    pub fn payload(&mut self, caught: Value, ty: Type) -> Value {
        self.instruction(Op::Payload, Flags::empty(), ty, &[caught])
    }
}

impl FunctionBuilder<'_> {
    /// The position of the innermost `try` among the open constructs, and its handler.
    pub(super) fn innermost_try(&self) -> Option<(usize, Block)> {
        let of_try =
            |(at, open): (usize, &Open)| if let Open::Try { handler, .. } = *open { Some((at, handler)) } else { None };
        self.open.iter().enumerate().rev().find_map(of_try)
    }

    fn end_with_throw(&mut self, mut exit: Exit) {
        exit.edges.extend(self.innermost_try().map(|(_, handler)| handler.into()));
        self.end(exit);
    }

    /// Sends the throws of the instruction that was just appended to the innermost handler.
    pub(super) fn guard(&mut self, value: crate::Value) {
        let (body, Some((_, handler))) = (&self.function.body, self.innermost_try()) else { return };
        if is_guardable(body, value) && !body[value].op.is_pure() {
            let next = self.new_block("");
            self.end(Exit::catch(next, handler.into(), self.loc));
            self.current = Some(next);
        }
    }

    /// Ends the block with an exit that leaves all but `depth` of the open constructs.
    pub(super) fn depart(&mut self, exit: Exit, depth: usize) {
        let Some((from, _)) = self.innermost_try().filter(|&(at, _)| at >= depth) else { return self.end(exit) };
        let block = self.new_block("leave");
        self.end(Exit::jump(block.into(), self.loc));
        self.departures.push(Departure { from, block, exit, depth });
    }

    /// Closes the innermost `try`, and builds `clean_up` on the ways out that do not throw. Building goes on in the handler.
    /// Gives the handler's `caught`, and the block that follows the whole construct.
    fn end_guarded(&mut self, method: &str, clean_up: &mut dyn FnMut(&mut Self)) -> Option<(Value, Block)> {
        let Some(Open::Try { handler, .. }) = self.open.pop() else {
            self.refuse(format!("`{method}` has no `begin_try` to belong to"));
            return None;
        };
        let (position, after) = (self.open.len(), self.new_block("after"));
        let departures: Vec<_> = self.departures.extract_if(.., |it| it.from == position).collect();
        clean_up(self);
        self.end(Exit::jump(after.into(), self.loc));
        for Departure { block, exit, depth, .. } in departures {
            self.current = Some(block);
            clean_up(self);
            self.depart(exit, depth);
        }
        self.current = Some(handler);
        Some((self.instruction(Op::Caught, Flags::empty(), Type::PTR, &[]), after))
    }
}
