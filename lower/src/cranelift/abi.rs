//! Turns a [`Convention`] into one of Cranelift's signatures.
//!
//! Cranelift gives each parameter the next free register of its class, or else the next place on the stack. Where C's convention
//! skips a register or aligns the stack, the signature gets a parameter that nothing reads.

use super::translator::{POINTER, STACK_ALIGN, machine_type, scalars_of};
use crate::convention::{Attribute, Convention, Passing, Piece, Returning};
use crate::syntax::LlvmType;
use cranelift_codegen::ir::{self, AbiParam, ArgumentPurpose, Signature, types};
use cranelift_codegen::isa::CallConv;
use irc_ir::{Type, Types};
use smallvec::{SmallVec, smallvec};

pub(super) const IS_X86_64: bool = cfg!(target_arch = "x86_64");
pub(super) const INTEGER_REGISTERS: u32 = if IS_X86_64 { 6 } else { 8 };
pub(super) const FLOAT_REGISTERS: u32 = 8;
/// A whole vector register.
pub(super) const VECTOR: ir::Type = types::I8X16;
/// Both machines have at least so many registers of each class for results.
const RESULT_REGISTERS: usize = 2;

/// A register's type, and the offset of the bytes that it holds. It may be wider than they are.
pub(super) type Chunks = SmallVec<[(ir::Type, u64); 2]>;

/// How one value travels.
pub(super) enum Form {
    Nothing,
    /// Each of its scalars by itself.
    Scalars,
    Chunks(Chunks),
    /// Cranelift copies so many bytes to the stack.
    OnStack(u32),
    /// In memory that the callee only reads, or for a result in the caller's memory.
    Address,
    /// As the address of a copy that the callee may write.
    Copy,
}

/// The registers and the bytes of stack that parameters have taken.
#[derive(Clone, Copy, Default)]
pub(super) struct Used {
    pub integers: u32,
    pub floats: u32,
    pub stack: u32,
}

pub(super) struct Abi {
    pub signature: Signature,
    /// Each parameter's type, its form, and its first position in the signature.
    pub params: Vec<(Type, Form, usize)>,
    pub result: (Type, Form),
    pub used: Used,
    pub is_variadic: bool,
    /// Set if other compilers would pass something differently, so that only Cranelift's code may be on the other side. It
    /// completes a sentence that starts with "it".
    pub deviation: Option<&'static str>,
}

const WIDE_VECTOR: &str = "passes a vector of more than 128 bits in a register";
const NOT_C: &str = "passes an aggregate by another convention than C's";

impl Abi {
    pub fn new(types: &Types, convention: &Convention) -> Self {
        let mut abi = Self {
            signature: Signature::new(CallConv::SystemV),
            params: Vec::new(),
            result: (convention.result, Form::Nothing),
            used: Used::default(),
            is_variadic: convention.fixed.is_some(),
            deviation: None,
        };
        abi.result.1 = abi.add_result(types, convention.result, &convention.returning);
        for (ty, passing) in &convention.params {
            let (form, first) = abi.add_param(types, *ty, passing);
            abi.params.push((*ty, form, first));
        }
        abi
    }

    /// For a variadic definition, adds a parameter for each register that the fixed ones leave: first the integers, then the floats.
    pub fn taking_all_registers(mut self) -> Self {
        if self.is_variadic {
            let fixed = self.used;
            (fixed.integers..INTEGER_REGISTERS).for_each(|_| self.push(AbiParam::new(types::I64)));
            (fixed.floats..FLOAT_REGISTERS).for_each(|_| self.push(AbiParam::new(VECTOR)));
            self.used = fixed;
        }
        self
    }

    fn push(&mut self, param: AbiParam) {
        let (ty, Used { integers, floats, stack }) = (param.value_type, &mut self.used);
        match param.purpose {
            ArgumentPurpose::StructArgument(size) => *stack += size,
            ArgumentPurpose::StructReturn if !IS_X86_64 => {}
            _ if ty.is_int() && *integers < INTEGER_REGISTERS => *integers += 1,
            _ if !ty.is_int() && *floats < FLOAT_REGISTERS => *floats += 1,
            _ => *stack = stack.next_multiple_of(ty.bytes().max(8)) + ty.bytes().max(8),
        }
        self.signature.params.push(param);
    }

    fn add_result(&mut self, types: &Types, ty: Type, returning: &Returning) -> Form {
        match returning {
            Returning::Nothing => return Form::Nothing,
            Returning::Value(attribute) => {
                let scalars = scalars_of(types, ty);
                let fits = scalars.len() <= RESULT_REGISTERS;
                self.deviation = (!fits || holds_vector(types, ty)).then_some(NOT_C);
                if fits {
                    self.signature.returns.extend(scalars.iter().map(|it| extended(it.0, *attribute)));
                    return Form::Scalars;
                }
            }
            Returning::Pieces(pieces) if pieces.iter().any(is_wide) => self.deviation = Some(WIDE_VECTOR),
            Returning::Pieces(pieces) => {
                let chunks: Chunks = pieces.iter().flat_map(chunks).collect();
                self.signature.returns.extend(chunks.iter().map(|it| AbiParam::new(it.0)));
                return Form::Chunks(chunks);
            }
            Returning::Memory => {}
            Returning::InSpace(_) => unreachable!("the host has one address space"),
        }
        self.push(AbiParam::special(POINTER, ArgumentPurpose::StructReturn));
        Form::Address
    }

