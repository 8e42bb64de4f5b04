//! The machine's inner loop.

use super::code::{Binary, Code, Instr, Reg, Test, ZERO, with_fast_forms};
use super::machine::{Frame, State, World};
use super::stop::StopKind;
use irc_ir::{FuncId, Math, Type};

/// Why the loop hands control back.
pub(super) enum Pause {
    Finished,
    /// A thread lets the others run.
    Waiting,
    Launch,
    /// A call whose callee must be compiled first, or that needs more room.
    Call {
        callee: FuncId,
        frame: Reg,
        to: Reg,
    },
}

#[cold]
fn divide_error() -> StopKind {
    StopKind::Threw("DivideError".into())
}

#[inline(never)]
fn apply(math: Math, from: Type, to: Type, args: [u64; 3]) -> Option<u64> {
    math.apply(from, to, args)
}

pub(super) fn execute(code: &Code, state: &mut State, world: &mut World) -> Result<Pause, StopKind> {
    loop {
        let next = if state.device.taint.is_empty() {
            run_fast::<false>(code, state)?
        } else {
            state.follow_taint(code, &world.module.types);
            run_fast::<true>(code, state)?
        };
        match next {
            Err(None) => {}
            Err(Some(operation)) => {
                if let Some(pause) = state.operate(world, &code.operations[operation as usize])? {
                    return Ok(pause);
                }
            }
            Ok(pause) => return Ok(pause),
        }
    }
}

/// Runs until an instruction needs more than registers, and gives that operation as the inner error. With `ONCE`, it
/// runs at most one instruction.
#[inline(always)]
fn run_fast<const ONCE: bool>(code: &Code, state: &mut State) -> Result<Result<Pause, Option<u32>>, StopKind> {
    let instrs = code.instrs.as_slice();
    let (mut pc, mut fuel, mut base) = (state.pc as usize, state.fuel, state.base as usize);
    let (stack, frames, depth_limit) = (state.registers.as_mut_slice(), &mut state.frames, state.limits.depth);
    let mut registers = &mut stack[base..];

    macro_rules! at {
        ($register:expr) => {
            registers[$register as usize]
        };
    }
    macro_rules! charge {
        ($outer:lifetime, $cost:expr) => {
            fuel -= i64::from($cost);
            if fuel < 0 {
                break $outer Err(StopKind::OutOfFuel);
            }
        };
    }

    let outcome = 'run: loop {
        let instr = &instrs[pc];
        pc += 1;
        macro_rules! binary {
            ($math:ident, $ty:ident, $operands:expr) => {{
                let Binary { to, a, b, constant } = *$operands;
                match Math::$math.apply(Type::$ty, Type::I64, [at!(a), at!(b) | constant, 0]) {
                    Some(bits) => at!(to) = bits & Type::$ty.mask(),
                    None => break 'run Err(divide_error()),
                }
            }};
        }
        macro_rules! test {
            ($math:ident, $ty:ident, $operands:expr) => {{
                let Test { a, b, constant, target, cost } = *$operands;
                charge!('run, cost);
                if Math::$math.apply(Type::$ty, Type::BOOL, [at!(a), at!(b) | constant, 0]) == Some(1) {
                    // Keeps this a branch: as a select, the next instruction would wait for the comparison.
                    pc = std::hint::black_box(target) as usize;
                }
            }};
        }
        macro_rules! dispatch {
            (
                binary { $($math:ident: $narrow:ident $narrow_ty:ident $wide:ident $wide_ty:ident,)* }
                test { $($comparison:ident: $if_narrow:ident $if_narrow_ty:ident $if_wide:ident $if_wide_ty:ident,)* }
            ) => {
                match instr {
                    $(Instr::$narrow(operands) => binary!($math, $narrow_ty, operands),)*
                    $(Instr::$wide(operands) => binary!($math, $wide_ty, operands),)*
                    $(Instr::$if_narrow(operands) => test!($comparison, $if_narrow_ty, operands),)*
                    $(Instr::$if_wide(operands) => test!($comparison, $if_wide_ty, operands),)*
                    &Instr::Move { to, from, constant } => at!(to) = at!(from) | constant,
                    &Instr::Select { to, condition, on_true, on_false } => {
                        at!(to) = std::hint::select_unpredictable(at!(condition) != 0, at!(on_true), at!(on_false));
                    }
                    &Instr::Math { math, from, ty, to, args } => match apply(math, from, ty, args.map(|arg| at!(arg))) {
                        Some(bits) => at!(to) = bits,
                        None => break 'run Err(divide_error()),
                    },
                    &Instr::Offset { to, pointer, index, scale, constant } => {
                        let distance = at!(index).wrapping_mul(scale.into()).wrapping_add(constant as u64);
                        (at!(to), at!(to + 1)) = (at!(pointer).wrapping_add(distance), at!(pointer + 1));
                    }
                    &Instr::Jump { target, cost } => {
                        charge!('run, cost);
                        pc = target as usize;
                    }
                    &Instr::Call { callee, frame, to } => match code.entries[callee] {
                        Some(entry) if (frame + entry.registers) as usize <= registers.len() && frames.len() < depth_limit => {
                            frames.push(Frame { return_to: pc as u32, base: base as u32, result: base as u32 + to });
                            (base, pc) = (base + frame as usize, entry.start as usize);
                            registers = &mut stack[base..];
                            at!(ZERO) = 0;
                        }
                        _ => break 'run Ok(Ok(Pause::Call { callee, frame, to })),
                    },
                    &Instr::Return { from, count, cost } => {
                        charge!('run, cost);
                        let Some(frame) = frames.pop() else { break 'run Ok(Ok(Pause::Finished)) };
                        let from = base + from as usize;
                        match count {
                            1 => stack[frame.result as usize] = stack[from],
                            _ => stack.copy_within(from..from + count as usize, frame.result as usize),
                        }
                        (base, pc) = (frame.base as usize, frame.return_to as usize);
                        if frames.is_empty() {
                            break 'run Ok(Ok(Pause::Finished));
                        }
                        registers = &mut stack[base..];
                    }
                    &Instr::Operation(operation) => break 'run Ok(Err(Some(operation))),
                }
            };
        }
        with_fast_forms!(dispatch);
        if ONCE {
            break Ok(Err(None));
        }
    };
    (state.pc, state.fuel, state.base) = (pc as u32, fuel, base as u32);
    outcome
}
