//! How parameters and results cross a call.

use super::attributes::Extension;
use super::{Attributes, Reader, Ty};
use crate::refusal::{Imported, unsupported};
use irc_ir::{Param, Side, Signature, Type};

/// One parameter, argument or result: what LLVM says, and what irc passes for it.
#[derive(Clone, Copy)]
pub struct Passing {
    pub ty: Ty,
    pub param: Param,
    /// An integer that travels with its sign extended.
    pub signed: bool,
    /// For `byval`, the type pointed to and its alignment.
    pub byval: Option<(Ty, u32)>,
    sret: bool,
}

/// The type of a function, or of a call.
pub struct Prototype {
    pub params: Vec<Passing>,
    pub result: Passing,
    pub variadic: bool,
}

impl Prototype {
    /// Whether the result goes where the first parameter points. The C convention then returns that pointer.
    pub fn has_sret(&self) -> bool {
        self.result.ty == Ty::Void && self.params.first().is_some_and(|first| first.sret)
    }

    pub fn signature(&self) -> Signature {
        Signature {
            params: self.params.iter().map(|passing| passing.param).collect(),
            result: if self.has_sret() { Type::PTR.into() } else { self.result.param },
            variadic: self.variadic,
        }
    }
}

impl Reader<'_> {
    pub fn parameter(&mut self, ty: Ty, attributes: &Attributes, at: usize) -> Imported<Passing> {
        if ty != Ty::Void && !self.is_register_type(ty) {
            return unsupported(at, "a parameter or result of a type that the C convention does not pass directly");
        }
        let mut passing = self.passing(ty, attributes);
        if let Some(pointee) = attributes.byval {
            let align = attributes.align.unwrap_or_else(|| self.align(pointee));
            passing.param = self.byval_struct(pointee, align, at)?.into();
            passing.byval = Some((pointee, align));
        }
        Ok(passing)
    }

    pub fn result(&mut self, ty: Ty, attributes: &Attributes, at: usize) -> Imported<Passing> {
        // A struct is returned in the registers that LLVM gives its members only if it has this shape.
        let members = [0, 1, 2].map(|index| self.member(ty, index));
        if let [Some((low, 0)), Some((high, 8)), None] = members
            && self.is_register_type(low)
            && self.is_register_type(high)
            && self.size(ty) <= 16
        {
            return Ok(self.passing(ty, attributes));
        }
        self.parameter(ty, &Attributes { byval: None, ..*attributes }, at)
    }

    fn is_register_type(&self, ty: Ty) -> bool {
        self.file.side == Side::Device
            || matches!(ty, Ty::Int(..=128) | Ty::Float(_) | Ty::Ptr)
            || self.as_vector(ty).is_some_and(|(lane, _)| lane != Ty::BOOL)
    }

    pub fn passing(&mut self, ty: Ty, attributes: &Attributes) -> Passing {
        let narrow = matches!(ty, Ty::Int(2..=16));
        // irc extends every narrow integer argument. One that LLVM passes unextended, such as a small struct, must
        // therefore be given a wide type.
        let is_bare = attributes.extension == Extension::None && self.file.side == Side::Host;
        let held = if narrow && is_bare { Type::I32 } else { self.held(ty) };
        let unsigned = narrow && attributes.extension == Extension::Zero;
        let param = Param { ty: held, unsigned, noalias: attributes.noalias && ty == Ty::Ptr };
        Passing { ty, param, signed: attributes.extension == Extension::Sign, byval: None, sret: attributes.sret }
    }
}
