//! Calls whose types are known only when the embedder runs, as those of a binding to another language are.

use super::{Engine, Function, Thrown};
use crate::demand::Wrapped;
use crate::{Compiled, Compiler, Errors, Request};
use irc_ir::builder::{FunctionBuilder, Launch, Value};
use irc_ir::{Code, Flags, Op, Type};
use std::ffi::c_void;
use std::ptr::null_mut;

/// A function or a kernel that takes its arguments by their addresses, from [`Engine::dynamic`].
#[derive(Clone, Debug)]
pub struct Dynamic {
    /// It takes the addresses of the arguments, and that of the result or of a launch's sizes.
    entry: Function<(*const *const c_void, *mut c_void), ()>,
    compiled: Compiled,
    params: Vec<Type>,
    result: Type,
    is_kernel: bool,
}

fn load_at(f: &mut FunctionBuilder, ty: Type, array: Value, position: i64) -> Value {
    let address = f.offset(array, ty, position);
    f.load(ty, address)
}

impl Engine {
    /// Compiles and loads a request, together with a function that unpacks its arguments. That function is added to the
    /// program. A kernel is launched from it, so it runs on the `cpu` device or on an NVIDIA GPU alike.
    pub fn dynamic(&self, compiler: &mut Compiler, request: &Request) -> Result<Dynamic, Errors> {
        let call = Wrapped::new(compiler.program(), request)?;
        if call.is_on_device() && !call.is_kernel {
            return Err(Code::InvalidRequest
                .error(None, "the host cannot call device code, except by a kernel")
                .into());
        }
        let mut f = compiler.program().function(&call.name);
        let (addresses, other) = (f.param("arguments", Type::PTR), f.param("other", Type::PTR));
        let mut argument = |(position, &ty): (i64, &Type)| {
            let address = load_at(&mut f, Type::PTR, addresses, position);
            f.instruction(Op::Load, Flags::UNALIGNED, ty, &[address])
        };
        let args = Vec::from_iter((0..).zip(&call.params).map(&mut argument));
        let mut launch = Launch::new(1, 1);
        if call.is_kernel {
            let [gx, gy, gz, bx, by, bz, shared] =
                std::array::from_fn(|at| load_at(&mut f, Type::I64, other, at as i64));
            (launch.grid, launch.block, launch.shared) = ([gx, gy, gz], [bx, by, bz], shared);
        }
        if let Some(result) = call.call(&mut f, &args, launch) {
            f.instruction(Op::Store, Flags::UNALIGNED, Type::VOID, &[other, result]);
        }
        f.finish()?;
        let compiled = compiler.compile(&call.request_for(&call.name, &[Type::PTR; 2]))?;
        let Wrapped { params, result, is_kernel, .. } = call;
        Ok(Dynamic { entry: self.function(&compiled)?, compiled, params, result, is_kernel })
    }
}

impl Dynamic {
    /// The types of the arguments that each call gives.
    pub fn params(&self) -> &[Type] {
        &self.params
    }

    /// The type of the result.
    pub fn result(&self) -> Type {
        self.result
    }

    /// Whether it is to be launched, and not called.
    pub fn is_kernel(&self) -> bool {
        self.is_kernel
    }

    /// What was compiled, with its warnings and remarks.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// Runs a function. With a wrong number of arguments, or for a kernel, the error is named `ArgumentError`.
    ///
    /// # Safety
    /// Each argument points to a value of its parameter's type, and `result` to room for the result if there is one. The rest
    /// is as for [`Function::call`].
    pub unsafe fn call(&self, args: &[*const c_void], result: *mut c_void) -> Result<(), Thrown> {
        self.check(args, false)?;
        // SAFETY: the caller vouches for it.
        unsafe { self.entry.call((args.as_ptr(), if self.result.is_value() { result } else { null_mut() })) }
    }

    /// Runs a kernel, and waits. The sizes are as for [`Kernel::launch`](super::Kernel::launch).
    ///
    /// # Safety
    /// As for [`call`](Self::call).
    pub unsafe fn launch(
        &self,
        grid: [i64; 3],
        block: [i64; 3],
        shared: i64,
        args: &[*const c_void],
    ) -> Result<(), Thrown> {
        self.check(args, true)?;
        let mut sizes = [grid[0], grid[1], grid[2], block[0], block[1], block[2], shared];
        // SAFETY: the caller vouches for it.
        unsafe { self.entry.call((args.as_ptr(), sizes.as_mut_ptr().cast())) }
    }

    fn check(&self, args: &[*const c_void], is_launch: bool) -> Result<(), Thrown> {
        let problem = match (self.is_kernel, is_launch) {
            (true, false) => "a kernel is launched, and not called".into(),
            (false, true) => "only a kernel can be launched".into(),
            _ if args.len() != self.params.len() => {
                format!("it takes {} arguments, and not {}", self.params.len(), args.len())
            }
            _ => return Ok(()),
        };
        Err(Thrown::new("ArgumentError".into(), Some(problem)))
    }
}
