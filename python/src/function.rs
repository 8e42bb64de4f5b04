//! Calls of compiled code, with Python's values as arguments.

use crate::convert::{diagnostics, throw};
use irc::{Dynamic, Type};
use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use std::ffi::c_void;

#[pyclass(frozen, module = "irc")]
pub struct Function(pub Dynamic);

/// The bits of each argument, and the buffers that those point into. An array cannot be resized while its buffer is held.
#[derive(Default)]
struct Arguments {
    words: Vec<u64>,
    buffers: Vec<PyUntypedBuffer>,
}

impl Arguments {
    fn push(&mut self, ty: Type, value: &Bound<PyAny>) -> PyResult<()> {
        let word = match ty {
            Type::BOOL => value.extract::<bool>()?.into(),
            Type::I8 => value.extract::<i8>()? as u64,
            Type::I16 => value.extract::<i16>()? as u64,
            Type::I32 => value.extract::<i32>()? as u64,
            Type::I64 => value.extract::<i64>()? as u64,
            Type::F32 => value.extract::<f32>()?.to_bits().into(),
            Type::F64 => value.extract::<f64>()?.to_bits(),
            Type::PTR if value.is_instance_of::<PyInt>() => value.extract()?,
            Type::PTR => {
                let buffer = PyUntypedBuffer::get(value)?;
                if buffer.readonly() || !buffer.is_c_contiguous() {
                    return Err(PyValueError::new_err(
                        "an array must be writable and contiguous, or else be passed by its address",
                    ));
                }
                let address = buffer.buf_ptr().expose_provenance() as u64;
                self.buffers.push(buffer);
                address
            }
            _ => return Err(unsupported()),
        };
        self.words.push(word);
        Ok(())
    }
}

fn unsupported() -> PyErr {
    PyTypeError::new_err("only numbers, bools and pointers cross between Python and compiled code")
}

/// The hosts are little-endian, so a narrow value starts where its word does.
fn addresses(words: &[u64]) -> Vec<*const c_void> {
    words.iter().map(|word| std::ptr::from_ref(word).cast()).collect()
}

/// One size, or up to three.
fn sizes(given: &Bound<PyAny>) -> PyResult<[i64; 3]> {
    match *given.extract::<i64>().map(|size| vec![size]).or_else(|_| given.extract())? {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(PyValueError::new_err("a grid or a block has one, two or three dimensions")),
    }
}

impl Function {
    fn arguments(&self, args: &Bound<PyTuple>, is_launch: bool) -> PyResult<Arguments> {
        let (params, mut arguments) = (self.0.params(), Arguments::default());
        if self.0.is_kernel() != is_launch {
            return Err(PyTypeError::new_err("a kernel is launched, and a function is called"));
        }
        if args.len() != params.len() {
            return Err(PyTypeError::new_err(format!("it takes {} arguments, and not {}", params.len(), args.len())));
        }
        params.iter().zip(args).try_for_each(|(&ty, value)| arguments.push(ty, &value))?;
        Ok(arguments)
    }
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*args))]
    fn __call__(&self, py: Python, args: &Bound<PyTuple>) -> PyResult<Py<PyAny>> {
        let (arguments, ty, mut bits) = (self.arguments(args, false)?, self.0.result(), 0u64);
        if ty.is_value() && !ty.is_int_or_bool() && ![Type::F32, Type::F64, Type::PTR].contains(&ty) {
            return Err(unsupported());
        }
        let (words, result) = (&arguments.words, &mut bits);
        // SAFETY: each word holds a value of its parameter's type, and the result fits into one. The code runs unchecked, as an
        // extension module's does.
        py.detach(|| unsafe { self.0.call(&addresses(words), std::ptr::from_mut(result).cast()) })
            .map_err(|thrown| throw(py, thrown))?;
        match ty {
            Type::BOOL => (bits != 0).into_py_any(py),
            Type::PTR => bits.into_py_any(py),
            _ if ty.is_float() => ty.float(bits).into_py_any(py),
            _ if ty.is_int() => ty.signed(bits).into_py_any(py),
            _ => Ok(py.None()),
        }
    }

    #[pyo3(signature = (grid, block, *args, shared = 0))]
    fn launch(
        &self,
        py: Python,
        grid: &Bound<PyAny>,
        block: &Bound<PyAny>,
        args: &Bound<PyTuple>,
        shared: i64,
    ) -> PyResult<()> {
        let (arguments, grid, block) = (self.arguments(args, true)?, sizes(grid)?, sizes(block)?);
        let words = &arguments.words;
        // SAFETY: as for a call.
        py.detach(|| unsafe { self.0.launch(grid, block, shared, &addresses(words)) })
            .map_err(|thrown| throw(py, thrown))
    }

    #[getter]
    fn diagnostics<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let compiled = self.0.compiled();
        diagnostics(py, compiled.warnings().chain(compiled.remarks().map(|remark| &remark.diagnostic)))
    }

    #[getter]
    fn llvm(&self) -> Vec<&str> {
        self.0.compiled().parts().map(irc::Part::llvm).collect()
    }
}
