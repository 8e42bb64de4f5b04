//! Reads the body of a function.

use super::items::{Loader, Scope};
use super::{Function, Instruction, Label, Opcode, Operand, Special, Type};
use crate::error::Result;
use crate::memory::Space;
use std::collections::HashMap;

fn special(name: &str) -> Option<Special> {
    let geometry = || {
        let (register, axis) = name.split_once('.')?;
        let position = |all: &[&str], word| all.iter().position(|&known| known == word);
        Some(Special::Geometry(
            position(&["%tid", "%ntid", "%ctaid", "%nctaid"], register)?,
            position(&["x", "y", "z"], axis)?,
        ))
    };
    match name {
        "%laneid" => Some(Special::Lane),
        "%dynamic_smem_size" => Some(Special::DynamicSharedSize),
        _ => geometry(),
    }
}

struct Body<'l, 't> {
    loader: &'l mut Loader<'t>,
    function: &'l mut Function,
    labels: HashMap<&'t str, usize>,
}

impl<'t> Loader<'t> {
    pub(super) fn body(&mut self, function: &mut Function) -> Result {
        if self.tokens.eat(".maxntid") {
            let mut threads = self.tokens.number()?;
            while self.tokens.eat(",") {
                threads *= self.tokens.number()?;
            }
            function.most_threads = Some(threads);
        }
        let (depth, mut body) = (self.scopes.len(), Body { loader: self, function, labels: HashMap::new() });
        body.loader.tokens.expect("{")?;
        body.loader.scopes.push(Scope::new());
        while body.loader.scopes.len() > depth {
            body.statement()?;
        }
        match body.labels.iter().find(|label| matches!(body.function.labels[*label.1], Label::Undefined)) {
            Some((name, _)) => Err(body.loader.tokens.error(format!("`{name}` is not declared"))),
            None => Ok(()),
        }
    }
}

impl<'t> Body<'_, 't> {
    fn statement(&mut self) -> Result {
        let loader = &mut *self.loader;
        match loader.tokens.take()? {
            "{" => loader.scopes.push(Scope::new()),
            "}" => _ = loader.scopes.pop(),
            ".reg" => self.registers()?,
            ".shared" => loader.shared_variable()?,
            ".local" | ".param" => {
                loader.frame_variable(Space::Local, &mut self.function.frame_size)?;
                loader.tokens.expect(";")?;
            }
            ".pragma" => loader.tokens.skip_past(";")?,
            "@" => {
                let (guard, word) = (self.operand()?, self.loader.tokens.take()?);
                self.instruction(Some(guard), word)?;
            }
            name if loader.tokens.eat(":") => self.define_label(name)?,
            word => self.instruction(None, word)?,
        }
        Ok(())
    }

    fn registers(&mut self) -> Result {
        let (loader, masks) = (&mut *self.loader, &mut self.function.register_masks);
        let ty = loader.ty()?;
        loop {
            let mut names = vec![loader.tokens.name()?.to_string()];
            if loader.tokens.eat("<") {
                names = (0..loader.tokens.number()?).map(|number| format!("{}{number}", names[0])).collect();
                loader.tokens.expect(">")?;
            }
            for name in names {
                loader.define(&name, Operand::Register(masks.len()))?;
                masks.push(ty.mask());
            }
            if !loader.tokens.eat(",") {
                return loader.tokens.expect(";");
            }
        }
    }

    fn label(&mut self, name: &'t str) -> usize {
        *self.labels.entry(name).or_insert_with(|| {
            self.function.labels.push(Label::Undefined);
            self.function.labels.len() - 1
        })
    }

    fn define_label(&mut self, name: &'t str) -> Result {
        let mut meaning = Label::At(self.function.instructions.len());
        if self.loader.tokens.eat(".callprototype") {
            meaning = self.loader.tokens.skip_past(";").map(|()| Label::Prototype)?;
        } else if self.loader.tokens.eat(".branchtargets") {
            let mut targets = Vec::new();
            while targets.is_empty() || self.loader.tokens.eat(",") {
                let target = self.loader.tokens.name()?;
                targets.push(self.label(target));
            }
            meaning = self.loader.tokens.expect(";").map(|()| Label::Table(targets))?;
        }
        let index = self.label(name);
        self.function.labels[index] = meaning;
        Ok(())
    }

    fn instruction(&mut self, guard: Option<Operand>, word: &str) -> Result {
        let (line, operands) = (self.loader.tokens.line, self.operands(";")?);
        let unknown = || self.loader.tokens.error(format!("the stand-in does not know `{word}` with these operands"));
        let mut parts = word.split('.');
        let opcode = parts.next().and_then(Opcode::from_word).ok_or_else(unknown)?;
        let (mut types, mut space, mut modifiers) = (Vec::new(), None, Vec::new());
        for part in parts {
            match (Type::from_word(part), Space::from_word(part)) {
                (Some(ty), _) => types.push(ty),
                (_, Some(named)) => space = Some(named),
                _ => modifiers.push(opcode.modifier(part).ok_or_else(unknown)?),
            }
        }
        if !opcode.takes(operands.len(), types.len()) {
            return Err(unknown());
        }
        // `bar` is short for `barrier.aligned`.
        modifiers.extend(word.starts_with("bar.").then_some("aligned"));
        self.function.instructions.push(Instruction { line, guard, opcode, types, space, modifiers, operands });
        Ok(())
    }

    fn operands(&mut self, close: &str) -> Result<Vec<Operand>> {
        let mut all = Vec::new();
        while !self.loader.tokens.eat(close) {
            if !all.is_empty() {
                self.loader.tokens.expect(",")?;
            }
            let first = self.operand()?;
            all.push(if self.loader.tokens.eat("|") { Operand::List(vec![first, self.operand()?]) } else { first });
        }
        Ok(all)
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.loader.tokens.at_number() {
            return self.loader.tokens.number().map(Operand::Constant);
        }
        Ok(match self.loader.tokens.take()? {
            "_" => Operand::Sink,
            "!" => Operand::Not(Box::new(self.operand()?)),
            "{" => Operand::List(self.operands("}")?),
            "(" => Operand::List(self.operands(")")?),
            "[" => {
                let address = Operand::Address(Box::new(self.operand()?), self.loader.tokens.offset()? as i64);
                self.loader.tokens.expect("]").map(|()| address)?
            }
            name => match self.loader.look_up(name).or_else(|| special(name).map(Operand::Special)) {
                Some(known) => known,
                None => Operand::Label(self.label(name)),
            },
        })
    }
}
