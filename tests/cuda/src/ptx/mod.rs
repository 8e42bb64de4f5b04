//! A module of PTX, as far as LLVM's back end writes it. Whatever else it holds is refused when it is loaded.

mod body;
mod items;
mod opcodes;
mod tokens;

use crate::memory::{Region, Space};
use std::collections::{HashMap, HashSet};

pub use items::load;
pub use opcodes::Opcode;

/// Where every `.extern .shared` array starts.
pub const DYNAMIC_SHARED: u64 = (1 << 26) + 16;
/// The address of a module's first function.
pub const FIRST_FUNCTION: u64 = 0xf00 << 32;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    /// A `.b` or `.u` type of so many bits, or a predicate of one.
    Unsigned(u32),
    Signed(u32),
    Float(irc_ir::Type),
}

impl Type {
    fn from_word(word: &str) -> Option<Type> {
        let bits = word.get(1..).and_then(|digits| digits.parse().ok()).filter(|bits| [8, 16, 32, 64].contains(bits));
        match (word.as_bytes().first()?, bits) {
            (b'b' | b'u', Some(bits)) => Some(Type::Unsigned(bits)),
            (b's', Some(bits)) => Some(Type::Signed(bits)),
            _ if word == "pred" => Some(Type::Unsigned(1)),
            _ => irc_ir::Type::from_word(word).filter(|ty| ty.is_float()).map(Type::Float),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Unsigned(bits) | Type::Signed(bits) => bits,
            Type::Float(ty) => ty.bits(),
        }
    }

    pub fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The low bits of a register, as a number of this type.
    pub fn read(self, bits: u64) -> i128 {
        match self {
            Type::Signed(width) => ((bits << (64 - width)) as i64 >> (64 - width)).into(),
            _ => (bits & self.mask()).into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub space: Space,
    /// In the local space, this counts from the start of the call's frame.
    pub address: u64,
    pub size: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Special {
    /// `%tid`, `%ntid`, `%ctaid` or `%nctaid`, by position, and the axis.
    Geometry(usize, usize),
    Lane,
    DynamicSharedSize,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Register(usize),
    Not(Box<Operand>),
    Constant(u64),
    Special(Special),
    Variable(Variable),
    Function(usize),
    /// An entry of [`Function::labels`].
    Label(usize),
    /// `[base + offset]`
    Address(Box<Operand>, i64),
    /// `{a, b}`, `(a, b)` or `a|b`
    List(Vec<Operand>),
    /// `_`
    Sink,
}

#[derive(Debug)]
pub struct Instruction {
    pub line: usize,
    pub guard: Option<Operand>,
    pub opcode: Opcode,
    pub types: Vec<Type>,
    pub space: Option<Space>,
    pub modifiers: Vec<&'static str>,
    pub operands: Vec<Operand>,
}

impl Instruction {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub fn ty(&self) -> Type {
        self.types.first().copied().unwrap_or(Type::Unsigned(32))
    }
}

#[derive(Clone, Debug)]
pub enum Label {
    Undefined,
    At(usize),
    /// The labels of a `.branchtargets`.
    Table(Vec<usize>),
    Prototype,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub is_defined: bool,
    /// The largest block that a kernel may be launched with, if it says.
    pub most_threads: Option<u64>,
    pub params: Vec<Variable>,
    pub results: Vec<Variable>,
    /// The bits that each register has.
    pub register_masks: Vec<u64>,
    pub frame_size: u64,
    pub instructions: Vec<Instruction>,
    pub labels: Vec<Label>,
}

pub struct Module {
    pub functions: Vec<Function>,
    /// The variables that the host can look up.
    pub visible: HashMap<String, Variable>,
    /// What each block's shared memory starts as.
    pub shared: Region,
}

impl Function {
    /// How many registers of 32 bits the assembler may give each thread.
    pub fn most_registers(&self) -> u32 {
        self.register_masks.iter().map(|mask| mask.count_ones().div_ceil(32)).sum::<u32>().min(255)
    }
}

impl Module {
    /// The bytes of the shared variables that a function names, itself or through those that it names.
    pub fn static_shared_bytes(&self, function: usize) -> u32 {
        let operands = |function: usize| self.functions[function].instructions.iter().flat_map(|inst| &inst.operands);
        let (mut seen, mut sizes, mut pending) =
            (HashSet::from([function]), HashMap::new(), Vec::from_iter(operands(function)));
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Variable(at) if at.space == Space::Shared => _ = sizes.insert(at.address, at.size as u32),
                Operand::Function(callee) if seen.insert(*callee) => pending.extend(operands(*callee)),
                Operand::Address(base, _) => pending.push(base),
                _ => {}
            }
        }
        sizes.values().sum()
    }
}
