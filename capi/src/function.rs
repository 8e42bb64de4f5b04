//! Calling and launching what has been compiled.

use crate::boundary::{Failure, IrcStatus, give, guarded, required};
use crate::diagnostics::IrcDiagnostics;
use irc::Dynamic;
use std::ffi::c_void;

/// A function or a kernel whose machine code is in this process.
pub struct IrcFunction(pub(crate) Dynamic);

/// The sizes of a launch.
#[repr(C)]
pub struct IrcSizes {
    /// The blocks along x, y and z.
    pub grid: [i64; 3],
    /// The threads of each block along x, y and z.
    pub block: [i64; 3],
    /// The bytes of `dynamic_shared`.
    pub shared: i64,
}

impl IrcFunction {
    /// # Safety
    /// `args` is null or has `count` elements.
    unsafe fn arguments<'a>(
        &self,
        args: *const *const c_void,
        count: usize,
        is_launch: bool,
    ) -> Result<&'a [*const c_void], Failure> {
        let wanted = self.0.params().len();
        if self.0.is_kernel() != is_launch {
            return Err(Failure::misuse("a kernel takes `irc_launch`, and a function takes `irc_call`"));
        }
        if count != wanted {
            return Err(Failure::misuse(format!("it takes {wanted} arguments, and not {count}")));
        }
        let args = if count == 0 {
            Some(&[][..])
        } else {
            // SAFETY: the caller vouches for it.
            (!args.is_null()).then(|| unsafe { std::slice::from_raw_parts(args, count) })
        };
        required(args.filter(|args| args.iter().all(|arg| !arg.is_null())), "args")
    }
}

/// Runs a function on this thread. Each of `args` points to an argument, in C's layout, so for a `ptr` it points to the pointer.
/// `result` points to room for the result, if there is one. The code runs unchecked, as C's does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_call(
    function: Option<&IrcFunction>,
    args: *const *const c_void,
    count: usize,
    result: *mut c_void,
    errors: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    guarded(errors, || {
        let function = required(function, "function")?;
        required((!result.is_null() || !function.0.result().is_value()).then_some(()), "result")?;
        // SAFETY: the caller vouches for the arguments and for the code.
        unsafe { Ok(function.0.call(function.arguments(args, count, false)?, result)?) }
    })
}

/// Runs a kernel, and waits for it. The arguments are as for `irc_call`. The `cpu` device can use the host's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_launch(
    kernel: Option<&IrcFunction>,
    sizes: Option<&IrcSizes>,
    args: *const *const c_void,
    count: usize,
    errors: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    guarded(errors, || {
        let (kernel, &IrcSizes { grid, block, shared }) = (required(kernel, "kernel")?, required(sizes, "sizes")?);
        // SAFETY: the caller vouches for the arguments and for the code.
        unsafe { Ok(kernel.0.launch(grid, block, shared, kernel.arguments(args, count, true)?)?) }
    })
}

/// Gives the warnings from compiling a function, and under `IRC_REMARKS` the remarks.
#[unsafe(no_mangle)]
pub extern "C" fn irc_function_diagnostics(
    function: Option<&IrcFunction>,
    result: Option<&mut *mut IrcDiagnostics>,
) -> IrcStatus {
    let make = || {
        let compiled = required(function, "function")?.0.compiled();
        Ok(IrcDiagnostics::new(compiled.warnings().chain(compiled.remarks().map(|remark| &remark.diagnostic))))
    };
    guarded(None, || give(result, make))
}

/// Frees a function, which no thread may be running.
#[unsafe(no_mangle)]
pub extern "C" fn irc_function_free(function: Option<Box<IrcFunction>>) {
    drop(function);
}
