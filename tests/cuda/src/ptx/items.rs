//! Reads the items of a module, and puts its variables into memory.

use super::tokens::Tokens;
use super::{DYNAMIC_SHARED, FIRST_FUNCTION, Function, Module, Operand, Type, Variable};
use crate::error::Result;
use crate::memory::{JUNK, Memory, Region, Space};
use std::collections::HashMap;

const MOST_PARAMETER_BYTES: u64 = 32764;

pub(super) type Scope = HashMap<String, Operand>;

pub(super) struct Loader<'t> {
    pub tokens: Tokens<'t>,
    memory: &'t mut Memory,
    pub module: Module,
    /// The module's names first, and those of the innermost block last.
    pub scopes: Vec<Scope>,
    /// The variables that have been declared, and are yet to be defined.
    awaited: HashMap<&'t str, (Type, Variable)>,
}

pub(super) struct Declaration<'t> {
    pub name: &'t str,
    ty: Type,
    pub align: u64,
    pub size: usize,
}

pub fn load(text: &str, memory: &mut Memory) -> Result<Module> {
    let module = Module { functions: Vec::new(), visible: HashMap::new(), shared: Region::starting_at(1 << 24) };
    let mut loader =
        Loader { tokens: Tokens::new(text), memory, module, scopes: vec![Scope::new()], awaited: HashMap::new() };
    for directive in [".version", ".target", ".address_size"] {
        loader.tokens.expect(directive)?;
        loader.tokens.take()?;
    }
    while !loader.tokens.peek().is_empty() {
        loader.item()?;
    }
    let undefined =
        loader.module.functions.iter().filter(|function| !function.is_defined && function.name != "vprintf");
    match undefined.map(|function| function.name.as_str()).chain(loader.awaited.keys().copied()).next() {
        Some(name) => Err(loader.tokens.error(format!("`{name}` is not defined"))),
        None => Ok(loader.module),
    }
}

impl<'t> Loader<'t> {
    fn item(&mut self) -> Result {
        let linkage = [".visible", ".extern", ".weak"].into_iter().find(|word| self.tokens.eat(word));
        match (self.tokens.take()?, linkage) {
            (".entry", _) => self.function(true),
            (".func", _) => self.function(false),
            (".shared", Some(".extern")) => {
                let name = self.declaration()?.name;
                self.define(
                    name,
                    Operand::Variable(Variable { space: Space::Shared, address: DYNAMIC_SHARED, size: 0 }),
                )?;
                self.tokens.expect(";")
            }
            (".global", Some(".extern")) => self.forward_declaration(),
            (_, Some(".extern")) => Err(self.tokens.error("nothing defines this `.extern` variable")),
            (".shared", _) => self.shared_variable(),
            (".global", _) => self.variable(Space::Global, linkage.is_some()),
            (".const", _) => self.variable(Space::Const, linkage.is_some()),
            (other, _) => Err(self.tokens.error(format!("unknown directive `{other}`"))),
        }
    }

