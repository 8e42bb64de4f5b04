//! Blocks and instructions.

use super::Printer;
use super::labels::Labels;
use crate::text::literal::{write_bits, write_literal, write_quoted, write_symbol};
use crate::typing::operand_type;
use crate::{Block, Body, Callee, Edge, Exit, ExitKind, Inst, Keyword, Late, Name, Op, Ordering, Scope, Type, Value};
use std::fmt::Write;

pub(super) struct BodyPrinter<'p, 'm> {
    to: &'p mut Printer<'m>,
    body: &'p Body,
    labels: Labels<'m>,
}

impl<'p, 'm> BodyPrinter<'p, 'm> {
    pub fn new(to: &'p mut Printer<'m>, body: &'p Body, labels: Labels<'m>) -> Self {
        Self { to, body, labels }
    }

    pub fn blocks(mut self) {
        let body = self.body;
        for (block, data) in body.blocks.iter() {
            self.labels.write_block(&mut self.to.out, block);
            if block != Block::ENTRY && !data.params.is_empty() {
                self.to.put("(");
                self.list(&data.params, |printer, _, &param| printer.definition(param));
                self.to.put(")");
            }
            self.to.put(":\n");
            if block == Block::ENTRY {
                self.name_unwritable_constants();
            }
            data.insts.iter().for_each(|&value| self.inst(value));
            self.exit(&data.exit);
        }
    }

