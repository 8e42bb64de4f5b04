//! The typing of each instruction.

use super::Verifier;
use crate::typing::{is_open, operand_type};
use crate::{AtomicKind, Inst, Late, Math, Op, Ordering, Shape, Type, Value, Vote};

/// Each scalar of a value takes a shuffle of its own.
const MOST_SHUFFLED: u64 = 256;

type Check = Result<(), String>;

impl Verifier<'_> {
    pub(super) fn inst(&mut self, value: Value) {
        if let Err(message) = self.check(value) {
            self.error(self.body[value].loc, message);
        }
    }

    fn check(&self, value: Value) -> Check {
        let (inst, word) = (&self.body[value], || self.body.word(value));
        let allowed = match inst.op {
            _ if inst.flags.is_empty() => inst.flags,
            Op::Late(id) => match self.body.late[id] {
                Late::Field(ty, _) => Op::Field(ty, 0).allowed_flags(),
                Late::Call(_) | Late::CallBase(_) => crate::Flags::MUST_FOLD,
                _ => crate::Flags::empty(),
            },
            op => op.allowed_flags(),
        };
        if inst.flags != allowed
            && let Some(flag) = (inst.flags - allowed).words().next()
        {
            return Err(format!("`{}` cannot be marked `{flag}`", word()));
        }
        let generic = !self.function.type_params.is_empty();
        if let Some(&arg) = inst.args.iter().find(|&&arg| !self.has_result(arg)) {
            return Err(format!("{} is not a value", self.value_text(arg)));
        }
        if let Some(count) = self.arity(inst).filter(|&count| count != inst.args.len() as u64) {
            let plural = if count == 1 { "" } else { "s" };
            return Err(format!("`{}` takes {count} operand{plural} here, but has {}", word(), inst.args.len()));
        }
        if generic && is_open(self.module, self.body, inst) {
            return Ok(());
        }
        let result = self.result_type(inst, word)?;
        for (position, &arg) in inst.args.iter().enumerate() {
            // Any integer will do as the byte of a `memset`, and a comparison checks each operand against the other.
            let exempt = (inst.op == Op::Memset && self.body.ty(arg).is_int())
                || (position == 0 && inst.op.math().is_some_and(Math::is_comparison));
            if let Some(wanted) = operand_type(self.module, self.body, inst, position).filter(|_| !exempt) {
                self.mismatch(arg, wanted, || format!("operand {} of `{}`", position + 1, word()))?;
            }
        }
        match (result, inst.ty) {
            _ if result == inst.ty => Ok(()),
            (Type::VOID, _) => Err(format!("`{}` has no result", word())),
            (_, Type::VOID) => Err(format!("the result of `{}` needs a name: `%name: Type = {}`", word(), word())),
            _ => Err(format!("`{}` gives {} here, not {}", word(), self.text(result), self.text(inst.ty))),
        }
    }

    pub(super) fn has_result(&self, value: Value) -> bool {
        let inst = &self.body[value];
        inst.ty.is_value() || matches!(inst.op, Op::Late(id) if matches!(self.body.late[id], Late::Literal(_)))
    }

    fn text(&self, ty: Type) -> String {
        self.module.type_text(ty)
    }

    fn arity(&self, inst: &Inst) -> Option<u64> {
        let types = &self.module.types;
        let at_least = |count: usize| (inst.args.len() < count).then_some(count as u64);
        Some(match inst.op {
            Op::Math(math) | Op::Lanes(math) => math.arity() as u64,
            Op::Make | Op::New if types.is_generic(inst.ty) || inst.ty.word().is_some() => return None,
            Op::Make | Op::New => types.member_count(inst.ty),
            Op::Late(id) => match self.body.late[id] {
                Late::Literal(_) => 0,
                Late::Get(_) | Late::Field(..) => 1,
                Late::With(_) | Late::Set(_) => 2,
                Late::Launch(_, state) => return at_least(Op::LAUNCH_SIZES + usize::from(state)),
                Late::Call(_) | Late::CallBase(_) => return None,
            },
            Op::Launch(_, state) => return at_least(Op::LAUNCH_SIZES + usize::from(state)),
            Op::CallIndirect(abi) => return at_least(1 + usize::from(abi.fixed.unwrap_or(0))),
            op if op.row().rest.is_some() => return at_least(op.row().operands.len()),
            op => op.row().operands.len() as u64,
        })
    }

    /// The type that the instruction must have, after checking what [`operand_type`] leaves free.
    fn result_type(&self, inst: &Inst, word: impl Fn() -> &'static str) -> Result<Type, String> {
        let types = &self.module.types;
        let arg = |position: usize| self.body.ty(inst.args[position]);
        let needs = |holds: bool, what: &str, ty: Type| match ty {
            _ if holds => Ok(ty),
            Type::VOID => Err(format!("the result of `{}` needs a name: `%name: Type = {}`", word(), word())),
            _ => Err(format!("`{}` needs {what}, not {}", word(), self.text(ty))),
        };
        let pointer = |position: usize| needs(arg(position).is_pointer(), "a ptr", arg(position));
        let value = || needs(inst.ty.is_value(), "the type of a value", inst.ty);
        let object = |ty: Type| needs(types.is_reference(ty), "a mutable struct", ty);
        let record = |ty: Type| needs(types.struct_def(ty).is_some_and(|def| !def.mutable), "an immutable struct", ty);
        let array = |ty: Type| needs(types.as_array(ty).is_some(), "an array to index", ty);
        let vector = |ty: Type| needs(ty.is_vector(), "a vector", ty);
        let scalar = |ty: Type| needs(ty.is_int() || ty.is_float() || ty.is_pointer(), "a number or a ptr", ty);
        let field = |ty: Type, index: u32| {
            types
                .fields(ty)
                .get(index as usize)
                .map(|field| field.ty)
                .ok_or_else(|| format!("there is no field {index}"))
        };
        Ok(match inst.op {
            Op::Param | Op::Const(_) | Op::Address(_) => return Err("a value stands among the instructions".into()),
            Op::Math(math) => self.math_result(math, arg(0), inst.ty, &needs)?,
            Op::Lanes(math) => {
                let lane = self.math_result(math, vector(arg(0))?.lane(), vector(inst.ty)?.lane(), &needs)?;
                arg(0).with_lane(lane)
            }
            Op::Splat | Op::Gather => vector(inst.ty)?,
            Op::Permute => {
                let indices = needs(arg(1).is_vector() && arg(1).lane().is_int(), "a vector of integers", arg(1))?;
                indices.with_lane(vector(arg(0))?.lane())
            }
            Op::Reduce(reduction) => {
                let lane = vector(arg(0))?.lane();
                self.math_result(reduction.math(), lane, lane, &needs)?
            }
            Op::LaneOffset(_) => {
                let fits = |position, lane| [lane, inst.ty.with_lane(lane)].contains(&arg(position));
                needs(fits(0, Type::PTR), "a ptr, or one for each lane", arg(0))?;
                needs(fits(1, Type::I64), "an i64, or one for each lane", arg(1))?;
                vector(inst.ty)?.with_lane(Type::PTR)
            }
            Op::MaskedLoad => pointer(0).and(vector(inst.ty))?,
            Op::MaskedStore => pointer(0).and(vector(arg(1))).map(|_| Type::VOID)?,
            Op::Scatter => vector(arg(1)).map(|_| Type::VOID)?,
            Op::AtomicLoad(Ordering::Release | Ordering::AcquireRelease, _) => {
                return Err("a load cannot release".into());
            }
            Op::AtomicStore(Ordering::Acquire | Ordering::AcquireRelease, _) => {
                return Err("a store cannot acquire".into());
            }
            Op::AtomicLoad(..) => pointer(0).and(scalar(inst.ty))?,
            Op::AtomicStore(..) => pointer(0).and(scalar(arg(1))).map(|_| Type::VOID)?,
            Op::Copy => value()?,
            Op::Make => needs(types.is_aggregate(inst.ty), "an array or an immutable struct", inst.ty)?,
            Op::New | Op::KernelState => object(inst.ty)?,
            Op::Get(index) => field(record(arg(0))?, index)?,
            Op::With(index) => field(record(arg(0))?, index).map(|_| arg(0))?,
            Op::GetElement => types.member(array(arg(0))?, 0).0,
            Op::WithElement => array(arg(0))?,
            Op::GetField(index) => field(object(arg(0))?, index)?,
            Op::SetField(index) => field(object(arg(0))?, index).map(|_| Type::VOID)?,
            Op::Alloca(_, align) => super::check_alignment(align).map(|()| Type::PTR)?,
            Op::DeviceAlloc | Op::DynamicShared | Op::Spill | Op::Caught => Type::PTR,
            Op::Matches if !matches!(self.body.as_symbol(inst.args[1]), Some(crate::Symbol::Str(_))) => {
                return Err("`matches` needs a name in quotes".into());
            }
            Op::Matches => self.caught(inst.args[0]).map(|()| Type::BOOL)?,
            Op::HasPayload(ty) => self.caught(inst.args[0]).and(self.payload(ty)).map(|()| Type::BOOL)?,
            Op::Payload => self.caught(inst.args[0]).and(self.payload(value()?)).map(|()| inst.ty)?,
            Op::TryCall | Op::ThrowSaved => Type::VOID,
            Op::Load => pointer(0).and(value())?,
            Op::Offset(_) => pointer(0)?,
            Op::Field(ty, index) if types.is_reference(ty) && arg(0) == ty => field(ty, index).map(|_| Type::PTR)?,
            Op::Field(ty, index) => field(ty, index).and(pointer(0))?,
            Op::Sizeof(_) | Op::Thread(..) => Type::I64,
            Op::VaStart if !self.function.signature.variadic => return Err("this function is not variadic".into()),
            Op::Store | Op::Memset | Op::VaStart | Op::DeviceFree => pointer(0).map(|_| Type::VOID)?,
            Op::Memcpy | Op::Memmove | Op::ToDevice | Op::ToHost => pointer(0).and(pointer(1)).map(|_| Type::VOID)?,
            Op::Atomic(atomic) => {
                let fits = match atomic.kind {
                    AtomicKind::Add | AtomicKind::Min | AtomicKind::Max => inst.ty.is_float(),
                    AtomicKind::Exchange => inst.ty.is_float() || inst.ty.is_pointer(),
                    AtomicKind::CompareExchange => inst.ty.is_pointer(),
                    _ => false,
                };
                pointer(0).and(needs(fits || inst.ty.is_int(), "an integer", inst.ty))?
            }
            Op::Print => {
                let printable = |ty: Type| needs(ty.word().is_some(), "numbers, bools and text", ty).map(drop);
                (0..inst.args.len()).map(arg).try_for_each(printable).map(|()| Type::VOID)?
            }
            Op::Fence(Ordering::Relaxed, _) => return Err("a `relaxed` fence would order nothing".into()),
            Op::Barrier | Op::Fence(..) => Type::VOID,
            Op::Shuffle(_) => {
                let fits =
                    inst.ty.is_value() && !types.holds_address(inst.ty) && types.leaf_count(inst.ty) <= MOST_SHUFFLED;
                needs(fits, &format!("a value of at most {MOST_SHUFFLED} numbers and bools"), inst.ty)?
            }
            Op::Vote(Vote::Ballot) => Type::I32,
            Op::Vote(_) => Type::BOOL,
            Op::CallIndirect(_) => pointer(0).map(|_| inst.ty)?,
            Op::Call(callee) => self.arguments(callee, &inst.args)?,
            Op::Launch(kernel, state) => {
                self.arguments(kernel, &inst.args[Op::LAUNCH_SIZES + usize::from(state)..])?;
                self.launch_result(inst, state, &object)?
            }
            Op::Late(id) => match &self.body.late[id] {
                &Late::Launch(_, state) => self.launch_result(inst, state, &object)?,
                Late::CallBase(_) if self.function.overlay.is_none() => {
                    return Err("`call_base` can stand only in an overlay".into());
                }
                _ => inst.ty,
            },
        })
    }

    fn math_result(
        &self,
        math: Math,
        first: Type,
        ty: Type,
        needs: &impl Fn(bool, &str, Type) -> Result<Type, String>,
    ) -> Result<Type, String> {
        let comparable = || first.is_int_or_bool() || self.module.types.is_address(first);
        match math.shape() {
            Shape::Int(_) => needs(ty.is_int(), "integers", ty),
            Shape::Bitwise => needs(ty.is_int_or_bool(), "integers or bools", ty),
            Shape::Float(_) => needs(ty.is_float(), "floats", ty),
            Shape::Equality => {
                needs(comparable(), "integers, bools, pointers or references", first).and(Ok(Type::BOOL))
            }
            Shape::Real(_) => needs(math.result_type(ty).is_some(), "f32 or f64", ty),
            Shape::Single(_) => needs(ty == Type::F32, "f32", ty),
            Shape::IntCompare | Shape::IntTest => needs(first.is_int(), "integers", first).and(Ok(Type::BOOL)),
            Shape::FloatCompare => needs(first.is_float(), "floats", first).and(Ok(Type::BOOL)),
            Shape::Cast if ty.is_value() && !math.casts(first, ty) => {
                Err(format!("`{math}` cannot convert {} to {}", self.text(first), self.text(ty)))
            }
            Shape::Cast | Shape::Select => needs(ty.is_value(), "the type of a value", ty),
        }
    }

    fn launch_result(
        &self,
        inst: &Inst,
        state: bool,
        object: &impl Fn(Type) -> Result<Type, String>,
    ) -> Result<Type, String> {
        for &size in &inst.args[..Op::LAUNCH_SIZES] {
            self.mismatch(size, Type::I64, || "a size of a launch".into())?;
        }
        if state {
            object(self.body.ty(inst.args[Op::LAUNCH_SIZES]))?;
        }
        Ok(if inst.ty == Type::VOID { Type::VOID } else { Type::BOOL })
    }

    /// Checks the arguments of a resolved call, and gives its result type.
    fn arguments(&self, callee: crate::FuncId, args: &[Value]) -> Result<Type, String> {
        let signature = &self.module.functions[callee].signature;
        let count = signature.params.len();
        if args.len() < count || (args.len() > count && !signature.variadic) {
            return Err(format!("{} takes {count} arguments, not {}", self.module.describe(callee), args.len()));
        }
        for (&arg, wanted) in args.iter().zip(signature.param_types()) {
            self.mismatch(arg, wanted, || format!("an argument of {}", self.module.describe(callee)))?;
        }
        Ok(signature.result.ty)
    }
}
