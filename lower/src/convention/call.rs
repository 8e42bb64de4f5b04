//! Chooses how each parameter and the result of one function are passed.

use super::passing::{MAX_DIRECT_SCALARS, Passing, Piece, Returning, any_part};
use super::wire::{Attribute, Wire};
use super::{aarch64, amdgcn, nvptx64, x86_64};
use crate::Target;
use crate::layout::is_large;
use crate::syntax::{LlvmType, commas, scalar_word};
use irc_ir::{Host, Keyword, Layout, Param, Signature, Space, Type, Types};
use smallvec::{SmallVec, smallvec};
use std::fmt::{self, Display};

/// The properties of the machine that a calling convention depends on.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub target: Target,
    /// The width of the host's vector registers.
    pub vector_bits: u32,
}

/// How a function passes and returns aggregates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// As values, or by read-only pointer when large. Only for functions all of whose callers are known.
    Cheapest,
    Direct,
    Byval,
    C,
}

/// How one function is defined, or one call is made.
pub(crate) struct Convention<'m> {
    types: &'m Types,
    pub params: Vec<(Type, Passing)>,
    pub result: Type,
    pub returning: Returning,
    /// For a variadic function, how many of `params` are fixed.
    pub fixed: Option<usize>,
    /// The address space of the memory that aggregates are passed and returned in.
    pub memory_space: u32,
}

impl<'m> Convention<'m> {
    pub fn new(
        types: &'m Types,
        machine: Machine,
        style: Style,
        params: impl Iterator<Item = Param>,
        result: Param,
    ) -> Self {
        let target = machine.target;
        // NEC's C compiler gives even an empty struct its register.
        let is_dropped =
            |ty: Type| types.size(ty) == 0 && !(ty.is_value() && (style, target) == (Style::C, Target::Ve));
        let fits_a_value = |ty: Type| match style {
            _ if !target.is_host() && has_mask(types, ty) => false,
            Style::Direct => types.scalar_count(ty) <= MAX_DIRECT_SCALARS,
            _ => !is_large(types, ty),
        };
        let is_in_float_register = |ty: Type| ty.is_half() && style != Style::Cheapest && target != Target::Ve;
        let is_c_vector = |ty: Type| ty.is_vector() && style == Style::C && target != Target::Ve;
        let vector = |ty: Type| vector_piece(types, machine, ty);
        let extension =
            |param: Param| if style == Style::Cheapest { Attribute::None } else { extension(target, param) };
        let space = |ty: Type| pointer_space(target, ty).filter(|_| style != Style::Cheapest);
        let returning = match (result.ty, style, target) {
            (ty, ..) if is_dropped(ty) => Returning::Nothing,
            (ty, ..) if is_in_float_register(ty) => Returning::Pieces(smallvec![Piece::new(LlvmType::Word("half"), 0)]),
            (ty, ..) if is_c_vector(ty) => {
                vector(ty).map_or(Returning::Memory, |piece| Returning::Pieces(smallvec![piece]))
            }
            (ty, ..) if !types.is_aggregate(ty) => {
                space(ty).map_or(Returning::Value(extension(result)), Returning::InSpace)
            }
            (ty, Style::C, Target::Host(Host::X86_64)) => x86_64::returning(types, ty),
            (ty, Style::C, Target::Host(Host::Aarch64)) => aarch64::returning(types, ty),
            (ty, Style::C, Target::Amdgcn(_)) => amdgcn::returning(types, ty),
            (_, Style::C, Target::Ve) => Returning::Memory,
            (ty, Style::C | Style::Direct | Style::Byval, Target::Nvptx64(_)) => nvptx64::returning(types, ty),
            (ty, _, Target::Host(Host::X86_64)) if fits_a_value(ty) && x86_64::returns_on_x87(types, ty) => {
                Returning::Memory
            }
            (ty, ..) if fits_a_value(ty) => Returning::Value(Attribute::None),
            _ => Returning::Memory,
        };
        let (mut x86_64, mut amdgcn) = (x86_64::Registers::new(&returning), amdgcn::Registers::new());
        let mut passing = |param: Param| match (param.ty, style, target) {
            (ty, ..) if is_dropped(ty) => Passing::Nothing,
            (ty, ..) if is_c_vector(ty) => match (vector(ty), target) {
                (Some(piece), _) => {
                    x86_64.take_scalar(if let LlvmType::Int(_) = piece.ty { Type::I32 } else { Type::F64 });
                    amdgcn.take(types, ty);
                    Passing::Pieces(smallvec![piece])
                }
                (None, Target::Host(Host::X86_64)) => Passing::Byval(types.size(ty) as u32),
                (None, _) => Passing::Copy,
            },
            (ty, ..) if !types.is_aggregate(ty) => {
                x86_64.take_scalar(ty);
                amdgcn.take(types, ty);
                if is_in_float_register(ty) {
                    return Passing::Pieces(smallvec![Piece::new(LlvmType::Word("half"), 0)]);
                }
                let restricted = param.noalias && types.is_address(ty);
                let attribute = if restricted { Attribute::NoAlias } else { extension(param) };
                space(ty).map_or(Passing::Value(attribute), Passing::InSpace)
            }
            (ty, Style::C, Target::Host(Host::X86_64)) => x86_64.passing(types, ty),
            (ty, Style::C, Target::Host(Host::Aarch64)) => aarch64::passing(types, ty),
            (ty, Style::C, Target::Amdgcn(_)) => amdgcn.passing(types, ty),
            (ty, Style::Byval | Style::C, _) => Passing::Byval(types.layout(ty).align),
            (ty, Style::Direct, Target::Nvptx64(_)) => nvptx64::direct_passing(types, ty),
            (ty, ..) if fits_a_value(ty) => Passing::Value(Attribute::None),
            _ => Passing::ReadOnly,
        };
        let params = params.map(|param| (param.ty, passing(param))).collect();
        Self { types, params, result: result.ty, returning, fixed: None, memory_space: target.stack_space() }
    }

