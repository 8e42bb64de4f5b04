//! Makes a module's code that of a shared library, which is what irc's loader takes.
//!
//! An executable's code finds its thread-locals at fixed distances from the thread pointer, and only the system's loader can put
//! them there.

use super::api::{Api, Ref};
use super::items::{Kind, declared};
use std::ffi::c_int;
use std::ptr::null_mut;

const GENERAL_DYNAMIC: c_int = 1;

/// # Safety
/// The module must be live and verified.
pub(super) unsafe fn prepare(api: &Api, module: Ref) {
    // SAFETY: the module owns every handle, and each of its flags is a node of a behaviour, a name and a value.
    unsafe {
        let mut flags =
            vec![null_mut(); (api.LLVMGetNamedMetadataNumOperands)(module, c"llvm.module.flags".as_ptr()) as usize];
        (api.LLVMGetNamedMetadataOperands)(module, c"llvm.module.flags".as_ptr(), flags.as_mut_ptr());
        for flag in flags {
            let mut length = 0;
            let name = (api.LLVMGetMDString)((api.LLVMGetOperand)(flag, 1), &mut length);
            if !name.is_null() && std::slice::from_raw_parts(name.cast::<u8>(), length as usize) == b"PIE Level" {
                let zero = (api.LLVMConstInt)((api.LLVMTypeOf)((api.LLVMGetOperand)(flag, 2)), 0, 0);
                (api.LLVMReplaceMDNodeOperandWith)(flag, 2, (api.LLVMValueAsMetadata)(zero));
            }
        }
        declared(api, module, Kind::Variables)
            .filter(|&it| (api.LLVMIsThreadLocal)(it) != 0)
            .for_each(|it| (api.LLVMSetThreadLocalMode)(it, GENERAL_DYNAMIC));
    }
}
