//! Functions that make the call which a request stands for.

use super::{Request, tables};
use crate::Errors;
use irc_ir::builder::{Callee, Data, FunctionBuilder, GlobalDef, Launch, Program, Value};
use irc_ir::{Code, GlobalId, Side, Storage, Type};

/// A request's call, ready to be built into a function.
pub(crate) struct Wrapped<'r> {
    request: &'r Request,
    /// A name that only this request's wrapper has.
    pub name: String,
    /// The types of the arguments that are not constant.
    pub params: Vec<Type>,
    pub result: Type,
    pub is_kernel: bool,
    /// A `const` for each constant argument that is no plain number.
    pub constants: Vec<Option<GlobalId>>,
}

impl<'r> Wrapped<'r> {
    pub fn new(program: &mut Program, request: &'r Request) -> Result<Self, Errors> {
        let (tables, types) = (tables(program, request)?, Vec::from_iter(request.args.iter().map(|&(ty, _)| ty)));
        let table = if request.lowering.side == Side::Host { tables.host } else { tables.device };
        types.iter().chain(&request.type_args).try_for_each(|&ty| program.check_type(ty))?;
        let found = program.dispatch(Callee::new(&request.name).type_args(&request.type_args), &types, table)?;
        let is_kernel = found.method.is_some_and(|id| program.items().functions[id].kernel);
        if request.lowering.side == Side::Device
            && table != irc_analysis::Tables::new(program.items(), None, request.lowering.device).device
        {
            return Err(Code::InvalidRequest
                .error(None, "here, device code can only be asked for under its device's table")
                .into());
        }
        let name = format!("{}.call.{}", request.name, super::request::identity(request));
        let mut constants = Vec::new();
        for (position, (ty, data)) in request.args.iter().enumerate() {
            let held = data.clone().filter(|data| literal(data).is_none()).map(|init| {
                let mut def = GlobalDef::new(format!("{name}.{position}"), *ty);
                (def.init, def.constant, def.storage) = (init, true, Storage::Host);
                program.global(def)
            });
            constants.push(held.transpose()?);
        }
        let params = request.args.iter().filter(|(_, data)| data.is_none()).map(|&(ty, _)| ty).collect();
        Ok(Self { request, name, params, result: found.result, is_kernel, constants })
    }

    pub fn is_on_device(&self) -> bool {
        self.request.lowering.side == Side::Device
    }

    /// Builds the call, or for a kernel the launch. `given` has a value for each of `params`.
    pub fn call(&self, f: &mut FunctionBuilder, given: &[Value], launch: Launch) -> Option<Value> {
        let mut given = given.iter().copied();
        let argument = |((ty, data), held): (&(Type, Option<Data>), &Option<GlobalId>)| match (
            data.as_ref().and_then(literal),
            held,
        ) {
            (Some(value), _) => Some(f.constant(*ty, value)),
            (None, &Some(global)) => {
                let address = f.global(global);
                Some(f.load(*ty, address))
            }
            (None, None) => given.next(),
        };
        let args = Vec::from_iter(self.request.args.iter().zip(&self.constants).filter_map(argument));
        let callee = Callee::new(&self.request.name).type_args(&self.request.type_args);
        if self.is_kernel {
            f.launch(callee, &args, launch);
            return None;
        }
        Some(f.call(callee, &args, self.result)).filter(|_| self.result.is_value())
    }

    /// A request with the same settings, for a function of the host.
    pub fn request_for(&self, name: &str, params: &[Type]) -> Request {
        let (args, type_args) = (params.iter().map(|&ty| (ty, None)).collect(), Vec::new());
        let table = self.request.table.clone().filter(|_| !self.is_on_device());
        let mut request = Request { name: name.into(), type_args, args, table, ..self.request.clone() };
        request.lowering.side = Side::Host;
        request
    }

    /// The tables under which a whole module makes the call as the request does.
    pub fn tables(&self) -> crate::ResolveOptions {
        let mut tables = crate::ResolveOptions::default();
        (tables.table, tables.device) = (self.request_for("", &[]).table, self.request.lowering.device);
        tables
    }
}

fn literal(data: &Data) -> Option<Value> {
    match *data {
        Data::Bool(truth) => Some(truth.into()),
        Data::Int(number) => i64::try_from(number).ok().map(Value::from),
        Data::Float(number) => Some(number.into()),
        _ => None,
    }
}