    /// An accelerator's kernel takes exactly the parameters that the manifest lists.
    pub fn of_kernel(types: &'m Types, target: Target, signature: &Signature) -> Self {
        let passing = |&param: &Param| {
            let passing = match target {
                _ if types.size(param.ty) == 0 => Passing::Nothing,
                Target::Amdgcn(_) if types.is_aggregate(param.ty) => Passing::ByRef,
                _ if types.is_aggregate(param.ty) => Passing::Byval(types.layout(param.ty).align),
                Target::Amdgcn(_) if types.is_address(param.ty) => Passing::InSpace(target.space(Space::Global)),
                _ if param.noalias && param.ty == Type::PTR => Passing::Value(Attribute::NoAlias),
                Target::Ve => Passing::Value(extension(target, param)),
                _ => Passing::Value(Attribute::None),
            };
            (param.ty, passing)
        };
        let (params, memory_space) = (signature.params.iter().map(passing).collect(), target.space(Space::Constant));
        Self { types, params, result: Type::VOID, returning: Returning::Nothing, fixed: None, memory_space }
    }

    /// The LLVM parameters that pass the result and the first `count` parameters.
    pub fn wires(&self, count: usize) -> SmallVec<[Wire<'m>; 8]> {
        let pointer = |space, attribute| Wire { ty: LlvmType::Pointer(space), attribute };
        let mut wires = smallvec![];
        if let Returning::Memory = self.returning {
            wires.push(pointer(self.memory_space, Attribute::Result(self.types.layout(self.result))));
        }
        for (ty, passing) in self.params.iter().take(count) {
            let layout = self.types.layout(*ty);
            match *passing {
                Passing::Nothing => {}
                Passing::Value(attribute) => wires.push(Wire { ty: LlvmType::of(self.types, *ty), attribute }),
                Passing::Pieces(ref pieces) => {
                    wires.extend(pieces.iter().map(|piece| Wire { ty: piece.ty, attribute: piece.attribute }));
                }
                Passing::Byval(align) => {
                    wires.push(pointer(self.memory_space, Attribute::Byval(Layout { align, ..layout })));
                }
                Passing::ByRef => wires.push(pointer(self.memory_space, Attribute::ByRef(layout))),
                Passing::ReadOnly => wires.push(pointer(0, Attribute::ReadOnly(layout))),
                Passing::Copy => wires.push(pointer(0, Attribute::None)),
                Passing::InSpace(space) => wires.push(pointer(space, Attribute::None)),
            }
        }
        wires
    }

