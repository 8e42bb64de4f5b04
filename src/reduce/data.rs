//! Edits of initializers and types.

use super::Sites;
use irc_ir::{Body, Constant, Image, Module, Op, StructId, Type, TypeKind, Types};

pub(super) fn clear_initializers(module: &mut Module, sites: &mut Sites) {
    let initialized = module.globals.values_mut().filter(|global| global.init != Image::default());
    initialized.filter(|_| sites.take()).for_each(|global| global.init = Image::default());
}

/// The scalars of a value that are not zero, each with its offset. It does not walk the zeros of a huge array.
fn scalars(types: &Types, image: &Image, ty: Type, base: u64, visit: &mut impl FnMut(u64, Constant)) {
    let end = image.addresses().last().map_or(0, |last| last.0 + 1).max(image.bytes().len() as u64);
    match types.size(ty) {
        size if image.is_zero(base, size) => {}
        size if !types.is_aggregate(ty) => image.scalar(base, size).into_iter().for_each(|value| visit(base, value)),
        _ => {
            let members = types.members(ty).take_while(|&(_, offset)| base + offset < end);
            members.for_each(|(member, offset)| scalars(types, image, member, base + offset, visit));
        }
    }
}

pub(super) fn clear_scalars(module: &mut Module, sites: &mut Sites) {
    for global in module.globals.values_mut() {
        let old = std::mem::take(&mut global.init);
        scalars(&module.types, &old, global.ty, 0, &mut |offset, value| {
            if !sites.take() {
                global.init.append(offset, &value);
            }
        });
    }
}

/// Cuts a global down to its first member, or an array to half its length or to one element less.
pub(super) fn shrink_globals(module: &mut Module, sites: &mut Sites) {
    let types = &mut module.types;
    for global in module.globals.values_mut() {
        if !types.is_aggregate(global.ty) || types.member_count(global.ty) == 0 {
            continue;
        }
        let mut smaller = Vec::new();
        if let Some((element, length)) = types.as_array(global.ty) {
            let lengths = [(length <= 16).then_some(length - 1), Some(length / 2)];
            smaller.extend(lengths.into_iter().flatten().map(|length| types.array(element, length)));
        }
        smaller.push(types.member(global.ty, 0).0);
        // The printer writes only as much of the initializer as the type has.
        if let Some(ty) = smaller.into_iter().filter(|_| sites.take()).last()
            && types.complete(ty).is_ok()
        {
            global.ty = ty;
        }
    }
}

/// Drops a field that no instruction names, with the operands and initializers that give its values.
pub(super) fn drop_fields(module: &mut Module, sites: &mut Sites) {
    let fields = module.types.structs.iter().flat_map(|(id, def)| (0..def.fields.len()).map(move |index| (id, index)));
    let Some((id, index)) = fields.filter(|_| sites.take()).last() else { return };
    let (old, field) = (&module.types, Dropped { id, index });
    let mut bodies: Vec<_> = module.functions.values().map(|function| function.body.clone()).collect();
    if bodies.iter_mut().try_for_each(|body| field.take_out(old, body)).is_none() {
        return;
    }
    module.functions.values_mut().zip(bodies).for_each(|(function, body)| function.body = body);
    let mut new = old.emptied();
    new.structs = old.structs.clone();
    new.structs[id].fields.remove(index);
    old.all().for_each(|ty| _ = new.intern(old.kind(ty).clone()));
    old.all().for_each(|ty| _ = new.complete(ty));
    for global in module.globals.values_mut() {
        let image = std::mem::take(&mut global.init);
        scalars(old, &image, global.ty, 0, &mut |offset, value| {
            field.moved(old, &new, global.ty, offset).into_iter().for_each(|at| global.init.append(at, &value));
        });
    }
    module.types = new;
}

struct Dropped {
    id: StructId,
    index: usize,
}

impl Dropped {
    fn is_in(&self, types: &Types, ty: Type) -> bool {
        matches!(types.kind(ty), TypeKind::Struct(id, _) if *id == self.id)
    }

    /// Fails if an instruction names the field.
    fn take_out(&self, types: &Types, body: &mut Body) -> Option<()> {
        for value in body.values.keys() {
            let subject = body[value].args.first().map_or(Type::VOID, |&arg| body.ty(arg));
            let inst = &mut body[value];
            let (owner, index) = match &mut inst.op {
                Op::Make | Op::New if self.is_in(types, inst.ty) && self.index < inst.args.len() => {
                    inst.args.remove(self.index);
                    continue;
                }
                Op::Get(index) | Op::With(index) | Op::GetField(index) | Op::SetField(index) => (subject, index),
                Op::Field(owner, index) => (*owner, index),
                _ => continue,
            };
            if self.is_in(types, owner) {
                *index = self.kept((*index).into())? as u32;
            }
        }
        Some(())
    }

    /// Where the scalar that was at `offset` in a value of `ty` is now, unless it was in the field.
    fn moved(&self, old: &Types, new: &Types, ty: Type, offset: u64) -> Option<u64> {
        if !old.is_aggregate(ty) {
            return Some(0);
        }
        let index = match old.as_array(ty) {
            Some((element, _)) => offset / old.size(element),
            None => old.fields(ty).iter().rposition(|field| field.offset <= offset)? as u64,
        };
        let kept = if self.is_in(old, ty) { self.kept(index)? } else { index };
        let (member, start) = old.member(ty, index);
        Some(new.member(ty, kept).1 + self.moved(old, new, member, offset - start)?)
    }

    /// The new position of a field of the struct.
    fn kept(&self, index: u64) -> Option<u64> {
        (index != self.index as u64).then(|| index - u64::from(index > self.index as u64))
    }
}