    fn add_param(&mut self, types: &Types, ty: Type, passing: &Passing) -> (Form, usize) {
        let (form, params): (_, SmallVec<[AbiParam; 4]>) = match passing {
            Passing::Nothing => (Form::Nothing, smallvec![]),
            Passing::Value(attribute) => {
                if holds_vector(types, ty) || (types.is_aggregate(ty) && !IS_X86_64) {
                    self.deviation = Some(NOT_C);
                }
                (Form::Scalars, scalars_of(types, ty).iter().map(|it| extended(it.0, *attribute)).collect())
            }
            Passing::Pieces(pieces) => {
                if pieces.iter().any(is_wide) {
                    self.deviation = Some(WIDE_VECTOR);
                }
                let chunks = match pieces[..] {
                    [piece] if !IS_X86_64 => self.keep_together(piece, types.size(ty)),
                    _ => pieces.iter().flat_map(chunks).collect(),
                };
                let params = chunks.iter().map(|it| AbiParam::new(it.0)).collect();
                (Form::Chunks(chunks), params)
            }
            &Passing::Byval(align) if IS_X86_64 => {
                if align > STACK_ALIGN {
                    self.deviation = Some("passes an aggregate on the stack that is aligned to more than 16 bytes");
                } else if !self.used.stack.is_multiple_of(align) {
                    self.push(AbiParam::special(POINTER, ArgumentPurpose::StructArgument(8)));
                }
                let size = types.size(ty).next_multiple_of(8).min(1 << 30) as u32;
                (Form::OnStack(size), smallvec![AbiParam::special(POINTER, ArgumentPurpose::StructArgument(size))])
            }
            Passing::Byval(_) => {
                self.deviation = Some(NOT_C);
                (Form::Copy, smallvec![AbiParam::new(POINTER)])
            }
            Passing::Copy => (Form::Copy, smallvec![AbiParam::new(POINTER)]),
            Passing::ReadOnly => (Form::Address, smallvec![AbiParam::new(POINTER)]),
            Passing::ByRef | Passing::InSpace(_) => unreachable!("only a GPU has these"),
        };
        let first = self.signature.params.len();
        params.into_iter().for_each(|param| self.push(param));
        (form, first)
    }

    /// On AArch64, an aggregate is either all in registers, or else on the stack as it lies in memory.
    fn keep_together(&mut self, piece: Piece, size: u64) -> Chunks {
        let (chunks, is_pair) = (chunks(&piece), matches!(piece.ty, LlvmType::Int(128)));
        let word = if chunks[0].0.is_int() { types::I64 } else { types::F64 };
        let free =
            |used: Used| if word.is_int() { INTEGER_REGISTERS - used.integers } else { FLOAT_REGISTERS - used.floats };
        if is_pair && !self.used.integers.is_multiple_of(2) {
            self.push(AbiParam::new(word));
        }
        if chunks.len() as u32 <= free(self.used) || chunks.len() == 1 {
            return chunks;
        }
        (0..free(self.used)).for_each(|_| self.push(AbiParam::new(word)));
        if (is_pair || piece.attribute == Attribute::AlignStack(16)) && !self.used.stack.is_multiple_of(16) {
            self.push(AbiParam::new(word));
        }
        (0..size.div_ceil(8)).map(|index| (word, 8 * index)).collect()
    }
}

fn extended(scalar: Type, attribute: Attribute) -> AbiParam {
    match (AbiParam::new(machine_type(scalar)), attribute) {
        (param, Attribute::SignExtend) => param.sext(),
        (param, Attribute::ZeroExtend) => param.uext(),
        (param, _) => param,
    }
}

fn holds_vector(types: &Types, ty: Type) -> bool {
    crate::convention::any_part(types, ty, 0, &|part, _| part.is_vector())
}

/// The register for one of LLVM's scalar types, and the bytes of it that count.
fn register(word: &str) -> (ir::Type, u64) {
    match word {
        "half" => (types::F32, 2),
        "float" => (types::F32, 4),
        "double" | "<2 x float>" => (types::F64, 8),
        "i1" | "i8" => (types::I64, 1),
        "i16" => (types::I64, 2),
        "i32" => (types::I64, 4),
        _ => (types::I64, 8),
    }
}

fn is_wide(piece: &Piece) -> bool {
    matches!(piece.ty, LlvmType::Vector(..)) && chunks(piece).len() > 1
}

fn chunks(piece: &Piece) -> Chunks {
    let (count, (ty, stride)) = match piece.ty {
        LlvmType::Word(word) => (1, register(word)),
        LlvmType::Array(count, word) => (count, register(word)),
        LlvmType::Int(bits) => (bits.div_ceil(64), (types::I64, 8)),
        LlvmType::Vector(lanes, word) => match u64::from(lanes) * register(word).1 {
            ..=8 => (1, (types::F64, 8)),
            bytes => (bytes / 16, (VECTOR, 16)),
        },
        LlvmType::Pointer(_) | LlvmType::Aggregate(..) => unreachable!("no piece has such a type"),
    };
    (0..count).map(|index| (ty, piece.offset + index * stride)).collect()
}
