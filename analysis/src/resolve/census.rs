//! Detects early that a module would have too many instances.
//!
//! A few lines of generic code can ask for billions of instances, and their bodies would fill the memory long before the
//! limit is reached. So once there are many, the rest are first counted by dispatch alone, which copies no body.

use super::site::Site;
use super::{InstanceKey, MAX_INSTANCES, Resolver};
use irc_ir::dispatch::{Found, Layer};
use irc_ir::{Callee, EntityRef, FuncId, Side, Type};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// The number of instances at which the rest are counted.
pub(super) const COUNT_FROM: usize = 1 << 15;

/// A call or a launch in a method, with the types of its arguments.
type Call = (Callee, Layer, Side, Vec<Type>);

impl Resolver<'_> {
    /// The method in which the calls of the pending instances pass the limit, if they do.
    pub(super) fn find_excess(&self) -> Option<FuncId> {
        // Only a hash of each instance is kept. Two that have the same count as one, which merely delays the error.
        let (source, mut types) = (self.source, self.module.types.clone());
        let mut instances: FxHashSet<u64> = self.instances.iter().map(|key| FxBuildHasher.hash_one(key)).collect();
        let mut pending = Vec::from_iter(self.pending.iter().map(|id| self.instances[id.index()].clone()));
        let mut calls = FxHashMap::<(FuncId, Side), Vec<Call>>::default();
        while let Some(InstanceKey { method, type_args, side }) = pending.pop() {
            for (callee, top, side, args) in calls.entry((method, side)).or_insert_with(|| self.calls_in(method, side))
            {
                let (mut callee, mut args) = (callee.clone(), args.clone());
                let mut is_too_deep = false;
                for ty in callee.type_args.iter_mut().chain(&mut args).filter(|_| !type_args.is_empty()) {
                    *ty = types.substitute(*ty, &type_args);
                    is_too_deep |= types.is_too_deep(*ty);
                }
                // Resolution has a better message for types that grow without end.
                if is_too_deep {
                    return None;
                }
                let Ok(Found::Method(choice)) =
                    self.methods.sets.look_up(source, &types, *top, &callee, &args, irc_ir::Type::UNKNOWN)
                else {
                    continue;
                };
                let key = InstanceKey::new(source, choice, *side);
                if instances.insert(FxBuildHasher.hash_one(&key)) && !self.elsewhere.contains(&key) {
                    pending.push(key);
                }
            }
            if instances.len() > MAX_INSTANCES {
                return Some(method);
            }
        }
        None
    }

    fn calls_in(&self, method: FuncId, side: Side) -> Vec<Call> {
        let body = &self.source.functions[method].body;
        let call = |value| {
            let Site { callee, top, side, args, .. } = Site::at(self.source, self.tables, method, side, body, value)?;
            Some((callee.clone(), top, side, args.iter().map(|&arg| body.ty(arg)).collect()))
        };
        body.insts().filter_map(call).collect()
    }
}
