//! Iteration over an LLVM module's functions and variables.

use super::api::{Api, Ref};

pub(super) enum Kind {
    Functions,
    Variables,
}

/// One of LLVM's linked lists, which end in null.
///
/// # Safety
/// `first` is null or a handle that `next` takes, and the list must stay live while the result is used.
pub(super) unsafe fn list(first: Ref, next: unsafe extern "C" fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    let present = |item: Ref| (!item.is_null()).then_some(item);
    // SAFETY: the caller vouches for the list.
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

/// The items that a module declares or defines.
///
/// # Safety
/// The module must stay live while the result is used.
pub(super) unsafe fn declared(api: &Api, module: Ref, kind: Kind) -> impl Iterator<Item = Ref> {
    // SAFETY: the caller vouches for the module, which owns each item.
    unsafe {
        match kind {
            Kind::Functions => list((api.LLVMGetFirstFunction)(module), api.LLVMGetNextFunction),
            Kind::Variables => list((api.LLVMGetFirstGlobal)(module), api.LLVMGetNextGlobal),
        }
    }
}

/// The items that a module defines.
///
/// # Safety
/// The module must stay live while the result is used.
pub(super) unsafe fn defined(api: &Api, module: Ref, kind: Kind) -> impl Iterator<Item = Ref> {
    // SAFETY: the caller vouches for the module, which owns each item.
    unsafe { declared(api, module, kind).filter(|&item| (api.LLVMIsDeclaration)(item) == 0) }
}
