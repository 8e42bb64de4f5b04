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

/// A `finally` whose clean-up is being built.
pub(super) struct CleanUp {
    handler: Block,
    after: Block,
    /// The ways out that are still to come, apart from the throw, which is last.
    departures: Vec<Departure>,
    /// How the copy that is being built ends.
    ending: Ending,
}

enum Ending {
    FallsThrough,
    Departs(Departure),
    Rethrows(Value),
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
        let Some(CleanUp { handler, after, departures, .. }) = self.end_guarded("begin_catch") else {
            return Value::NULL;
        };
        self.end(Exit::jump(after.into(), self.loc));
        for Departure { block, exit, depth, .. } in departures {
            self.current = Some(block);
            self.depart(exit, depth);
        }
        let caught = self.enter_handler(handler);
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
        self.begin_finally();
        clean_up(self);
        while self.next_way_out() {
            clean_up(self);
        }
    }

    /// [`finally`](Self::finally) without a closure. Build the clean-up after this, and again each time that
    /// [`next_way_out`](Self::next_way_out) gives true.
    pub fn begin_finally(&mut self) {
        let begun = self.end_guarded("finally");
        self.clean_ups.extend(begun);
    }

    /// Ends one copy of the clean-up of [`begin_finally`](Self::begin_finally), and returns whether another is needed.
    pub fn next_way_out(&mut self) -> bool {
        let Some(mut state) = self.clean_ups.pop() else {
            self.refuse("`next_way_out` has no `begin_finally` to belong to");
            return false;
        };
        match state.ending {
            Ending::FallsThrough => self.end(Exit::jump(state.after.into(), self.loc)),
            Ending::Departs(Departure { exit, depth, .. }) => self.depart(exit, depth),
            Ending::Rethrows(caught) => {
                self.rethrow(caught);
                self.current = Some(state.after);
                return false;
            }
        }
        state.ending = match (!state.departures.is_empty()).then(|| state.departures.remove(0)) {
            Some(departure) => {
                self.current = Some(departure.block);
                Ending::Departs(departure)
            }
            None => Ending::Rethrows(self.enter_handler(state.handler)),
        };
        self.clean_ups.push(state);
        true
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

    /// Closes the innermost `try`, and takes the ways out of it.
    fn end_guarded(&mut self, method: &str) -> Option<CleanUp> {
        let Some(Open::Try { handler, .. }) = self.open.pop() else {
            self.refuse(format!("`{method}` has no `begin_try` to belong to"));
            return None;
        };
        let (position, after) = (self.open.len(), self.new_block("after"));
        let departures = self.departures.extract_if(.., |it| it.from == position).collect();
        Some(CleanUp { handler, after, departures, ending: Ending::FallsThrough })
    }

    /// Goes on building in a handler, and gives its `caught`.
    fn enter_handler(&mut self, handler: Block) -> Value {
        self.current = Some(handler);
        self.instruction(Op::Caught, Flags::empty(), Type::PTR, &[])
    }
}
