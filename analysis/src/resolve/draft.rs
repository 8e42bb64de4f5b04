//! The body of an instance, between the look-up of its callees and the copy that goes into the module.
//!
//! Look-ups find new instances, so they are made on one thread. Copying the bodies takes longer, and is shared among all.

use irc_ir::{Arena, Body, FuncId, Op, Type, Value};
use std::borrow::Cow;

pub(super) struct Draft<'m> {
    pub instance: FuncId,
    /// The method's own body, unless that is generic.
    pub body: Cow<'m, Body>,
    /// The operation and the type that each call and each address resolves to.
    pub resolved: Vec<(Value, (Op, Type))>,
}

impl Draft<'_> {
    pub fn into_body(self) -> Body {
        let mut body = self.body.into_owned();
        for (value, (op, ty)) in self.resolved {
            (body[value].op, body[value].ty) = (op, ty);
        }
        // This also enters the new addresses in the table of constants.
        body.compact();
        body.late = Arena::default();
        body
    }
}
