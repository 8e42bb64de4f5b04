//! Builds one method. The builder borrows the program, so it takes the compiler out of its home until it ends.

use crate::compiler::{Compiler, Home, busy};
use crate::convert::{Type, refusal, word};
use irc::builder::{self, Callee, FunctionBuilder, Launch};
use irc::ir::{Flags, Op};
use irc::{Effect, Place};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};
use self_cell::{MutBorrow, self_cell};
use std::sync::{Mutex, PoisonError};

#[pyclass(frozen, module = "irc")]
pub struct Value {
    value: builder::Value,
    ty: irc::Type,
}

#[pymethods]
impl Value {
    #[getter(r#type)]
    fn ty(&self) -> Type {
        Type(self.ty)
    }
}

#[pyclass(frozen, module = "irc")]
pub struct Variable(builder::Variable);

/// A [`Value`] or a literal.
#[derive(Clone, Copy)]
struct Operand(builder::Value);

impl FromPyObject<'_, '_> for Operand {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(match object.cast::<Value>() {
            Ok(value) => value.get().value,
            _ if object.is_none() => builder::Value::NULL,
            _ if object.is_instance_of::<PyBool>() => object.extract::<bool>()?.into(),
            _ if object.is_instance_of::<PyInt>() => object.extract::<i64>()?.into(),
            _ => object.extract::<f64>()?.into(),
        }))
    }
}

fn values(operands: &[Operand]) -> Vec<builder::Value> {
    operands.iter().map(|operand| operand.0).collect()
}

type Unfinished<'p> = Option<FunctionBuilder<'p>>;

self_cell!(
    struct Borrowing {
        owner: MutBorrow<irc::Compiler>,
        #[not_covariant]
        dependent: Unfinished,
    }
);

#[pyclass(frozen, subclass, module = "irc._native")]
pub struct Builder {
    home: Home,
    state: Mutex<Option<Borrowing>>,
}

impl Builder {
    fn with<T>(&self, step: impl FnOnce(&mut FunctionBuilder) -> T) -> PyResult<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.as_mut().and_then(|cell| cell.with_dependent_mut(|_, f| f.as_mut().map(step))).ok_or_else(ended)
    }

    fn value(&self, step: impl FnOnce(&mut FunctionBuilder) -> builder::Value) -> PyResult<Value> {
        self.with(|f| {
            let value = step(f);
            Value { value, ty: f.type_of(value) }
        })
    }

    /// Gives the compiler back. Nobody holds its home for long while it is empty.
    fn end<T>(&self, last: impl FnOnce(FunctionBuilder) -> T) -> Option<T> {
        let mut cell = self.state.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        let result = cell.with_dependent_mut(|_, f| f.take().map(last));
        *self.home.lock() = Some(cell.into_owner().into_inner());
        result
    }
}

fn ended() -> PyErr {
    PyRuntimeError::new_err("the function has been finished")
}

impl Drop for Builder {
    fn drop(&mut self) {
        self.end(|_| {});
    }
}

/// The methods that only pass their operands on.
macro_rules! forward {
    (values { $($value:ident($($a:ident),*))* } steps { $($step:ident($($b:ident),*))* } $($own:tt)*) => {
        #[pymethods]
        impl Builder {
            $(fn $value(&self, $($a: Operand),*) -> PyResult<Value> { self.value(|f| f.$value($($a.0),*)) })*
            $(fn $step(&self, $($b: Operand),*) -> PyResult<()> { self.with(|f| f.$step($($b.0),*)) })*
            $($own)*
        }
    };
}

