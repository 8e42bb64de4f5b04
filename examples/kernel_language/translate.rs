//! Functions and statements, through irc's builder.

use crate::garbage::Allocating;
use crate::primitives;
use crate::syntax::{Block, Expr, Function, Role, Statement, Term, Ty};
use irc::builder::{FunctionBuilder, Launch, Value, Variable};
use irc::{Diagnostic, Errors, Math, Place, Program, Type};

const THREADS_PER_BLOCK: i64 = 64;

pub type Checked<T> = Result<T, Diagnostic>;

pub fn error<T>(place: &Place, message: String) -> Checked<T> {
    Err(Diagnostic::error(Some(place.clone()), message))
}

/// Defines each function, and gives the first error in each that has one.
pub fn translate(program: &mut Program, functions: &[Function]) -> Result<(), Errors> {
    primitives::define(program)?;
    let array = program.find_struct("Array").expect("the primitives declare it");
    let device = program.find_table("device").expect("the primitives declare it");
    let program_catches = functions.iter().filter_map(|function| function.body.as_ref()).any(catches);
    let (allocating, mut errors) = (&Allocating::find(functions), Vec::new());
    for (function, body) in functions.iter().filter_map(|function| Some((function, function.body.as_ref()?))) {
        let mut f = program.function(&function.name);
        f.at(function.place.clone());
        match function.role {
            Role::Plain => {}
            Role::Override => _ = f.overlay(device),
            Role::Kernel => _ = f.kernel(),
        }
        let type_params = function.type_params.iter().map(|name| (name.as_str(), f.type_param(name, None))).collect();
        let mut translator = Translator {
            f,
            functions,
            function,
            array,
            program_catches,
            allocating,
            began: None,
            type_params,
            variables: Vec::new(),
        };
        match translator.header().and_then(|()| translator.block(body)) {
            Ok(()) => {
                translator.f.at(function.place.clone());
                translator.free_arrays(translator.began, &[]);
                errors.extend(translator.f.finish().err().into_iter().flatten());
            }
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

fn catches(block: &Block) -> bool {
    block.iter().any(|(_, statement)| match statement {
        Statement::Try(..) => true,
        Statement::If(_, then, otherwise) => catches(then) || catches(otherwise),
        Statement::While(_, body) | Statement::For(.., body) => catches(body),
        _ => false,
    })
}

pub struct Translator<'a> {
    pub f: FunctionBuilder<'a>,
    pub functions: &'a [Function],
    function: &'a Function,
    array: Type,
    program_catches: bool,
    allocating: &'a Allocating<'a>,
    /// The number of arrays that had been allocated when the function was called, if it may allocate more.
    began: Option<Value>,
    type_params: Vec<(&'a str, Type)>,
    /// Those in scope, the innermost last.
    variables: Vec<(&'a str, Variable, Ty)>,
}

impl<'a> Translator<'a> {
    fn header(&mut self) -> Checked<()> {
        let Function { place, role, params, result, .. } = self.function;
        for (name, ty) in params {
            let lowered = self.ty(ty, place)?;
            let value = self.f.param(name, lowered);
            self.declare(name, ty.clone(), value, place)?;
        }
        let result = self.ty(result, place)?;
        self.f.returns(result);
        // The last block of a launch has threads to spare, so each kernel is told how many are wanted.
        if *role == Role::Kernel {
            let (count, index) = (self.f.param("threads", Type::I64), self.f.call("index", &[], Type::I64));
            let is_spare = self.f.binary(Math::Sge, index, count);
            self.f.begin_if(is_spare);
            self.f.ret_nothing();
            self.f.end_if();
        }
        self.began = self.count_arrays(self.function.body.iter().any(|body| self.allocating.block(body)));
        Ok(())
    }

    fn count_arrays(&mut self, is_needed: bool) -> Option<Value> {
        is_needed.then(|| self.f.call("arrays.now", &[], Type::I64))
    }

    /// Frees the arrays that were allocated `since` a count, but for those among the values.
    fn free_arrays(&mut self, since: Option<Value>, kept: &[Value]) {
        let Some(since) = since else { return };
        kept.iter().for_each(|&value| self.f.call_statement("arrays.keep", &[value, since]));
        self.f.call_statement("arrays.sweep", &[since]);
    }

    /// Starts a loop, each of whose iterations frees the arrays that earlier ones have dropped.
    fn begin_loop(&mut self, allocates: bool) {
        let since = self.count_arrays(allocates);
        self.f.begin_loop();
        let kept = Vec::from_iter(self.variables.iter().filter(|_| allocates).map(|it| self.f.read(it.1)));
        self.free_arrays(since, &kept);
    }

    pub fn ty(&mut self, ty: &Ty, place: &Place) -> Checked<Type> {
        Ok(match ty {
            Ty::Nothing => Type::VOID,
            Ty::Bool => Type::BOOL,
            Ty::Int => Type::I64,
            Ty::Float => Type::F64,
            Ty::Array(element) if matches!(**element, Ty::Array(_)) => {
                return error(place, "an array cannot hold arrays".into());
            }
            Ty::Array(element) => {
                let element = self.ty(element, place)?;
                self.f.types().apply(self.array, &[element])
            }
            Ty::Param(name) => match self.type_params.iter().find(|(known, _)| known == name) {
                Some(&(_, ty)) => ty,
                None => return error(place, format!("there is no type `{name}`")),
            },
        })
    }

    fn declare(&mut self, name: &'a str, ty: Ty, value: Value, place: &Place) -> Checked<Variable> {
        let lowered = self.ty(&ty, place)?;
        let variable = self.f.variable(name, lowered);
        self.f.assign(variable, value);
        self.variables.push((name, variable, ty));
        Ok(variable)
    }

    pub fn variable(&self, name: &str, place: &Place) -> Checked<(Variable, Ty)> {
        let found = self.variables.iter().rfind(|(known, ..)| *known == name);
        found.map(|(_, variable, ty)| (*variable, ty.clone())).ok_or_else(|| {
            let error = Diagnostic::error(Some(place.clone()), format!("there is no variable `{name}`"));
            error.suggest(name, self.variables.iter().map(|(known, ..)| known))
        })
    }

    fn block(&mut self, block: &'a Block) -> Checked<()> {
        let outer = self.variables.len();
        block.iter().try_for_each(|(place, statement)| self.statement(statement, place))?;
        self.variables.truncate(outer);
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement, place: &Place) -> Checked<()> {
        self.f.at(place.clone());
        match statement {
            Statement::Let(name, ty, expr) => {
                let (value, ty) = match ty {
                    Some(ty) => (self.expr_of(ty, expr)?, ty.clone()),
                    None => self.expr(expr)?,
                };
                self.declare(name, ty, value, place)?;
            }
            Statement::Assign(name, expr) => {
                let (variable, ty) = self.variable(name, place)?;
                let value = self.expr_of(&ty, expr)?;
                self.f.assign(variable, value);
            }
            Statement::If(condition, then, otherwise) => {
                let condition = self.expr_of(&Ty::Bool, condition)?;
                self.f.begin_if(condition);
                self.block(then)?;
                self.f.begin_else();
                self.block(otherwise)?;
                self.f.end_if();
            }
            Statement::While(condition, body) => {
                self.begin_loop(self.allocating.statement(statement));
                let condition = self.expr_of(&Ty::Bool, condition)?;
                self.f.break_unless(condition);
                self.block(body)?;
                self.f.end_loop();
            }
            Statement::For(name, start, end, body) => self.count(name, [start, end], body, place)?,
            Statement::Break => self.f.break_loop(),
            Statement::Return(None) => {
                self.free_arrays(self.began, &[]);
                self.f.ret_nothing();
            }
            Statement::Return(Some(expr)) => {
                let value = self.expr_of(&self.function.result, expr)?;
                self.free_arrays(self.began, &[value]);
                self.f.at(place.clone()).ret(value);
            }
            Statement::Throw(name) => self.f.throw(name),
            Statement::Try(body, name, handler) => {
                self.f.begin_try();
                self.block(body)?;
                let caught = self.f.at(place.clone()).begin_catch();
                let is_wanted = name.as_ref().map_or(true.into(), |name| self.f.matches(caught, name));
                self.f.begin_if(is_wanted);
                self.block(handler)?;
                self.f.begin_else();
                self.f.rethrow(caught);
                self.f.end_if();
                self.f.end_try();
            }
            Statement::Print(args) => {
                let values = args.iter().map(|arg| match &arg.term {
                    Term::Text(text) => Ok(self.f.text(text)),
                    _ => Ok(self.expr(arg)?.0),
                });
                let values = values.collect::<Checked<Vec<_>>>()?;
                self.f.at(place.clone()).print(&values);
            }
            Statement::Launch(kernel, args, count) => self.launch(kernel, args, count, place)?,
            Statement::Evaluate(expr) => _ = self.expr(expr)?,
        }
        Ok(())
    }

    fn count(&mut self, name: &'a str, [start, end]: [&Expr; 2], body: &'a Block, place: &Place) -> Checked<()> {
        let (start, end) = (self.expr_of(&Ty::Int, start)?, self.expr_of(&Ty::Int, end)?);
        let counter = self.declare(name, Ty::Int, start, place)?;
        self.f.at(place.clone());
        self.begin_loop(self.allocating.block(body));
        let now = self.f.read(counter);
        let goes_on = self.f.binary(Math::Slt, now, end);
        self.f.break_unless(goes_on);
        self.block(body)?;
        let next = self.f.at(place.clone()).binary(Math::Add, now, 1);
        self.f.assign(counter, next);
        self.f.end_loop();
        self.variables.pop();
        Ok(())
    }

    /// Every array goes to the device and comes back. The optimizer drops the copies that are not needed.
    fn launch(&mut self, kernel: &str, args: &[Expr], count: &Expr, place: &Place) -> Checked<()> {
        let (homes, types) = self.arguments(args)?;
        self.result_of(kernel, &types, Role::Kernel, place)?;
        let count = self.expr_of(&Ty::Int, count)?;
        let f = self.f.at(place.clone());
        let (mut copies, mut twins) = (Vec::<Value>::new(), Vec::new());
        for (&home, ty) in homes.iter().zip(&types) {
            let alike = (0..copies.len()).filter(|&at| matches!(ty, Ty::Array(_)) && types[at] == *ty);
            let null = f.constant(Type::PTR, Value::NULL);
            let twin =
                alike.fold(null, |twin, at| f.call("launch.twin", &[home, homes[at], copies[at], twin], Type::PTR));
            copies.push(f.call("launch.send", &[home, twin], f.type_of(home)));
            twins.push(twin);
        }
        let padded = f.binary(Math::Add, count, THREADS_PER_BLOCK - 1);
        let blocks = f.binary(Math::Sdiv, padded, THREADS_PER_BLOCK);
        let fetch = |f: &mut FunctionBuilder| {
            (0..homes.len()).for_each(|at| f.call_statement("launch.fetch", &[homes[at], copies[at], twins[at]]));
        };
        // A launch under a handler is not optimized with its copies, so only a program that can catch pays for one.
        if self.program_catches {
            f.begin_try();
        }
        f.launch(kernel, &[&copies[..], &[count]].concat(), Launch::new(blocks, THREADS_PER_BLOCK));
        if self.program_catches {
            f.finally(fetch)
        } else {
            fetch(f)
        }
        Ok(())
    }
}
