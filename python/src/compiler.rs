//! A program with its compiler and its engine, and requests to them.

use crate::convert::{Type, refusal, types, word};
use crate::function::Function;
use irc::builder::Data;
use irc::lower::Backend;
use irc::{Code, Engine, EngineOptions, Errors, Limits, OptOptions, Options, Source, Topic, Watch};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[pyclass(frozen, module = "irc")]
pub struct Request(irc::Request);

fn data(value: &Bound<PyAny>) -> PyResult<Data> {
    Ok(match () {
        _ if value.is_instance_of::<PyBool>() => Data::Bool(value.extract()?),
        _ if value.is_instance_of::<PyInt>() => Data::Int(value.extract()?),
        _ if value.is_instance_of::<PyFloat>() => Data::Float(value.extract()?),
        _ if value.is_instance_of::<PyString>() => Data::Text(value.extract()?),
        _ => Data::Members(value.try_iter()?.map(|member| data(&member?)).collect::<PyResult<_>>()?),
    })
}

#[pymethods]
impl Request {
    #[new]
    #[pyo3(signature = (name, *args, table = None, kernel = false, device = "cpu", whole = false))]
    fn new(
        name: &str,
        args: Vec<Bound<PyAny>>,
        table: Option<&str>,
        kernel: bool,
        device: &str,
        whole: bool,
    ) -> PyResult<Self> {
        let mut request = table.into_iter().fold(irc::Request::new(name).device(word(device)?), irc::Request::table);
        for arg in args {
            request = match arg.cast::<Type>() {
                Ok(ty) => request.arg(ty.get().0),
                Err(_) => {
                    let (ty, value): (PyRef<Type>, Bound<PyAny>) = arg.extract()?;
                    request.constant(ty.0, data(&value)?)
                }
            };
        }
        let request = if whole { request.part_size(usize::MAX) } else { request };
        Ok(Self(if kernel { request.on_device() } else { request }))
    }
}

/// The place of a compiler, which is empty while a builder has it.
#[derive(Clone)]
pub struct Home(Arc<Mutex<Option<irc::Compiler>>>);

impl Home {
    /// The caller must not hold the GIL, since another thread may be compiling.
    pub fn lock(&self) -> MutexGuard<'_, Option<irc::Compiler>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn busy() -> PyErr {
    PyRuntimeError::new_err("the compiler is in use until the function that is being built is finished")
}

#[pyclass(frozen, subclass, module = "irc._native")]
pub struct Compiler {
    pub home: Home,
    engine: Engine,
    options: Options,
}

impl Compiler {
    /// Does some work without the GIL.
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut irc::Compiler) -> Result<T, Errors> + Send,
    ) -> PyResult<T> {
        py.detach(|| self.home.lock().as_mut().map(work)).ok_or_else(busy)?.map_err(refusal)
    }
}

#[pymethods]
impl Compiler {
    #[new]
    #[pyo3(signature = (*, backend = "llvm", tiers = false, remarks = false, rules = None, cache = None))]
    fn new(
        backend: &str,
        tiers: bool,
        remarks: bool,
        rules: Option<&str>,
        cache: Option<std::path::PathBuf>,
    ) -> PyResult<Self> {
        let (mut opt, mut engine, mut options) = (OptOptions::default(), EngineOptions::default(), Options::default());
        opt.watch = Watch::new(remarks.then_some(Topic::Remarks));
        rules.into_iter().try_for_each(|text| opt.rules.add(&Source::new("<rules>", text))).map_err(refusal)?;
        engine.backend =
            backend.parse::<Backend>().map_err(|_| PyValueError::new_err("the back ends are llvm and cranelift"))?;
        (engine.tiers, engine.cache, options.opt) = (tiers, cache, opt.clone());
        let home = Home(Arc::new(Mutex::new(Some(irc::Compiler::with_options(opt)))));
        Ok(Self { home, engine: Engine::with_options(engine).map_err(refusal)?, options })
    }

    #[pyo3(signature = (text, name = "<text>"))]
    fn define(&self, py: Python, text: &str, name: &str) -> PyResult<()> {
        self.with(py, |compiler| compiler.program().include_text(&Source::decode(name, text.as_bytes())?))
    }

    #[pyo3(name = "type")]
    fn parse_type(&self, py: Python, text: &str) -> PyResult<Type> {
        self.with(py, |compiler| compiler.program().parse_type(text)).map(Type)
    }

    #[pyo3(signature = (name, *args, table = None))]
    fn result_type(&self, py: Python, name: &str, args: Vec<PyRef<Type>>, table: Option<&str>) -> PyResult<Type> {
        let args = types(&args);
        self.with(py, |compiler| {
            let program = compiler.program();
            let find = |name| {
                program
                    .find_table(name)
                    .ok_or_else(|| Code::UnknownName.error(None, format!("there is no table @{name}")))
            };
            let table = table.map(find).transpose()?;
            Ok(Type(program.dispatch(name, &args, table)?.result))
        })
    }

    fn bind(&self, name: &str, address: usize) -> PyResult<()> {
        self.engine.define(name, std::ptr::with_exposed_provenance(address)).map_err(refusal)
    }

    fn compile(&self, py: Python, request: &Request) -> PyResult<Function> {
        self.with(py, |compiler| self.engine.dynamic(compiler, &request.0)).map(Function)
    }

    fn wait_for_tiers(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.engine.wait_for_tiers()).map_err(refusal)
    }

    fn text(&self, py: Python) -> PyResult<String> {
        self.with(py, |compiler| Ok(irc::print(compiler.program().module())))
    }

    fn snapshot(&self, py: Python, request: &Request) -> PyResult<String> {
        self.with(py, |compiler| Ok(irc::testing::snapshot_of_request(compiler.program(), &request.0, &self.options)))
    }

    fn check(&self, py: Python, request: &Request) -> PyResult<()> {
        self.with(py, |compiler| {
            irc::testing::check_request(compiler.program(), &request.0, &self.options, Limits::RUN)
        })
    }
}