    pub fn define(&mut self, name: &str, meaning: Operand) -> Result {
        match self.scopes.last_mut().and_then(|scope| scope.insert(name.into(), meaning)) {
            Some(_) => Err(self.tokens.error(format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    pub fn look_up(&self, name: &str) -> Option<Operand> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned()
    }

    pub fn ty(&mut self) -> Result<Type> {
        let word = self.tokens.take()?;
        word.strip_prefix('.')
            .and_then(Type::from_word)
            .ok_or_else(|| self.tokens.error(format!("unknown type `{word}`")))
    }

    pub fn declaration(&mut self) -> Result<Declaration<'t>> {
        let align = self.tokens.eat(".align").then(|| self.tokens.number()).transpose()?;
        let ty = self.ty()?;
        // What a kernel's parameter says of the memory that it points to.
        if self.tokens.eat(".ptr") {
            _ = [".global", ".shared", ".const", ".local"].into_iter().any(|word| self.tokens.eat(word));
            self.tokens.eat(".align").then(|| self.tokens.number()).transpose()?;
        }
        let (name, mut length) = (self.tokens.name()?, 1);
        if self.tokens.eat("[") && !self.tokens.eat("]") {
            length = self.tokens.number()? as usize;
            self.tokens.expect("]")?;
        }
        let align = align.unwrap_or(ty.size() as u64);
        if length == 0 || !align.is_power_of_two() {
            return Err(self.tokens.error(format!("`{name}` has no size, or no valid alignment")));
        }
        Ok(Declaration { name, ty, align, size: length * ty.size() })
    }

    pub fn shared_variable(&mut self) -> Result {
        let Declaration { name, align, size, .. } = self.declaration()?;
        let address = self.module.shared.allocate(vec![JUNK; size], align);
        self.define(name, Operand::Variable(Variable { space: Space::Shared, address, size }))?;
        self.tokens.expect(";")
    }

    fn forward_declaration(&mut self) -> Result {
        let Declaration { name, ty, align, size } = self.declaration()?;
        let variable =
            Variable { space: Space::Global, address: self.memory.global.allocate(vec![JUNK; size], align), size };
        self.awaited.insert(name, (ty, variable));
        self.define(name, Operand::Variable(variable))?;
        self.tokens.expect(";")
    }

    fn variable(&mut self, space: Space, is_visible: bool) -> Result {
        let (Declaration { name, ty, align, size }, mut bytes) = (self.declaration()?, Vec::new());
        if self.tokens.eat("=") {
            let is_list = self.tokens.eat("{");
            while bytes.is_empty() || (is_list && self.tokens.eat(",")) {
                bytes.extend(&self.initial_value()?.to_le_bytes()[..ty.size()]);
            }
            is_list.then(|| self.tokens.expect("}")).transpose()?;
        }
        if bytes.len() > size {
            return Err(self.tokens.error(format!("`{name}` has too many initial values")));
        }
        bytes.resize(size, 0);
        let region = if space == Space::Const { &mut self.memory.constant } else { &mut self.memory.global };
        let variable = match self.awaited.remove(name) {
            Some((declared, at)) if is_visible && (declared, at.size, at.space) == (ty, size, space) => {
                region.place(at.address, bytes);
                at
            }
            Some(_) => return Err(self.tokens.error(format!("`{name}` differs from its declaration"))),
            None => {
                let variable = Variable { space, address: region.allocate(bytes, align), size };
                self.define(name, Operand::Variable(variable)).map(|()| variable)?
            }
        };
        self.module.visible.extend(is_visible.then(|| (name.into(), variable)));
        self.tokens.expect(";")
    }

    fn initial_value(&mut self) -> Result<u64> {
        if self.tokens.at_number() {
            let number = self.tokens.number()?;
            if !self.tokens.eat("(") {
                return Ok(number);
            }
            // A mask picks one byte of an address.
            let address = self.initial_value()?;
            return self.tokens.expect(")").map(|()| (address & number) >> (number.trailing_zeros() % 64));
        }
        let is_generic = self.tokens.eat("generic") && self.tokens.eat("(");
        let name = self.tokens.name()?;
        is_generic.then(|| self.tokens.expect(")")).transpose()?;
        let address = match self.look_up(name) {
            Some(Operand::Variable(at)) => at.address + if is_generic { at.space.window() } else { 0 },
            Some(Operand::Function(index)) => FIRST_FUNCTION + index as u64,
            _ => return Err(self.tokens.error(format!("`{name}` is not declared"))),
        };
        Ok(address.wrapping_add(self.tokens.offset()?))
    }

    /// Reads a variable that takes room in the frame, or among the parameters of a kernel.
    pub fn frame_variable(&mut self, space: Space, used: &mut u64) -> Result<Variable> {
        let Declaration { name, align, size, .. } = self.declaration()?;
        let variable = Variable { space, address: used.next_multiple_of(align), size };
        *used = variable.address + size as u64;
        self.define(name, Operand::Variable(variable)).map(|()| variable)
    }

    fn parameters(&mut self, space: Space, used: &mut u64) -> Result<Vec<Variable>> {
        let (mut all, mut is_open) = (Vec::new(), self.tokens.eat("("));
        while is_open && !self.tokens.eat(")") {
            self.tokens.expect(".param")?;
            all.push(self.frame_variable(space, used)?);
            is_open = self.tokens.eat(",") || self.tokens.expect(")").map(|()| false)?;
        }
        Ok(all)
    }

    fn function(&mut self, is_kernel: bool) -> Result {
        self.scopes.push(Scope::new());
        let (mut function, mut param_bytes) = (Function { is_kernel, ..Function::default() }, 0);
        function.results = self.parameters(Space::Local, &mut function.frame_size)?;
        function.name = self.tokens.name()?.into();
        function.params = match is_kernel {
            true => self.parameters(Space::Param, &mut param_bytes)?,
            false => self.parameters(Space::Local, &mut function.frame_size)?,
        };
        if param_bytes > MOST_PARAMETER_BYTES {
            return Err(self.tokens.error(format!("`{}` has {param_bytes} bytes of parameters", function.name)));
        }
        self.tokens.eat(".noreturn");
        let fresh = Operand::Function(self.module.functions.len());
        let index = match *self.scopes[0].entry(function.name.clone()).or_insert(fresh) {
            Operand::Function(index) if self.module.functions.get(index).is_none_or(|known| !known.is_defined) => index,
            _ => return Err(self.tokens.error(format!("`{}` is defined twice", function.name))),
        };
        function.is_defined = !self.tokens.eat(";");
        if function.is_defined {
            self.body(&mut function)?;
        }
        self.scopes.truncate(1);
        match self.module.functions.get_mut(index) {
            Some(declared) => *declared = function,
            None => self.module.functions.push(function),
        }
        Ok(())
    }
}
