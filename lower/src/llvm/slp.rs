//! Keeps the SLP vectorizer out of the functions that have the attribute [`SKIPS_SLP`].
//!
//! LLVM's only way to say so is `noimplicitfloat`. That also stops the loop vectorizer and weakens the code generator, so the
//! functions have it only between those two.

use super::api::{Api, Ref};
use crate::emit::SKIPS_SLP;
use std::ffi::c_uint;

const FUNCTION_INDEX: c_uint = c_uint::MAX;
const NO_VECTORS: &str = "noimplicitfloat";

/// Runs `passes` while the marked functions cannot be vectorized.
///
/// # Safety
/// The module must be live, and belong to the context.
pub(super) unsafe fn while_excluded<T>(api: &Api, context: Ref, module: Ref, passes: impl FnOnce() -> T) -> T {
    // SAFETY: the module owns every function. They are listed anew after the passes, which may delete some.
    unsafe {
        let present = |function: Ref| (!function.is_null()).then_some(function);
        let (name, length) = (SKIPS_SLP.as_ptr().cast(), SKIPS_SLP.len() as c_uint);
        let marked = || {
            let first = present((api.LLVMGetFirstFunction)(module));
            std::iter::successors(first, move |&it| present((api.LLVMGetNextFunction)(it)))
                .filter(move |&it| !(api.LLVMGetStringAttributeAtIndex)(it, FUNCTION_INDEX, name, length).is_null())
        };
        let kind = (api.LLVMGetEnumAttributeKindForName)(NO_VECTORS.as_ptr().cast(), NO_VECTORS.len());
        let attribute = (api.LLVMCreateEnumAttribute)(context, kind, 0);
        marked().for_each(|function| (api.LLVMAddAttributeAtIndex)(function, FUNCTION_INDEX, attribute));
        let result = passes();
        marked().for_each(|function| (api.LLVMRemoveEnumAttributeAtIndex)(function, FUNCTION_INDEX, kind));
        result
    }
}
