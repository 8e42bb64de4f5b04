//! The parameters of an LLVM function.

use crate::syntax::LlvmType;
use irc_ir::Layout;
use std::fmt::{self, Display, Formatter};

/// An LLVM attribute of a parameter or a result. It is written with a space before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    None,
    SignExtend,
    ZeroExtend,
    NoAlias,
    AlignStack(u32),
    Byval(Layout),
    ByRef(Layout),
    ReadOnly(Layout),
    Result(Layout),
}

impl Attribute {
    pub fn is_byval(self) -> bool {
        matches!(self, Attribute::Byval(_))
    }

    pub fn is_extension(self) -> bool {
        matches!(self, Attribute::SignExtend | Attribute::ZeroExtend)
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Attribute::None => Ok(()),
            Attribute::SignExtend => f.write_str(" signext"),
            Attribute::ZeroExtend => f.write_str(" zeroext"),
            Attribute::NoAlias => f.write_str(" noalias"),
            Attribute::AlignStack(align) => write!(f, " alignstack({align})"),
            Attribute::Byval(Layout { size, align }) => write!(f, " byval([{size} x i8]) align {align}"),
            Attribute::ByRef(Layout { size, align }) => write!(f, " byref([{size} x i8]) align {align}"),
            Attribute::ReadOnly(Layout { size, align }) => {
                write!(f, " noalias nocapture readonly align {align} dereferenceable({size})")
            }
            Attribute::Result(Layout { size, align }) => write!(f, " noalias sret([{size} x i8]) align {align}"),
        }
    }
}

/// One parameter of the LLVM function.
#[derive(Clone, Copy)]
pub(crate) struct Wire<'m> {
    pub ty: LlvmType<'m>,
    pub attribute: Attribute,
}

impl Display for Wire<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.ty.fmt(f)?;
        self.attribute.fmt(f)
    }
}