    /// The method of the math library that an instruction is written as a call of. That is how front ends wrote it, and it reads
    /// back as the same instruction unless a table or a method of the module could take the call.
    fn called_method(&self, inst: &Inst) -> Option<&'static str> {
        let math = inst.op.math().filter(|math| !math.is_approximate() && self.to.module.resolved)?;
        math.method().filter(|_| !self.to.hidden_methods().contains(&math))
    }

    /// Whether a literal in this place would be read with the type that the operand has.
    fn place_gives_type(&self, inst: &Inst, position: usize) -> bool {
        let (module, body) = (self.to.module, self.body);
        match inst.op {
            _ if self.called_method(inst).is_some() => false,
            Op::Math(math) if math.is_test() && inst.args.iter().all(|&arg| body.as_bits(arg).is_some()) => false,
            _ => operand_type(module, body, inst, position) == Some(body.ty(inst.args[position])),
        }
    }

    /// A typed null and a narrow float that is not finite have no suffix, so where they need one they get a name instead.
    fn name_unwritable_constants(&mut self) {
        let body = self.body;
        let unwritable = |value: Value| match (body.as_bits(value), body.ty(value)) {
            (Some(bits), ty @ (Type::F16 | Type::BF16 | Type::F32)) => !ty.float(bits).is_finite(),
            (bits, ty) => bits.is_some() && ty > Type::PTR,
        };
        if !body.values.keys().any(unwritable) {
            return;
        }
        let in_insts = body.insts().map(|value| &body[value]).flat_map(|inst| {
            let untyped =
                |&(position, &arg): &(usize, &Value)| unwritable(arg) && !self.place_gives_type(inst, position);
            inst.args.iter().enumerate().filter(untyped).map(|(_, &arg)| arg).collect::<Vec<_>>()
        });
        let throws = body.blocks.values().filter(|block| matches!(block.exit.kind, ExitKind::Throw(_)));
        let payloads = throws.filter_map(|block| block.exit.operand).filter(|&payload| unwritable(payload));
        for arg in in_insts.chain(payloads).collect::<Vec<_>>() {
            if self.labels.name_constant(arg) {
                self.to.put("  ");
                self.definition(arg);
                self.to.put(" = const ");
                write_bits(&mut self.to.out, body.ty(arg), body.as_bits(arg).unwrap_or(0));
                self.to.put("\n");
            }
        }
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, usize, T)) {
        for (position, item) in items.into_iter().enumerate() {
            self.to.put_if(position > 0, ", ");
            print(self, position, item);
        }
    }

    fn definition(&mut self, value: Value) {
        self.labels.write_value(&mut self.to.out, value);
        self.to.put(": ");
        self.to.ty(self.body.ty(value));
    }

    /// `typed` says whether the place gives a number its type.
    fn value(&mut self, value: Value, typed: bool) {
        let (out, ty) = (&mut self.to.out, self.body.ty(value));
        match self.body[value].op {
            Op::Const(bits) if typed || !self.labels.has_name(value) => {
                write_bits(out, ty, bits.get());
                let needs_suffix = !typed && (ty.is_int() || ty.is_float()) && ty.bits() < 64;
                self.to.put_if(needs_suffix, ty.word().unwrap_or(""));
            }
            Op::Address(symbol) => write_symbol(out, self.to.module, symbol),
            Op::Late(id) if let Late::Literal(literal) = self.body.late[id] => write_literal(out, literal),
            _ => self.labels.write_value(out, value),
        }
    }

    fn operand(&mut self, inst: &Inst, position: usize) {
        let arg = inst.args[position];
        self.value(arg, self.body.as_bits(arg).is_some() && self.place_gives_type(inst, position));
    }

    fn operands(&mut self, inst: &Inst, positions: std::ops::Range<usize>) {
        self.list(positions, |printer, _, position| printer.operand(inst, position));
    }

    fn inst(&mut self, value: Value) {
        let (body, module) = (self.body, self.to.module);
        let inst = &body[value];
        self.to.put("  ");
        if inst.ty.is_value() {
            self.definition(value);
            self.to.put(" = ");
        }
        let method = self.called_method(inst);
        self.to.put(if method.is_some() { "call" } else { body.word(value) });
        if !inst.flags.is_empty() {
            inst.flags.words().for_each(|word| self.to.out.extend([".", word]));
        }
        let field = |ty: Type, index: u32| module.types.fields(ty)[index as usize].name;
        let resolved = |id| Callee { name: module.functions[id].name, type_args: Default::default() };
        match inst.op {
            _ if let Some(method) = method => {
                self.to.out.extend([" @math.", method, "("]);
                self.operands(inst, 0..inst.args.len());
                self.to.put(")");
            }
            Op::Get(index) | Op::With(index) | Op::GetField(index) | Op::SetField(index) => {
                self.member(inst, None, field(body.ty(inst.args[0]), index));
            }
            Op::Field(ty, index) => self.member(inst, Some(ty), field(ty, index)),
            Op::Call(callee) => self.call(inst, &resolved(callee), 0),
            Op::Launch(kernel, state) => self.launch(inst, &resolved(kernel), state),
            Op::Late(id) => match &body.late[id] {
                Late::Get(name) | Late::With(name) | Late::Set(name) => self.member(inst, None, *name),
                Late::Field(ty, name) => self.member(inst, Some(*ty), *name),
                Late::Call(callee) | Late::CallBase(callee) => self.call(inst, callee, 0),
                Late::Launch(kernel, state) => self.launch(inst, kernel, *state),
                Late::Literal(_) => {}
            },
            Op::Alloca(ty, align) => {
                self.to.put(" ");
                self.to.ty(ty);
                self.to.alignment((align > 1).then_some(align));
            }
            Op::Sizeof(ty) => {
                self.to.put(" ");
                self.to.ty(ty);
            }
            Op::HasPayload(ty) => {
                self.subject(inst, None);
                self.to.ty(ty);
            }
            Op::Offset(ty) | Op::LaneOffset(ty) => {
                self.subject(inst, Some(ty));
                self.operand(inst, 1);
            }
            Op::Thread(_, axis) => self.to.out.extend([" ", axis.word()]),
            Op::CallIndirect(abi) => self.indirect_call(inst, abi),
            Op::Fence(ordering, scope) => {
                self.to.put_if(ordering != Ordering::Sequential, &format!(".{ordering}"));
                self.to.put_if(scope != Scope::default(), &format!(".{scope}"));
            }
            op => {
                if let Some((ordering, scope)) = op.ordering() {
                    self.to.put_if(ordering != Ordering::default(), &format!(".{ordering}"));
                    self.to.put_if(scope != Scope::default(), &format!(".{scope}"));
                }
                self.to.put_if(!inst.args.is_empty(), " ");
                self.operands(inst, 0..inst.args.len());
            }
        }
        self.to.foreign_loc(body.origin(inst.loc));
        self.to.put("\n");
    }

    /// The first operand and the type that follows it, each with its comma.
    fn subject(&mut self, inst: &Inst, ty: Option<Type>) {
        self.to.put(" ");
        self.operand(inst, 0);
        self.to.put(", ");
        if let Some(ty) = ty {
            self.to.ty(ty);
            self.to.put(", ");
        }
    }

    fn member(&mut self, inst: &Inst, ty: Option<Type>, name: Name) {
        self.subject(inst, ty);
        self.to.name(name);
        self.to.put_if(inst.args.len() > 1, ", ");
        self.operands(inst, 1..inst.args.len());
    }

    fn call(&mut self, inst: &Inst, callee: &Callee, first_argument: usize) {
        self.to.put(" ");
        self.to.item_name(callee.name);
        self.to.put_if(!callee.type_args.is_empty(), "<");
        self.to.list(&callee.type_args, |printer, &ty| printer.ty(ty));
        self.to.put(if callee.type_args.is_empty() { "(" } else { ">(" });
        self.operands(inst, first_argument..inst.args.len());
        self.to.put(")");
    }

    fn indirect_call(&mut self, inst: &Inst, abi: crate::IndirectAbi) {
        self.to.put(" ");
        self.operand(inst, 0);
        self.to.put("(");
        let mut slots: Vec<_> = (0..inst.args.len() - 1).map(Some).collect();
        abi.fixed.into_iter().for_each(|fixed| slots.insert(fixed.into(), None));
        self.list(slots, |printer, _, slot| match slot {
            Some(position) => {
                printer.operand(inst, position + 1);
                printer.to.put_if(abi.is_unsigned(position), " unsigned");
            }
            None => printer.to.put("..."),
        });
        self.to.put(")");
    }

    fn launch(&mut self, inst: &Inst, kernel: &Callee, state: bool) {
        self.call(inst, kernel, Op::LAUNCH_SIZES + usize::from(state));
        for (word, first) in [(" grid ", 0), (" block ", 3)] {
            let flat = inst.args[first + 1..first + 3].iter().all(|&size| self.body.as_bits(size) == Some(1));
            self.to.put(word);
            self.to.put_if(!flat, "(");
            self.operands(inst, first..first + if flat { 1 } else { 3 });
            self.to.put_if(!flat, ")");
        }
        if self.body.as_bits(inst.args[Op::LAUNCH_SHARED]) != Some(0) {
            self.to.put(" shared ");
            self.operand(inst, Op::LAUNCH_SHARED);
        }
        if state {
            self.to.put(" state ");
            self.operand(inst, Op::LAUNCH_SIZES);
        }
    }

    fn edge(&mut self, edge: &Edge) {
        self.labels.write_block(&mut self.to.out, edge.target);
        if !edge.args.is_empty() {
            self.to.put("(");
            self.list(&edge.args, |printer, position, &arg| {
                let param = printer.body[edge.target].params.get(position);
                printer.value(arg, param.is_some_and(|&param| printer.body.ty(param) == printer.body.ty(arg)));
            });
            self.to.put(")");
        }
    }

    fn exit(&mut self, exit: &Exit) {
        self.to.put(match exit.kind {
            ExitKind::Return => "  ret",
            ExitKind::Jump => "  jump ",
            ExitKind::Branch => "  br",
            ExitKind::Switch(_) => "  switch",
            ExitKind::Throw(_) => "  throw ",
            ExitKind::Rethrow => "  rethrow",
            ExitKind::Catch => "  catch ",
            ExitKind::Unreachable => "  unreachable",
        });
        let is_throw = matches!(exit.kind, ExitKind::Throw(_) | ExitKind::Rethrow);
        if let ExitKind::Throw(name) = exit.kind {
            write_quoted(&mut self.to.out, self.to.module.string(name));
            self.to.put_if(exit.operand.is_some(), ",");
        }
        if let Some(operand) = exit.operand {
            self.to.put(" ");
            self.value(operand, !matches!(exit.kind, ExitKind::Switch(_) | ExitKind::Throw(_)));
        }
        if !exit.edges.is_empty() && (is_throw || exit.operand.is_some()) {
            self.to.put(if is_throw { " to " } else { ", " });
        }
        match &exit.kind {
            ExitKind::Switch(cases) => {
                self.edge(&exit.edges[0]);
                self.to.put(", [");
                self.list(cases.iter().zip(&exit.edges[1..]), |printer, _, (case, edge)| {
                    _ = write!(printer.to.out, "{case}: ");
                    printer.edge(edge);
                });
                self.to.put("]");
            }
            _ => self.list(&exit.edges, |printer, _, edge| printer.edge(edge)),
        }
        self.to.foreign_loc(self.body.origin(exit.loc));
        self.to.put("\n");
    }
}
