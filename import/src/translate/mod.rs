//! Translating a function's body, one instruction at a time as it is read.

mod atomic;
mod call;
mod control;
mod cuda;
mod float;
mod instruction;
mod integer;
mod intrinsic;
mod memory;
mod nvvm;
mod poison;
mod ptx;
mod value;
mod vector;
mod wide;

use crate::read::{Definition, FunctionBody, Kind, Passing, Reader, Token, Ty};
use crate::refusal::{Imported, Refusal, malformed};
use irc_ir::{Block, Body, EntityRef, Flags, Inlining, Inst, Loc, Math, Name, Op, Replacements, Type, Value};
use rustc_hash::FxHashMap;

/// A value with its LLVM type.
#[derive(Clone, Copy)]
struct Typed {
    ty: Ty,
    value: Value,
}

/// What a `%name` stands for.
#[derive(Clone, Copy)]
enum Local {
    Defined(Typed),
    /// It was used at this place before its definition, and has a placeholder.
    Awaited(Typed, usize),
    Refused,
}

struct Translator<'r, 's> {
    reader: &'r mut Reader<'s>,
    body: Body,
    result: Passing,
    /// The `sret` pointer, which every `ret` returns.
    result_address: Option<Value>,
    locals: FxHashMap<&'s str, Local>,
    placeholders: Replacements,
    labels: FxHashMap<&'s str, Block>,
    phis: Vec<control::Phi<'s>>,
    /// The operands of `freeze`.
    frozen: Vec<Value>,
    block: Block,
    /// Whether the current block has had its terminator.
    ended: bool,
    /// Where the current instruction starts.
    at: usize,
    /// The latest place in the source that the debugging information has given.
    debug_loc: Option<Loc>,
    /// The function's name as LLVM writes it.
    own_name: &'s str,
    /// The slot that leads to the function's dynamic allocations, once it has any.
    allocations: Option<Value>,
    /// The slots of the `<<<…>>>` whose stubs have not yet been called.
    configurations: Vec<Value>,
    calls_returning_twice: bool,
}

/// Gives a function its body. What cannot be translated goes to the reader's refusals.
pub fn function<'s>(reader: &mut Reader<'s>, Definition { file, id, body: definition }: Definition<'s>) {
    reader.switch_to(file);
    reader.cursor = definition.start;
    let debug_loc = Some(reader.module.functions[id].loc).filter(|loc| loc.is_foreign());
    let mut translator = Translator {
        at: reader.cursor.at(),
        reader,
        body: Body::default(),
        result: definition.prototype.result,
        result_address: None,
        locals: FxHashMap::default(),
        placeholders: Replacements::default(),
        labels: FxHashMap::default(),
        phis: Vec::new(),
        frozen: Vec::new(),
        block: Block::ENTRY,
        ended: false,
        debug_loc,
        own_name: definition.name,
        allocations: None,
        configurations: Vec::new(),
        calls_returning_twice: false,
    };
    translator.declare_blocks();
    translator.parameters(&definition);
    translator.lines();
    translator.connect_phis();
    translator.release_allocations();
    translator.report_undefined();
    let Translator { mut body, mut placeholders, frozen, calls_returning_twice, .. } = translator;
    let frozen = Vec::from_iter(frozen.into_iter().map(|value| placeholders.resolve(value)));
    body.apply(placeholders);
    poison::drop_speculated_flags(&mut body, &frozen);
    let function = &mut reader.module.functions[id];
    function.body = body;
    if calls_returning_twice {
        function.attributes.inlining = Some(Inlining::Never);
    }
}

