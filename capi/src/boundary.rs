//! What surrounds every call from C: checks of its pointers, and turning errors and panics into a status.

use crate::diagnostics::IrcDiagnostics;
use irc::{Code, Diagnostic, Errors, Thrown};
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum IrcStatus {
    /// It succeeded.
    Ok = 0,
    /// The IR or the request has an error.
    Refused = 1,
    /// A pointer is null, a text is not UTF-8, or the call does not suit its handle.
    Misuse = 2,
    /// The compiled code threw. The diagnostic's code is the name of the throw.
    Threw = 3,
    /// irc has a bug.
    Internal = 4,
}

pub struct Failure(IrcStatus, IrcDiagnostics);

impl Failure {
    pub fn misuse(message: impl Into<String>) -> Self {
        Self(IrcStatus::Misuse, IrcDiagnostics::new(&[Code::InvalidRequest.error(None, message)]))
    }
}

impl From<Errors> for Failure {
    fn from(errors: Errors) -> Self {
        let is_bug = errors.iter().any(|error: &Diagnostic| error.code == Code::Internal);
        Self(if is_bug { IrcStatus::Internal } else { IrcStatus::Refused }, IrcDiagnostics::new(errors.iter()))
    }
}

impl From<Thrown> for Failure {
    fn from(thrown: Thrown) -> Self {
        Self(IrcStatus::Threw, IrcDiagnostics::of_throw(&thrown))
    }
}

pub fn guarded(errors: Option<&mut *mut IrcDiagnostics>, call: impl FnOnce() -> Result<(), Failure>) -> IrcStatus {
    let panicked = |_| Err(Errors::from(Code::Internal.error(None, "irc panicked")).into());
    let failure = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(panicked).err();
    let status = failure.as_ref().map_or(IrcStatus::Ok, |failure| failure.0);
    if let Some(errors) = errors {
        *errors = failure.map_or(std::ptr::null_mut(), |failure| Box::into_raw(Box::new(failure.1)));
    }
    status
}

pub fn required<T>(pointer: Option<T>, name: &str) -> Result<T, Failure> {
    pointer.ok_or_else(|| Failure::misuse(format!("`{name}` is null")))
}

/// Gives the caller a new handle, or null on failure.
pub fn give<T>(result: Option<&mut *mut T>, make: impl FnOnce() -> Result<T, Failure>) -> Result<(), Failure> {
    let result = required(result, "result")?;
    *result = std::ptr::null_mut();
    *result = Box::into_raw(Box::new(make()?));
    Ok(())
}

/// # Safety
/// `pointer` is null or a C string that outlives the result.
pub unsafe fn text<'t>(pointer: *const c_char, name: &str) -> Result<&'t str, Failure> {
    required(Some(()).filter(|()| !pointer.is_null()), name)?;
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| Failure::misuse(format!("`{name}` is not UTF-8")))
}
