//! Works out where the parts of a type lie, and refuses the types that can have no layout.

use super::{
    BUILTIN, Bound, Field, Info, Layout, MAX_TYPE_DEPTH, MAX_TYPE_PARTS, MAX_TYPE_SIZE, Type, TypeError, TypeKind,
    TypeParam, Types,
};
use crate::EntityRef;

/// What one value holds at all levels. It is kept because a short text can name a type that is too large to walk.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Census {
    pub scalars: u64,
    pub addresses: u64,
    pub references: u64,
    pub bools: u64,
    /// How many bytes its scalars take.
    pub bytes: u64,
    /// The aggregates that have no members. They take no room, so the limit on size does not bound them.
    pub empties: u64,
}

impl Census {
    const REFERENCE: Self = Self { scalars: 1, addresses: 1, references: 1, bools: 0, bytes: 8, empties: 0 };

    pub fn scalar(ty: Type, bytes: u64) -> Self {
        Self {
            scalars: 1,
            addresses: ty.is_pointer().into(),
            bools: (ty == Type::BOOL).into(),
            bytes,
            ..Self::default()
        }
    }

    /// That of an aggregate, from each kind of member and how often it occurs.
    fn of(members: impl IntoIterator<Item = (Census, u64)>) -> Self {
        let sum = members.into_iter().fold(Self::default(), |sum, (member, times)| Self {
            scalars: sum.scalars + member.scalars * times,
            addresses: sum.addresses + member.addresses * times,
            references: sum.references + member.references * times,
            bools: sum.bools + member.bools * times,
            bytes: sum.bytes + member.bytes * times,
            empties: sum.empties.saturating_add(member.empties.saturating_mul(times)),
        });
        Self { empties: sum.empties.max((sum.scalars == 0).into()), ..sum }
    }
}

impl Types {
    /// Checks a type and works out its layout and fields. A generic type has only its arguments checked.
    #[inline]
    pub fn complete(&mut self, ty: Type) -> Result<(), TypeError> {
        if ty.index() < BUILTIN.len() {
            return if ty.is_value() { Ok(()) } else { Err(TypeError::NotAValue) };
        }
        self.complete_value(ty, 0)?;
        // An object's fields are laid out only on demand, since they may name ever larger types.
        if self.is_reference(ty) && !self.is_generic(ty) && self.info[ty].contents.is_none() {
            self.lay_out_fields(ty, 0)?;
        }
        Ok(())
    }

    /// Lays out `ty` as far as `copy` has laid out `twin`, which is the same type in a copy of this table. That succeeded
    /// there, so it cannot fail here.
    pub(crate) fn complete_like(&mut self, ty: Type, copy: &Types, twin: Type) {
        match copy.info[twin] {
            Info { contents: Some(_), .. } => _ = self.complete(ty),
            Info { layout: Some(_), .. } => _ = self.complete_value(ty, 0),
            _ => {}
        }
    }

    fn complete_value(&mut self, ty: Type, depth: u32) -> Result<(), TypeError> {
        let info = self.info.get(ty).ok_or(TypeError::NotAValue)?;
        if depth + info.value_depth.max(info.depth) > MAX_TYPE_DEPTH {
            return Err(TypeError::TooDeep);
        }
        if info.parts > MAX_TYPE_PARTS {
            return Err(TypeError::TooManyParts);
        }
        if info.layout.is_some() {
            return Ok(());
        }
        match self.kind(ty).clone() {
            TypeKind::Param(..) if self.satisfies(ty, None) => Ok(()),
            TypeKind::Array(element, length) if self.satisfies(length, Some(Bound::Length)) => {
                self.complete_value(element, depth + 1)?;
                self.lay_out_array(ty)
            }
            // Every vector that exists has had its layout from the start.
            TypeKind::Vector(_, count) if self.is_generic(ty) && self.satisfies(count, Some(Bound::Length)) => Ok(()),
            TypeKind::Vector(..) => Err(TypeError::NoSuchVector),
            TypeKind::Struct(id, args) => {
                let params = &self.structs.get(id).ok_or(TypeError::NotAValue)?.params;
                // Whether another parameter's argument fits is known only for each instance.
                let fits =
                    |(param, &arg): (&TypeParam, &Type)| self.is_generic(arg) || self.satisfies(arg, param.bound);
                if params.len() != args.len() || !params.iter().zip(&args).all(fits) {
                    return Err(TypeError::WrongArguments);
                }
                self.lay_out_struct(ty, depth)
            }
            _ => Err(TypeError::NotAValue),
        }
    }

    pub(super) fn lay_out_array(&mut self, ty: Type) -> Result<(), TypeError> {
        let Some((element, length)) = self.as_array(ty).filter(|_| !self.is_generic(ty)) else { return Ok(()) };
        let Layout { size, align } = self.layout(element);
        if size.max(1).saturating_mul(length) > MAX_TYPE_SIZE {
            return Err(TypeError::TooLarge);
        }
        let Info { census, value_depth, .. } = self.info[element];
        let info = &mut self.info[ty];
        info.layout = Some(Layout { size: size * length, align });
        (info.census, info.value_depth) = (Census::of([(census, length)]), value_depth + 1);
        Ok(())
    }

    fn lay_out_struct(&mut self, ty: Type, depth: u32) -> Result<(), TypeError> {
        if self.is_generic(ty) {
            return Ok(());
        }
        if self.is_reference(ty) {
            let info = &mut self.info[ty];
            (info.layout, info.census) = (Some(Layout { size: 8, align: 8 }), Census::REFERENCE);
            return Ok(());
        }
        if std::mem::replace(&mut self.info[ty].in_progress, true) {
            return Err(TypeError::ContainsItself);
        }
        let result = self.lay_out_fields(ty, depth);
        self.info[ty].in_progress = false;
        result?;
        let fields = || self.fields(ty).iter().map(|field| &self.info[field.ty]);
        let census = Census::of(fields().map(|info| (info.census, 1)));
        let value_depth = fields().map(|info| info.value_depth + 1).max().unwrap_or(0);
        let info = &mut self.info[ty];
        (info.layout, info.census, info.value_depth) = (info.contents, census, value_depth);
        Ok(())
    }

    fn lay_out_fields(&mut self, ty: Type, depth: u32) -> Result<(), TypeError> {
        let TypeKind::Struct(id, args) = self.kind(ty).clone() else { return Ok(()) };
        let def = self.structs[id].clone();
        let (mut size, mut align, mut fields) = (0u64, def.align.unwrap_or(1), Vec::new());
        for (name, declared) in def.fields {
            let field = self.substitute(declared, &args);
            self.complete_value(field, depth + 1)?;
            let layout = self.layout(field);
            let field_align = if def.packed { 1 } else { layout.align };
            let offset = size.next_multiple_of(field_align.into());
            fields.push(Field { name, ty: field, offset });
            (size, align) = (offset + layout.size, align.max(field_align));
            if size > MAX_TYPE_SIZE {
                return Err(TypeError::TooLarge);
            }
        }
        self.info[ty].fields = fields;
        self.info[ty].contents = Some(Layout { size: size.next_multiple_of(align.into()), align });
        Ok(())
    }
}
