//! What a compiler is asked for.

use crate::boundary::{Failure, IrcStatus, give, guarded, required, text};
use irc::builder::Data;
use irc::{Device, Errors, Program, Request};
use std::ffi::c_char;

/// A function at given argument types. It names types as the IR's text does, so it suits any compiler.
pub struct IrcRequest {
    name: String,
    args: Vec<(String, Option<Data>)>,
    table: Option<String>,
    device: Device,
    is_kernel: bool,
}

impl IrcRequest {
    pub fn resolve(&self, program: &mut Program) -> Result<Request, Errors> {
        let mut request = Request::new(&self.name).device(self.device);
        for (ty, constant) in &self.args {
            request = match (program.parse_type(ty)?, constant.clone()) {
                (ty, Some(value)) => request.constant(ty, value),
                (ty, None) => request.arg(ty),
            };
        }
        let request = self.table.iter().fold(request, Request::table);
        Ok(if self.is_kernel { request.on_device() } else { request })
    }
}

/// # Safety
/// `word` is null or a C string.
unsafe fn change(
    request: Option<&mut IrcRequest>,
    word: *const c_char,
    how: impl FnOnce(&mut IrcRequest, &str) -> Option<()>,
) -> IrcStatus {
    guarded(None, || {
        // SAFETY: the caller vouches for it.
        let word = unsafe { text(word, "text") }?;
        how(required(request, "request")?, word).ok_or_else(|| Failure::misuse("unknown word"))
    })
}

/// # Safety
/// `ty` is null or a C string.
unsafe fn add_argument(request: Option<&mut IrcRequest>, ty: *const c_char, constant: Option<Data>) -> IrcStatus {
    let add = |request: &mut IrcRequest, ty: &str| {
        request.args.push((ty.into(), constant));
        Some(())
    };
    // SAFETY: the caller vouches for it.
    unsafe { change(request, ty, add) }
}

/// Asks for the host function of this name, without its `@`, that takes no arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_request_new(name: *const c_char, result: Option<&mut *mut IrcRequest>) -> IrcStatus {
    let make = || {
        // SAFETY: it is null or a C string.
        let name = unsafe { text(name, "name") }?.into();
        Ok(IrcRequest { name, args: Vec::new(), table: None, device: Device::default(), is_kernel: false })
    };
    guarded(None, || give(result, make))
}

/// Frees a request.
#[unsafe(no_mangle)]
pub extern "C" fn irc_request_free(request: Option<Box<IrcRequest>>) {
    drop(request);
}

/// Adds an argument that each call will give, of a type such as `f32`, `ptr` or `Pair<i64>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_request_arg(request: Option<&mut IrcRequest>, type_text: *const c_char) -> IrcStatus {
    // SAFETY: it is null or a C string.
    unsafe { add_argument(request, type_text, None) }
}

/// Adds an argument whose value, an integer, is compiled in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_request_int(
    request: Option<&mut IrcRequest>,
    type_text: *const c_char,
    value: i64,
) -> IrcStatus {
    // SAFETY: it is null or a C string.
    unsafe { add_argument(request, type_text, Some(value.into())) }
}

/// Adds an argument whose value, a float, is compiled in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_request_float(
    request: Option<&mut IrcRequest>,
    type_text: *const c_char,
    value: f64,
) -> IrcStatus {
    // SAFETY: it is null or a C string.
    unsafe { add_argument(request, type_text, Some(value.into())) }
}

/// Compiles under the table of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_request_table(request: Option<&mut IrcRequest>, name: *const c_char) -> IrcStatus {
    let set = |request: &mut IrcRequest, name: &str| {
        request.table = Some(name.into());
        Some(())
    };
    // SAFETY: it is null or a C string.
    unsafe { change(request, name, set) }
}

/// Chooses what runs kernels: `cpu`, which is the default, or `nvptx64`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn irc_request_device(request: Option<&mut IrcRequest>, device: *const c_char) -> IrcStatus {
    // SAFETY: it is null or a C string.
    unsafe { change(request, device, |request, word| word.parse().ok().map(|device| request.device = device)) }
}

/// Asks for a kernel in place of a host function.
#[unsafe(no_mangle)]
pub extern "C" fn irc_request_kernel(request: Option<&mut IrcRequest>) -> IrcStatus {
    guarded(None, || required(request, "request").map(|request| request.is_kernel = true))
}
