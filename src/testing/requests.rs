//! Makes a whole module of one request, so that a generic library can be tested without exporting anything.

use crate::demand::Wrapped;
use crate::{Errors, Module, Options, Request};
use irc_ir::builder::{Data, FunctionBuilder, GlobalDef, Item, Launch, Program, Value};
use irc_ir::{Code, FuncId, Linkage, Opaque, Type};

const ROOT: &str = "request";
const INTEGERS: [i64; 9] = [0, 1, -1, 2, 7, -8, 100, 127, -128];
const FLOATS: [f64; 9] = [0.0, 1.0, -1.0, 0.5, -0.0, 3.25, -100.0, f64::INFINITY, f64::NAN];
/// How many calls are made. With two parameters, that is every pair of samples.
const CALLS: i64 = 81;

/// The module in which one function, under a new name, is the only root. All that was added to the program is removed again.
fn extract(
    program: &mut Program,
    call: &Wrapped,
    added: Vec<Item>,
    root: Result<FuncId, Errors>,
    name: &str,
) -> Result<Module, Errors> {
    let mut module = program.module().inner().clone();
    let constants = call.constants.iter().flatten().map(|&id| Item::Global(id));
    program.remove(added.into_iter().chain(constants).chain(root.clone().map(Item::Method)))?;
    root?;
    let [own, wanted, displaced] = [&*call.name, name, &format!("{name}.own")].map(|name| module.names.intern(name));
    for function in module.functions.values_mut().filter(|function| !function.is_extern()) {
        if function.name == own {
            function.name = wanted;
        } else {
            function.name = if function.name == wanted { displaced } else { function.name };
            (function.linkage, function.device) = (Linkage::Internal, false);
        }
    }
    Ok(Module::wrap(module))
}

fn with_tables(call: &Wrapped, options: &Options) -> Options {
    Options { tables: call.tables(), ..options.clone() }
}

/// A module that exports `@request`, which makes the call. For a kernel, it also takes the sizes of the launch along x.
pub(super) fn library(
    program: &mut Program,
    request: &Request,
    options: &Options,
) -> Result<(Module, Options), Errors> {
    let call = Wrapped::new(program, request)?;
    let mut f = program.function(&call.name);
    let args = Vec::from_iter(call.params.iter().zip(1..).map(|(&ty, number)| f.param(&format!("a{number}"), ty)));
    let launch = if call.is_kernel {
        Launch::new(f.param("blocks", Type::I64), f.param("threads", Type::I64))
    } else {
        Launch::new(1, 1)
    };
    if call.is_on_device() && !call.is_kernel { f.export_from_device() } else { f.export() }.returns(call.result);
    if let Some(result) = call.call(&mut f, &args, launch) {
        f.ret(result);
    }
    let root = f.finish();
    Ok((extract(program, &call, Vec::new(), root, ROOT)?, with_tables(&call, options)))
}

/// A program that makes the call with sample arguments, and prints each result or throw.
pub(super) fn trial(program: &mut Program, request: &Request, options: &Options) -> Result<(Module, Options), Errors> {
    let call = Wrapped::new(program, request)?;
    let (mut added, mut tables) = (Vec::new(), Vec::new());
    let mut define = || {
        for (position, &ty) in call.params.iter().enumerate() {
            let samples = match ty {
                Type::BOOL => INTEGERS.map(|number| Data::Bool(number % 2 != 0)),
                _ if ty.is_int() => INTEGERS.map(Data::from),
                _ if ty.is_float() => FLOATS.map(Data::from),
                _ => {
                    let message = format!("there are no samples of {}", program.items().type_text(ty));
                    return Err(Code::InvalidRequest
                        .error(None, message)
                        .note("give that argument as a constant")
                        .into());
                }
            };
            let mut def = GlobalDef::new(
                format!("{}.samples.{position}", call.name),
                program.types().array(ty, samples.len() as u64),
            );
            // The optimizer cannot know what an exported variable holds.
            (def.init, def.linkage) = (Data::Members(samples.into()), Linkage::Export);
            tables.push(program.global(def)?);
            added.extend(tables.last().map(|&id| Item::Global(id)));
        }
        let one_call = format!("{}.once", call.name);
        let mut f = program.function(&one_call);
        let args = Vec::from_iter(call.params.iter().map(|&ty| f.param("", ty)));
        let in_kernel = call.is_on_device() && !call.is_kernel;
        if in_kernel {
            f.kernel();
        }
        f.begin_try();
        let result = call.call(&mut f, &args, Launch::new(1, 1));
        let shown = result.map(|result| scalars(&mut f, result)).unwrap_or_default();
        f.print(&[&args[..], &shown].concat());
        let caught = f.begin_catch();
        f.print(&[&args[..], &[caught]].concat());
        f.end_try();
        added.push(Item::Method(f.finish()?));

        let mut f = program.function(&call.name);
        let number = f.begin_for(0, if args.is_empty() { 1 } else { CALLS }, 1);
        let sample = |(position, (&ty, &table)): (i64, (&Type, _))| {
            let turn = f.binary(irc_ir::Math::Udiv, number, if position % 2 == 0 { 1 } else { 9 });
            let shifted = f.binary(irc_ir::Math::Add, turn, position / 2 * 4);
            let (index, table) = (f.binary(irc_ir::Math::Urem, shifted, 9), f.global(table));
            let address = f.offset(table, ty, index);
            f.load(ty, address)
        };
        let args = Vec::from_iter((0..).zip(call.params.iter().zip(&tables)).map(sample));
        if in_kernel {
            f.launch(&*one_call, &args, Launch::new(1, 1))
        } else {
            f.call_statement(&*one_call, &args)
        }
        f.end_loop();
        f.finish()
    };
    let root = define();
    Ok((extract(program, &call, added, root, "main")?, with_tables(&call, options)))
}

/// The numbers in a value, apart from those that it only points to.
fn scalars(f: &mut FunctionBuilder, value: Value) -> Vec<Value> {
    let (ty, module) = (f.type_of(value), f.program().items());
    if ty.is_int_or_bool() || ty.is_float() {
        return vec![value];
    }
    let members = match module.types.struct_def(ty) {
        _ if !module.types.is_aggregate(ty) => Vec::new(),
        Some(def) => Vec::from_iter(def.fields.iter().map(|&(name, _)| module.names[name].to_owned()))
            .iter()
            .map(|name| f.get(value, name))
            .collect(),
        None => (0..module.types.member_count(ty) as i64).map(|index| f.element(value, index)).collect(),
    };
    members.into_iter().flat_map(|member| scalars(f, member)).collect()
}
