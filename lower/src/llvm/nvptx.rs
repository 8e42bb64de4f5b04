//! Changes to an LLVM module that the back end for NVIDIA's GPUs needs.

use super::api::{Api, Ref};
use super::items::{Kind, defined, list};
use super::library::{EXTERNAL_LINKAGE, name_of};
use super::ptx::DECLARED_AHEAD;
use rustc_hash::FxHashMap;
use std::ffi::CString;

/// The `__nvvm_reflect` queries that LLVM answers with no, and NVIDIA's compiler with yes.
const PRECISE: [&[u8]; 2] = [b"__CUDA_PREC_SQRT\0", b"__CUDA_PREC_DIV\0"];

/// Makes libdevice's square roots and divisions the correctly rounded ones.
///
/// # Safety
/// The module must be live.
pub(super) unsafe fn ask_for_precision(api: &Api, module: Ref) {
    // SAFETY: the module owns every value here, and each is asked only what its kind can answer.
    unsafe {
        let reflect = (api.LLVMGetNamedFunction)(module, c"__nvvm_reflect".as_ptr());
        if reflect.is_null() {
            return;
        }
        for call in list((api.LLVMGetFirstUse)(reflect), api.LLVMGetNextUse).map(|it| (api.LLVMGetUser)(it)) {
            // The first operand leads through casts to a variable, and that of a variable is its initial value.
            let operands = std::iter::successors(Some(call), |&value| operands(api, value).next());
            let text = operands.take(8).find(|&value| !(api.LLVMIsAConstantDataArray)(value).is_null());
            let mut length = 0;
            let start = text.map(|text| (api.LLVMGetAsString)(text, &mut length).cast::<u8>());
            if start.is_some_and(|start| PRECISE.contains(&std::slice::from_raw_parts(start, length))) {
                (api.LLVMReplaceAllUsesWith)(call, (api.LLVMConstInt)((api.LLVMTypeOf)(call), 1, 0));
            }
        }
    }
}

/// The back end aborts on variables whose initial values refer to each other. One of each cycle is replaced by a declaration
/// under another name, which [`ptx::correct`](super::ptx::correct) turns into a forward declaration.
///
/// # Safety
/// The module must be live, and optimized already, or LLVM would take the two names for two variables.
pub(super) unsafe fn break_cycles(api: &Api, module: Ref) {
    // SAFETY: the module owns every value here, and each is asked only what its kind can answer.
    unsafe {
        let is_variable = |value: Ref| !(api.LLVMIsAGlobalVariable)(value).is_null();
        // A depth-first search, in which `true` marks the values on the path.
        let (mut seen, mut closing) = (FxHashMap::<Ref, bool>::default(), irc_ir::OrderedSet::default());
        let mut pending = Vec::from_iter(defined(api, module, Kind::Variables).map(|variable| (variable, true)));
        while let Some((value, is_entered)) = pending.pop() {
            match (seen.get(&value), is_entered) {
                (_, false) => _ = seen.insert(value, false),
                (Some(true), _) => _ = closing.insert(value),
                (Some(false), _) => {}
                (None, _) if is_variable(value) => {
                    seen.insert(value, true);
                    pending.push((value, false));
                    pending.extend(operands(api, value).map(|initial| (initial, true)));
                }
                (None, _) if (api.LLVMIsAFunction)(value).is_null() => {
                    pending.extend(operands(api, value).map(|part| (part, true)));
                }
                (None, _) => {}
            }
        }
        for variable in closing {
            let name = CString::new(name_of(api, variable) + DECLARED_AHEAD).unwrap_or_default();
            let (ty, space) =
                ((api.LLVMGlobalGetValueType)(variable), (api.LLVMGetPointerAddressSpace)((api.LLVMTypeOf)(variable)));
            let declaration = (api.LLVMAddGlobalInAddressSpace)(module, ty, name.as_ptr(), space);
            (api.LLVMSetAlignment)(declaration, (api.LLVMGetAlignment)(variable));
            (api.LLVMReplaceAllUsesWith)(variable, declaration);
            (api.LLVMSetLinkage)(variable, EXTERNAL_LINKAGE);
        }
    }
}

/// # Safety
/// The value must stay live while the result is used.
unsafe fn operands(api: &Api, value: Ref) -> impl Iterator<Item = Ref> {
    // SAFETY: only a user has operands, and it has as many as it says.
    unsafe {
        let count = if (api.LLVMIsAUser)(value).is_null() { 0 } else { (api.LLVMGetNumOperands)(value) };
        (0..count as u32).map(move |position| (api.LLVMGetOperand)(value, position))
    }
}
