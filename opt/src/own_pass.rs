//! The passes that an embedder adds, and the view of a function that they get.

use crate::pass::Pass;
use irc_ir::{Arena, Block, Body, Cfg, Flags, FuncId, Inst, Module, Name, Op, Place, Replacements, Type, Value};
use std::sync::Arc;

/// Where in the pipeline an [`OwnPass`] runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Point {
    /// First. Calls are resolved and stack slots are promoted, but nothing has been folded or inlined.
    Start,
    /// After inlining, evaluation and the passes between host and device, and before those on loops.
    Simplified,
    /// After all of irc's own passes over functions.
    End,
}

/// A pass of the embedder's own, for [`OptOptions::own_passes`](crate::OptOptions::own_passes).
///
/// It runs on each function, perhaps on several at once. Like any pass, it must keep what the function does. Its result is
/// always verified, and it is timed, recorded and bisected under its name.
#[derive(Clone)]
pub struct OwnPass {
    pub(crate) id: Pass,
    pub(crate) point: Point,
    pub(crate) version: u64,
    pub(crate) run: Arc<dyn Fn(&mut FunctionEditor) + Send + Sync>,
}

impl OwnPass {
    /// Results are cached by the name and the version, so give a new version whenever the pass does something else.
    pub fn new(
        name: &'static str,
        version: u64,
        point: Point,
        run: impl Fn(&mut FunctionEditor) + Send + Sync + 'static,
    ) -> Self {
        Self { id: Pass(name), point, version, run: Arc::new(run) }
    }

    /// The name by which records and [`OptOptions::passes`](crate::OptOptions::passes) know it.
    pub fn id(&self) -> Pass {
        self.id
    }
}

/// An instruction, a parameter or a constant of the function that a [`FunctionEditor`] edits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Node(Value);

/// Reads and edits the instructions of one function. Its control flow stays as it is.
pub struct FunctionEditor<'f> {
    module: &'f Module,
    id: FuncId,
    body: &'f mut Body,
    homes: Arena<Value, Block>,
    replacements: Replacements,
    has_changed: bool,
}

impl<'f> FunctionEditor<'f> {
    /// Returns whether the pass changed anything.
    pub(crate) fn run(pass: &OwnPass, module: &'f Module, id: FuncId, body: &'f mut Body) -> bool {
        let mut editor =
            Self { module, id, homes: body.homes(), body, replacements: Replacements::default(), has_changed: false };
        (pass.run)(&mut editor);
        editor.body.apply(editor.replacements);
        editor.has_changed
    }

    /// The name of the method that the function is an instance of, without its `@`.
    pub fn name(&self) -> &str {
        &self.module.names[self.module.functions[self.id].instance.method]
    }

    /// The instructions as they are now, each after those that it uses.
    pub fn instructions(&self) -> Vec<Node> {
        Cfg::reverse_postorder(self.body)
            .into_iter()
            .flat_map(|block| &self.body[block].insts)
            .copied()
            .map(Node)
            .collect()
    }

    /// What it does.
    pub fn op(&self, node: Node) -> Op {
        self.body[node.0].op
    }

    /// Its flags.
    pub fn flags(&self, node: Node) -> Flags {
        self.body[node.0].flags
    }

    /// The type of its result.
    pub fn type_of(&self, node: Node) -> Type {
        self.body.ty(node.0)
    }

    /// Its operands. A [replacement](Self::replace) shows only when the pass has ended.
    pub fn operands(&self, node: Node) -> Vec<Node> {
        self.body[node.0].args.iter().copied().map(Node).collect()
    }

    /// Its bits, if it is a constant number.
    pub fn bits(&self, node: Node) -> Option<u64> {
        self.body.as_bits(node.0)
    }

    /// For a call or a launch, the name of the method, without its `@`.
    pub fn callee(&self, node: Node) -> Option<&str> {
        let (Op::Call(id) | Op::Launch(id, _)) = self.op(node) else { return None };
        Some(&self.module.names[self.module.functions[id].instance.method])
    }

    /// Where the source has it.
    pub fn place(&self, node: Node) -> Option<Place> {
        self.module.place_in(self.body, self.body[node.0].loc)
    }

    /// The number of a type that has these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        Node(self.body.constant(ty, bits & ty.mask()))
    }

    /// Adds an instruction just before another, and gives it that one's place in the source.
    ///
    /// # Panics
    /// If `next` is not an instruction of the function. Optimizing then gives an error that names the pass.
    pub fn insert_before(&mut self, next: Node, op: Op, ty: Type, operands: &[Node]) -> Node {
        let (block, operands) = (self.homes[next.0], Vec::from_iter(operands.iter().map(|node| node.0)));
        let position = self.body[block].insts.iter().position(|&value| value == next.0).expect("it is an instruction");
        let value = self.body.add(Inst::new(op, ty, &operands, self.body[next.0].loc), Name::NONE);
        self.body[block].insts.insert(position, value);
        irc_ir::SideTables::grow(&mut self.homes, self.body.values.len(), block);
        self.homes[value] = block;
        self.has_changed = true;
        Node(value)
    }

    /// Removes an instruction, and has all that used it use `new`.
    pub fn replace(&mut self, old: Node, new: Node) {
        if old != new {
            self.replacements.insert(old.0, new.0);
            self.remove(old);
        }
    }

    /// Removes an instruction whose result nothing uses.
    pub fn remove(&mut self, node: Node) {
        self.body[self.homes[node.0]].insts.retain(|&value| value != node.0);
        self.has_changed = true;
    }
}