forward! {
    values { element(array, index) with_element(array, index, value) begin_catch() dynamic_shared() device_alloc(bytes) }
    steps {
        store(address, value) begin_if(condition) begin_else() end_if() begin_loop() break_unless(condition) break_loop()
        continue_loop() end_loop() unreachable() rethrow(caught) begin_try() end_try() begin_finally() barrier()
        device_free(memory) to_device(to, source, bytes) to_host(to, source, bytes)
    }

    #[new]
    #[pyo3(signature = (compiler, name, *, kernel = false, overlay = None))]
    fn new(py: Python, compiler: &Compiler, name: &str, kernel: bool, overlay: Option<&str>) -> PyResult<Self> {
        let owner = MutBorrow::new(py.detach(|| compiler.home.lock().take()).ok_or_else(busy)?);
        let cell = Borrowing::new(owner, |owner| Some(owner.borrow_mut().program().function(name)));
        let builder = Self { home: compiler.home.clone(), state: Mutex::new(Some(cell)) };
        builder.with(|f| {
            if kernel {
                f.kernel();
            }
            let Some(name) = overlay else { return Ok(()) };
            f.overlay(f.program().find_table(name).ok_or_else(|| PyValueError::new_err(format!("there is no table @{name}")))?);
            PyResult::Ok(())
        })??;
        Ok(builder)
    }

    #[pyo3(signature = (*, r#extern = false))]
    fn finish(&self, r#extern: bool) -> PyResult<()> {
        self.end(|f| if r#extern { f.finish_extern() } else { f.finish() }).ok_or_else(ended)?.map(drop).map_err(refusal)
    }

    fn abandon(&self) {
        self.end(|_| {});
    }

    #[pyo3(signature = (file, line, column = 1))]
    fn at(&self, file: &str, line: u32, column: u32) -> PyResult<()> {
        self.with(|f| _ = f.at(Place::new(file, line, column)))
    }

    #[pyo3(signature = (name, bound = None))]
    fn type_param(&self, name: &str, bound: Option<&str>) -> PyResult<Type> {
        let bound = bound.map(word).transpose()?;
        self.with(|f| Type(f.type_param(name, bound)))
    }

    fn param(&self, name: &str, ty: &Type) -> PyResult<Value> {
        self.value(|f| f.param(name, ty.0))
    }

    fn returns(&self, ty: &Type) -> PyResult<()> {
        self.with(|f| _ = f.returns(ty.0))
    }

    fn promise(&self, effect: &str) -> PyResult<()> {
        let effect: Effect = word(effect)?;
        self.with(|f| f.attributes().promises = f.attributes().promises | effect)
    }

    fn consistent_overlay(&self) -> PyResult<()> {
        self.with(|f| f.attributes().consistent_overlay = true)
    }

    fn variable(&self, name: &str, ty: &Type) -> PyResult<Variable> {
        self.with(|f| Variable(f.variable(name, ty.0)))
    }

    fn assign(&self, variable: &Variable, value: Operand) -> PyResult<()> {
        self.with(|f| f.assign(variable.0, value.0))
    }

    fn read(&self, variable: &Variable) -> PyResult<Value> {
        self.value(|f| f.read(variable.0))
    }

    fn constant(&self, ty: &Type, value: Operand) -> PyResult<Value> {
        self.value(|f| f.constant(ty.0, value.0))
    }

    fn text(&self, text: &str) -> PyResult<Value> {
        self.value(|f| f.text(text))
    }

    fn global_address(&self, name: &str) -> PyResult<Value> {
        let id = self.with(|f| f.program().find_global(name))?;
        let id = id.ok_or_else(|| PyValueError::new_err(format!("there is no global @{name}")))?;
        self.value(|f| f.global(id))
    }

    #[pyo3(signature = (name, *operands))]
    fn op(&self, name: &str, operands: Vec<Operand>) -> PyResult<Value> {
        let math = word(name)?;
        self.value(|f| f.math(math, &values(&operands)))
    }

    fn cast(&self, name: &str, value: Operand, to: &Type) -> PyResult<Value> {
        let math = word(name)?;
        self.value(|f| f.cast(math, value.0, to.0))
    }

    #[pyo3(signature = (ty, *members))]
    fn make(&self, ty: &Type, members: Vec<Operand>) -> PyResult<Value> {
        self.value(|f| f.make(ty.0, &values(&members)))
    }

    fn get(&self, subject: Operand, field: &str) -> PyResult<Value> {
        self.value(|f| f.get(subject.0, field))
    }

    fn with_field(&self, subject: Operand, field: &str, value: Operand) -> PyResult<Value> {
        self.value(|f| f.with(subject.0, field, value.0))
    }

    fn set(&self, subject: Operand, field: &str, value: Operand) -> PyResult<()> {
        self.with(|f| f.set(subject.0, field, value.0))
    }

    fn alloca(&self, ty: &Type) -> PyResult<Value> {
        self.value(|f| f.alloca(ty.0))
    }

    fn load(&self, ty: &Type, address: Operand) -> PyResult<Value> {
        self.value(|f| f.load(ty.0, address.0))
    }

    #[pyo3(signature = (address, element, index, *, inbounds = false))]
    fn offset(&self, address: Operand, element: &Type, index: Operand, inbounds: bool) -> PyResult<Value> {
        let flags = if inbounds { Flags::INBOUNDS } else { Flags::empty() };
        self.value(|f| f.instruction(Op::Offset(element.0), flags, f.type_of(address.0), &[address.0, index.0]))
    }

    #[pyo3(signature = (*operands))]
    fn print(&self, operands: Vec<Operand>) -> PyResult<()> {
        self.with(|f| f.print(&values(&operands)))
    }

    #[pyo3(signature = (name, *args, result = None, base = false))]
    fn call(&self, name: &str, args: Vec<Operand>, result: Option<&Type>, base: bool) -> PyResult<Value> {
        let (callee, args) = (if base { Callee::new(name).base() } else { Callee::new(name) }, values(&args));
        self.value(|f| match result {
            Some(result) => f.call(callee, &args, result.0),
            None => f.call_inferred(callee, &args),
        })
    }

    #[pyo3(signature = (name, blocks, threads, *args))]
    fn launch(&self, name: &str, blocks: Operand, threads: Operand, args: Vec<Operand>) -> PyResult<()> {
        self.with(|f| f.launch(name, &values(&args), Launch::new(blocks.0, threads.0)))
    }

    #[pyo3(signature = (value = None))]
    fn ret(&self, value: Option<Operand>) -> PyResult<()> {
        self.with(|f| match value {
            Some(value) => f.ret(value.0),
            None => f.ret_nothing(),
        })
    }

    #[pyo3(signature = (start, end, step = 1))]
    fn begin_for(&self, start: Operand, end: Operand, step: i64) -> PyResult<Value> {
        self.value(|f| f.begin_for(start.0, end.0, step))
    }

    #[pyo3(signature = (name, payload = None))]
    fn throw(&self, name: &str, payload: Option<Operand>) -> PyResult<()> {
        self.with(|f| match payload {
            Some(payload) => f.throw_with(name, payload.0),
            None => f.throw(name),
        })
    }

    fn matches(&self, caught: Operand, name: &str) -> PyResult<Value> {
        self.value(|f| f.matches(caught.0, name))
    }

    fn payload(&self, caught: Operand, ty: &Type) -> PyResult<Value> {
        self.value(|f| f.payload(caught.0, ty.0))
    }

    fn next_way_out(&self) -> PyResult<bool> {
        self.with(|f| f.next_way_out())
    }

    #[pyo3(signature = (query, axis = "x"))]
    fn thread(&self, query: &str, axis: &str) -> PyResult<Value> {
        let (query, axis) = (word(query)?, word(axis)?);
        self.value(|f| f.thread(query, axis))
    }

    #[pyo3(signature = (axis = "x"))]
    fn global_id(&self, axis: &str) -> PyResult<Value> {
        let axis = word(axis)?;
        self.value(|f| f.global_id(axis))
    }

    fn shuffle(&self, kind: &str, value: Operand, operand: Operand) -> PyResult<Value> {
        let kind = word(kind)?;
        self.value(|f| f.shuffle(kind, value.0, operand.0))
    }

    fn vote(&self, kind: &str, truth: Operand) -> PyResult<Value> {
        let kind = word(kind)?;
        self.value(|f| f.vote(kind, truth.0))
    }

    #[pyo3(signature = (kind, address, *operands))]
    fn atomic(&self, kind: &str, address: Operand, operands: Vec<Operand>) -> PyResult<Value> {
        let kind = word(kind)?;
        self.value(|f| f.atomic(kind, address.0, &values(&operands)))
    }
}
