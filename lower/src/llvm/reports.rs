//! Catching LLVM's error reports, and parsing a module.

use super::api::{Api, Owned, Ref};
use super::error::LlvmError;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

const SEVERITY_ERROR: c_int = 0;
const VERIFIER_RETURNS_STATUS: c_int = 2;

/// Collects the errors that LLVM would otherwise print, or exit over.
pub(super) struct Reports {
    pub api: Arc<Api>,
    errors: Mutex<Vec<String>>,
}

impl Reports {
    /// The result is shared, so that the address which LLVM's callbacks hold never moves.
    pub fn new(api: &Arc<Api>) -> Arc<Self> {
        Arc::new(Self { api: Arc::clone(api), errors: Mutex::default() })
    }

    fn as_callback_state(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// # Safety
    /// The context must be live, and must not outlive this.
    pub unsafe fn listen_to(&self, context: Ref) {
        // SAFETY: the caller vouches for both.
        unsafe { (self.api.LLVMContextSetDiagnosticHandler)(context, Self::on_diagnostic, self.as_callback_state()) }
    }

    fn add(&self, error: String) {
        self.errors.lock().unwrap_or_else(PoisonError::into_inner).push(error);
    }

    /// Fails with the errors that were reported since the last call, if any. They say more than the error in `result`.
    pub fn conclude(&self, result: Result<(), String>) -> Result<(), LlvmError> {
        let errors = std::mem::take(&mut *self.errors.lock().unwrap_or_else(PoisonError::into_inner));
        if errors.is_empty() { result } else { Err(errors.join("\n")) }.map_err(LlvmError::Failed)
    }

    unsafe extern "C" fn on_diagnostic(diagnostic: Ref, state: *mut c_void) {
        // SAFETY: the state was registered as a `Reports` that outlives the context.
        unsafe {
            let reports = &*state.cast::<Self>();
            if (reports.api.LLVMGetDiagInfoSeverity)(diagnostic) == SEVERITY_ERROR {
                reports.add(reports.api.take_message((reports.api.LLVMGetDiagInfoDescription)(diagnostic)));
            }
        }
    }
}

/// # Safety
/// `context` must outlive the module.
pub(super) unsafe fn parse(api: &Api, context: Ref, text: &[u8]) -> Result<Owned, LlvmError> {
    let (mut module, mut message) = (null_mut(), null_mut());
    // SAFETY: the parser takes the buffer over, and the module is used only if there is one.
    unsafe {
        let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr().cast(), text.len(), c"irc".as_ptr());
        if (api.LLVMParseIRInContext)(context, buffer, &mut module, &mut message) != 0 {
            return Err(LlvmError::Invalid(api.take_message(message)));
        }
        let module = Owned::new(module, api.LLVMDisposeModule);
        let broken = (api.LLVMVerifyModule)(module.raw, VERIFIER_RETURNS_STATUS, &mut message) != 0;
        let complaint = api.take_message(message);
        if broken { Err(LlvmError::Invalid(complaint)) } else { Ok(module) }
    }
}
