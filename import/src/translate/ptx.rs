//! The inline PTX that NVIDIA's headers and libdevice hold: single instructions, and chains of arithmetic with carries.

use super::{Translator, Typed};
use crate::read::{Kind, Ty, unescape};
use crate::refusal::{Imported, unsupported};
use irc_ir::{Math, Type, Value};
use rustc_hash::FxHashMap;

/// The registers of one piece of assembly. Each holds its bits in an `i64`, or a float as it is.
struct Registers<'t> {
    values: FxHashMap<&'t str, Value>,
    carry: Option<Value>,
}

impl Translator<'_, '_> {
    /// Translates a call of `asm`, from that word on.
    pub(super) fn inline_ptx(&mut self, result: Ty) -> Imported<Option<Typed>> {
        let cursor = &mut self.reader.cursor;
        let at = cursor.advance().at;
        cursor.eat_word("sideeffect");
        let text = String::from_utf8_lossy(&unescape(cursor.take(Kind::Text, "the assembly")?.text)).into_owned();
        cursor.expect(b',')?;
        cursor.take(Kind::Text, "the constraints")?;
        let inputs = self.reader.arguments()?.iter().map(|(arg, _)| self.value(arg)).collect::<Imported<Vec<_>>>()?;
        self.reader.attributes()?;
        let members = Vec::from_iter(self.reader.members(result).map(|(ty, _)| ty));
        let outputs = if matches!(result, Ty::Aggregate(_)) { members } else { vec![result] };
        let outputs = Vec::from_iter(outputs.into_iter().map(|ty| self.reader.held(ty)));
        let names = Vec::from_iter((0..outputs.len() + inputs.len()).map(|number| format!("${number}")));
        let statements = text.split(';').map(|statement| {
            Vec::from_iter(
                statement
                    .split(|letter: char| letter.is_whitespace() || "{},".contains(letter))
                    .filter(|it| !it.is_empty()),
            )
        });
        let statements = Vec::from_iter(statements.filter(|words| words.first().is_some_and(|&first| first != ".reg")));
        let values = match (&statements[..], &outputs[..]) {
            ([words], &[ty]) if words[1..] == names[..] => self.nvvm(words[0], ty, &inputs)?.map(|value| vec![value]),
            ([words], &[ty]) if let ["mov.u32", "$0", register] = words[..] => {
                let name = format!("read.ptx.sreg.{}", register.trim_start_matches('%'));
                self.nvvm(&name, ty, &[])?.map(|value| vec![value])
            }
            _ => self.chain(&statements, &names, &outputs, &inputs),
        };
        match values.filter(|values| values.iter().map(|&value| self.body.ty(value)).eq(outputs.iter().copied())) {
            Some(values) if matches!(result, Ty::Aggregate(_)) => {
                Ok(Some(Typed { ty: result, value: self.make(result, &values) }))
            }
            Some(values) => Ok(Some(Typed { ty: result, value: values[0] })),
            None => {
                unsupported(at, format_args!("the inline assembly `{:.60}`", text.trim().escape_debug().to_string()))
            }
        }
    }

    fn chain(
        &mut self,
        statements: &[Vec<&str>],
        names: &[String],
        outputs: &[Type],
        inputs: &[Value],
    ) -> Option<Vec<Value>> {
        let mut registers = Registers { values: FxHashMap::default(), carry: None };
        for (name, &input) in names[outputs.len()..].iter().zip(inputs) {
            self.body.ty(input).is_int().then_some(())?;
            registers.values.insert(name, self.change_container(input, Type::I64, false));
        }
        statements.iter().try_for_each(|words| self.statement_of_chain(words, &mut registers))?;
        let mut output = |(name, &ty): (&String, &Type)| {
            let value = registers.values.get(&**name).filter(|_| ty.is_int())?;
            Some(self.change_container(*value, ty, false))
        };
        names.iter().zip(outputs).map(&mut output).collect()
    }

    fn statement_of_chain<'t>(&mut self, words: &[&'t str], registers: &mut Registers<'t>) -> Option<()> {
        const LOW: u64 = u32::MAX as u64;
        let (&[mnemonic, target], sources) = words.split_first_chunk()?;
        let mut read = |name: &str| {
            registers
                .values
                .get(name)
                .copied()
                .or_else(|| Some(self.body.constant(Type::I64, name.parse::<u32>().ok()?.into())))
        };
        if let ("mov.b64", &[second, third]) = (mnemonic, sources) {
            // Without its braces, the statement shows its direction by where the operand of 64 bits stands.
            if target.starts_with('$') {
                let (low, high) = (read(second)?, read(third)?);
                let top = self.math_with(Math::Shl, high, 32);
                registers.values.insert(target, self.math(Math::Or, [top, low]));
            } else {
                let whole = read(third).filter(|_| third.starts_with('$'))?;
                registers.values.insert(target, self.math_with(Math::And, whole, LOW));
                registers.values.insert(second, self.math_with(Math::Lshr, whole, 32));
            }
            return Some(());
        }
        let sources = sources.iter().map(|name| read(name)).collect::<Option<Vec<_>>>()?;
        let parts = Vec::from_iter(mnemonic.strip_suffix(".u32")?.split('.'));
        let (operation, sets_carry) = (parts[0], parts.last() == Some(&"cc"));
        let (mut sum, rest) = match (operation, &parts[1..parts.len() - usize::from(sets_carry)], &sources[..]) {
            ("add" | "addc" | "sub" | "subc", [], &[a, b]) => (a, Some(b)),
            ("mul", &[half @ ("lo" | "hi")], &[a, b]) | ("mad" | "madc", &[half @ ("lo" | "hi")], &[a, b, _]) => {
                let product = self.math(Math::Mul, [a, b]);
                let (math, by) = if half == "lo" { (Math::And, LOW) } else { (Math::Lshr, 32) };
                (self.math_with(math, product, by), sources.get(2).copied())
            }
            _ => return None,
        };
        let carry = if operation.ends_with('c') { Some(registers.carry?) } else { None };
        let math = if operation.starts_with("sub") { Math::Sub } else { Math::Add };
        rest.into_iter().chain(carry).for_each(|term| sum = self.math(math, [sum, term]));
        if sets_carry {
            let above = self.math_with(Math::Lshr, sum, 32);
            registers.carry = Some(self.math_with(Math::And, above, 1));
        }
        registers.values.insert(target, self.math_with(Math::And, sum, LOW));
        Some(())
    }
}
