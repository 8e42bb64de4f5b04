//! Runs passes on only some of a module's functions.
//!
//! LLVM 19 has no call for that. But its passes skip a function that is `optnone`, so the functions to be skipped get that attribute
//! while the passes run.

use super::api::{Api, Ref};
use super::items::{Kind, defined};
use crate::emit::BRANCHY;
use std::ffi::c_uint;

const FUNCTION_INDEX: c_uint = c_uint::MAX;
const SKIPPED: &str = "optnone";

/// Which functions a run of passes is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subset {
    All,
    /// Those with the attribute [`BRANCHY`].
    Branchy,
    Others,
}

/// # Safety
/// The module must be live, and belong to the context. Unless the subset is `All`, `passes` must delete no function.
pub(super) unsafe fn restrict_to<T>(
    api: &Api,
    context: Ref,
    module: Ref,
    subset: Subset,
    passes: impl FnOnce() -> T,
) -> T {
    if subset == Subset::All {
        return passes();
    }
    // SAFETY: the module owns every function, and keeps them while the passes run.
    unsafe {
        let kind = (api.LLVMGetEnumAttributeKindForName)(SKIPPED.as_ptr().cast(), SKIPPED.len());
        let is_left_out = |&function: &Ref| {
            let mark = (api.LLVMGetStringAttributeAtIndex)(
                function,
                FUNCTION_INDEX,
                BRANCHY.as_ptr().cast(),
                BRANCHY.len() as c_uint,
            );
            mark.is_null() == (subset == Subset::Branchy)
                && (api.LLVMGetEnumAttributeAtIndex)(function, FUNCTION_INDEX, kind).is_null()
        };
        let left_out = Vec::from_iter(defined(api, module, Kind::Functions).filter(is_left_out));
        let attribute = (api.LLVMCreateEnumAttribute)(context, kind, 0);
        left_out.iter().for_each(|&function| (api.LLVMAddAttributeAtIndex)(function, FUNCTION_INDEX, attribute));
        let result = passes();
        left_out.iter().for_each(|&function| (api.LLVMRemoveEnumAttributeAtIndex)(function, FUNCTION_INDEX, kind));
        result
    }
}