    pub fn all_wires(&self) -> SmallVec<[Wire<'m>; 8]> {
        self.wires(self.params.len())
    }

    pub fn result_attribute(&self) -> Attribute {
        if let Returning::Value(attribute) = self.returning { attribute } else { Attribute::None }
    }

    /// The LLVM function's result type.
    pub fn result_type(&self) -> impl Display {
        fmt::from_fn(move |f| match &self.returning {
            Returning::Nothing | Returning::Memory => f.write_str("void"),
            Returning::Value(_) => LlvmType::of(self.types, self.result).fmt(f),
            Returning::InSpace(space) => LlvmType::Pointer(*space).fmt(f),
            Returning::Pieces(pieces) if pieces.len() == 1 => pieces[0].ty.fmt(f),
            Returning::Pieces(pieces) => write!(f, "{{ {} }}", commas(pieces.iter().map(|piece| piece.ty))),
        })
    }

    /// The `...` of a variadic signature, to follow a list of `count` fixed LLVM parameters.
    pub fn ellipsis(&self, count: usize) -> &'static str {
        match (self.fixed, count) {
            (None, _) => "",
            (Some(_), 0) => "...",
            (Some(_), _) => ", ...",
        }
    }

    /// Whether the callee reads an argument through a pointer that the source does not show.
    pub fn passes_memory(&self) -> bool {
        let is_in_memory = |passing: &Passing| {
            matches!(passing, Passing::Byval(_) | Passing::ByRef | Passing::ReadOnly | Passing::Copy)
        };
        self.params.iter().any(|(_, passing)| is_in_memory(passing))
    }
}

/// The register in which C passes a vector, unless it goes through memory.
fn vector_piece(types: &Types, machine: Machine, ty: Type) -> Option<Piece> {
    let (bits, lane) = (8 * types.size(ty), if ty.lane() == Type::BOOL { Type::I8 } else { ty.lane() });
    let carrier = match (machine.target, bits) {
        (Target::Host(Host::X86_64), ..=32) => LlvmType::Int(bits),
        (Target::Host(Host::X86_64), 64) => LlvmType::Word("double"),
        (Target::Host(Host::Aarch64), ..=32) => LlvmType::Int(32),
        (Target::Host(_), _) if bits > machine.vector_bits.into() => return None,
        _ => LlvmType::shaped(ty, scalar_word(lane)),
    };
    Some(Piece::new(carrier, 0))
}

/// Whether the type contains a vector of `bool`s. The accelerators' back ends cannot pass one.
fn has_mask(types: &Types, ty: Type) -> bool {
    types.holds_bool(ty)
        && types.scalar_count(ty) <= MAX_DIRECT_SCALARS
        && any_part(types, ty, 0, &|part, _| part.is_vector())
}

/// Clang's code relies on narrow integers being extended: to 64 bits on VE, not at all on aarch64, elsewhere to 32.
fn extension(target: Target, param: Param) -> Attribute {
    let is_narrow = matches!(param.ty, Type::I8 | Type::I16) || (param.ty, target) == (Type::I32, Target::Ve);
    match param.ty {
        _ if target == Target::Host(Host::Aarch64) => Attribute::None,
        Type::BOOL => Attribute::ZeroExtend,
        _ if is_narrow && param.unsigned => Attribute::ZeroExtend,
        _ if is_narrow => Attribute::SignExtend,
        _ => Attribute::None,
    }
}

/// LLVM's address space for a pointer of this type, unless that is the generic one.
pub(crate) fn pointer_space(target: Target, ty: Type) -> Option<u32> {
    let space = Space::ALL.iter().find(|&&space| Type::pointer_in(space) == ty)?;
    Some(target.space(*space)).filter(|&number| number != 0)
}
