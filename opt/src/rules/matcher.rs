//! A pattern, compiled to a list of checks on numbered slots.

use super::parse::MOST_PARTS;
use super::rule::{Expr, Number, Operator, Rule, Term};
use irc_ir::{Keyword, Math, Op, Type};

/// A small number for each kind of node that patterns tell apart.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Opcode(u8);

const _: () = assert!(Opcode::COUNT <= u128::BITS as usize, "a set of codes is a u128");

impl Opcode {
    const CONSTANT: Opcode = Opcode(Math::ALL.len() as u8 + 4);
    const OTHER: Opcode = Opcode(Self::CONSTANT.0 + 1);
    pub const COUNT: usize = Self::OTHER.0 as usize + 1;

    fn of_operator(operator: Operator) -> Opcode {
        Opcode(match operator {
            Operator::Math(math) => math as u8,
            Operator::Call(_) => Self::CONSTANT.0 - 4,
            Operator::Offset => Self::CONSTANT.0 - 3,
            Operator::Get => Self::CONSTANT.0 - 2,
            Operator::With => Self::CONSTANT.0 - 1,
        })
    }

    pub fn of(op: Op) -> Opcode {
        match op {
            Op::Math(math) | Op::Lanes(math) => Self::of_operator(Operator::Math(math)),
            Op::Offset(_) => Self::of_operator(Operator::Offset),
            Op::Get(_) => Self::of_operator(Operator::Get),
            Op::With(_) => Self::of_operator(Operator::With),
            Op::Call(_) => Self::of_operator(Operator::Call(0)),
            Op::Const(_) => Self::CONSTANT,
            _ => Self::OTHER,
        }
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The code as a member of a set.
    pub fn bit(self) -> u128 {
        1 << self.0
    }
}

/// Slot 0 holds the class being matched.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Check {
    /// Some node of the class has this code, or the `swapped` one with its operands exchanged. They go to `operands`
    /// onwards, with the type or field that the node names as the second.
    Node {
        slot: u8,
        code: Opcode,
        swapped: Option<Opcode>,
        operands: u8,
        /// For a call, the position of its callee in the rule's, and its number of operands.
        call: Option<(u8, u8)>,
    },
    Constant(u8),
    Number(u8, Number),
    Same(u8, u8),
}

pub(crate) struct Matcher {
    pub rule: Rule,
    pub checks: Vec<Check>,
    /// The slot of each variable.
    pub variable_slots: Vec<u8>,
    /// For each slot, the position of its type in the rule's.
    pub slot_types: Vec<usize>,
    /// The codes that the root's first two operands must be among, which rules most nodes out at once.
    pub operand_codes: [u128; 2],
    /// The type of the root's first operand, or of its lanes, if the rule applies to only one type.
    pub first_type: Option<Type>,
}

fn codes(operator: Operator) -> (Opcode, Option<Opcode>) {
    let swapped = if let Operator::Math(math) = operator { math.swapped() } else { None };
    (Opcode::of_operator(operator), swapped.map(|math| Opcode::of_operator(Operator::Math(math))))
}

impl Matcher {
    pub const SLOTS: usize = MOST_PARTS;

    pub fn new(rule: Rule) -> Self {
        let (mut checks, mut variable_slots) = (Vec::new(), vec![None; rule.variables.len()]);
        let mut parts: Vec<&Expr> = vec![&rule.left];
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            let slot = next as u8;
            match &part.term {
                Term::Number(number) => checks.push(Check::Number(slot, *number)),
                &Term::Variable(variable) => match *variable_slots[variable].get_or_insert(slot) {
                    first if first != slot => checks.push(Check::Same(first, slot)),
                    _ => checks.extend(rule.variables[variable].starts_with('#').then_some(Check::Constant(slot))),
                },
                Term::Apply(operator, args) => {
                    let (code, swapped) = codes(*operator);
                    let call = if let Operator::Call(callee) = *operator {
                        Some((callee as u8, args.len() as u8))
                    } else {
                        None
                    };
                    checks.push(Check::Node { slot, code, swapped, operands: parts.len() as u8, call });
                    parts.extend(args);
                }
            }
            next += 1;
        }
        let required = |slot: usize| match parts.get(slot).map(|part| &part.term) {
            Some(Term::Number(_)) => Opcode::CONSTANT.bit(),
            Some(&Term::Variable(variable)) if rule.variables[variable].starts_with('#') => Opcode::CONSTANT.bit(),
            Some(&Term::Apply(operator, _)) => codes(operator).0.bit() | codes(operator).1.map_or(0, Opcode::bit),
            _ => u128::MAX,
        };
        let operand_codes = match &rule.left.term {
            Term::Apply(Operator::Math(math), _) if math.arity() > 1 => [required(1), required(2)],
            Term::Apply(Operator::Offset | Operator::With, _) => [required(1), required(3)],
            _ => [required(1), u128::MAX],
        };
        let slot_types = parts.iter().map(|part| part.ty).collect();
        let first_type = parts.get(1).and_then(|part| rule.types[part.ty]);
        let variable_slots = variable_slots.into_iter().flatten().collect();
        Self { checks, variable_slots, slot_types, operand_codes, first_type, rule }
    }

    /// The codes of the nodes that the pattern can match.
    pub fn roots(&self) -> impl Iterator<Item = Opcode> {
        let root = self.checks.iter().take(1).filter_map(|check| match *check {
            Check::Node { code, swapped, .. } => Some([Some(code), swapped.filter(|&swapped| swapped != code)]),
            _ => None,
        });
        root.flatten().flatten()
    }
}