impl<'s> Translator<'_, 's> {
    fn parameters(&mut self, definition: &FunctionBody<'s>) {
        for (passing, &name) in definition.prototype.params.iter().zip(&definition.param_names) {
            let own_name = name.map_or(Name::NONE, |name| self.name(name.text));
            let param = self.body.add_param(Block::ENTRY, passing.param.ty, own_name);
            let value = self.received(param, passing);
            let defined = name.map_or(Ok(()), |name| self.define(name, Typed { ty: passing.ty, value }));
            self.reader.report(defined);
        }
        self.result_address = self.body.params().first().copied().filter(|_| definition.prototype.has_sret());
    }

    fn lines(&mut self) {
        loop {
            let line = self.reader.cursor;
            self.at = line.at();
            match line.token.kind {
                Kind::Mark(b'}') | Kind::End => return self.leave_block(),
                Kind::Label => self.enter_block(),
                Kind::Hash if line.token.text.starts_with("dbg_") => self.reader.cursor.skip_line(),
                _ => {
                    if let Err(refusal) = self.statement() {
                        self.reader.file.refusals.add(refusal);
                        self.reader.cursor = line;
                        self.recover();
                    }
                }
            }
        }
    }

    fn statement(&mut self) -> Imported<()> {
        if self.debug_loc.is_some() {
            self.debug_loc = self.reader.debug_loc().or(self.debug_loc);
        }
        let cursor = &mut self.reader.cursor;
        let name = (cursor.token.kind == Kind::Local).then(|| cursor.advance());
        if name.is_some() {
            cursor.expect(b'=')?;
        }
        if self.ended {
            return malformed(self.at, "expected a label, since the block before has ended");
        }
        let first_new = self.body.values.len();
        let result = self.instruction()?;
        self.reader.cursor.end_line()?;
        match (name, result) {
            (None, _) => Ok(()),
            (Some(name), None) => malformed(name.at, "this instruction has no result to name"),
            (Some(name), Some(result)) => {
                if result.value.index() >= first_new && !self.body[result.value].op.is_constant() {
                    let name = self.name(name.text);
                    self.body.set_name(result.value, name);
                }
                self.define(name, result)
            }
        }
    }

    /// Skips the refused instruction at the cursor, without causing further errors at its uses.
    fn recover(&mut self) {
        let cursor = &mut self.reader.cursor;
        if cursor.token.kind == Kind::Local {
            self.locals.insert(cursor.token.text, Local::Refused);
        }
        let is_switch = cursor.word() == Some("switch");
        cursor.skip_line();
        while is_switch && !matches!(cursor.token.kind, Kind::Label | Kind::Mark(b'}') | Kind::End) {
            cursor.skip_line();
        }
        self.ended = matches!(cursor.token.kind, Kind::Label | Kind::Mark(b'}') | Kind::End);
    }

    /// A source name as irc keeps it. The printer numbers what has none.
    fn name(&mut self, text: &str) -> Name {
        let numbered = text.bytes().all(|byte| byte.is_ascii_digit());
        if numbered { Name::NONE } else { self.reader.module.names.intern(text) }
    }

    fn define(&mut self, name: Token<'s>, definition: Typed) -> Imported<()> {
        let problem = match self.locals.insert(name.text, Local::Defined(definition)) {
            None => return Ok(()),
            Some(Local::Awaited(used, _)) if used.ty != definition.ty => "has been used with another type",
            Some(Local::Awaited(used, _)) if self.placeholders.resolve(definition.value) == used.value => {
                "is defined as itself"
            }
            Some(Local::Awaited(used, _)) => {
                self.placeholders.insert(used.value, definition.value);
                return Ok(());
            }
            Some(_) => "is defined twice",
        };
        malformed(name.at, format!("`%{}` {problem}", name.text))
    }

    fn local(&mut self, name: &'s str, ty: Ty, at: usize) -> Imported<Value> {
        match self.locals.get(name) {
            Some(Local::Defined(known) | Local::Awaited(known, _)) if known.ty == ty => Ok(known.value),
            Some(Local::Refused) => Err(Refusal::Inherited),
            Some(_) => malformed(at, format!("`%{name}` has another type")),
            None => {
                let placeholder = Inst::new(Op::Param, self.reader.held(ty), &[], self.reader.loc(at));
                let value = self.body.add(placeholder, Name::NONE);
                self.locals.insert(name, Local::Awaited(Typed { ty, value }, at));
                Ok(value)
            }
        }
    }

    fn report_undefined(&mut self) {
        for (name, local) in &self.locals {
            if let Local::Awaited(_, at) = local {
                let defined = self.locals.iter().filter(|entry| matches!(entry.1, Local::Defined(_)));
                self.reader.report(self.reader.file.refusals.unknown(
                    *at,
                    ("value", '%'),
                    name,
                    defined.map(|entry| entry.0),
                ));
            }
        }
    }

    fn loc(&self) -> Loc {
        self.debug_loc.unwrap_or_else(|| self.reader.loc(self.at))
    }

    fn emit(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        let inst = Inst::new(op, ty, args, self.loc()).with_flags(flags & op.allowed_flags());
        self.body.append(self.block, inst)
    }

    fn plain(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit(op, Flags::empty(), ty, args)
    }

    /// Emits an instruction that is not a cast, so that its operands give its type.
    fn math<const N: usize>(&mut self, math: Math, args: [Value; N]) -> Value {
        let ty = self.body.ty(args[N - 1]);
        self.plain(Op::Math(math), if math.is_comparison() { ty.with_lane(Type::BOOL) } else { ty }, &args)
    }

    /// The same, with a constant as the second operand.
    fn math_with(&mut self, math: Math, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.body.ty(value), bits);
        self.math(math, [value, constant])
    }

    /// A scalar, or a vector with the same bits in each lane.
    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let scalar = self.body.constant(ty.lane(), bits);
        if ty.is_vector() { self.plain(Op::Splat, ty, &[scalar]) } else { scalar }
    }

    fn convert(&mut self, math: Math, value: Value, to: Type) -> Value {
        self.plain(Op::Math(math), to, &[value])
    }

    fn not(&mut self, condition: Value) -> Value {
        self.math_with(Math::Xor, condition, 1)
    }
}
