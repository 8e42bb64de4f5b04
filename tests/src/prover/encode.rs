//! Rules and instructions in SMT-LIB.
//!
//! Every scalar is a bit vector, so that `bitcast` sees a NaN's payload. Above its address a pointer has a tag for the
//! allocation that it may reach. A struct is an array from positions to cells that hold any scalar.

use super::Typed;
use irc_ir::{EntityRef, Flags, Math, Type};
use irc_opt::rules::{Expr, Operator, Term};
use std::fmt::Write;

const POINTER_BITS: u32 = 72;
const TAG_BITS: u32 = POINTER_BITS - 64;
const CELL_BITS: u32 = POINTER_BITS;

#[derive(Clone)]
struct Encoded {
    ty: Type,
    bits: String,
    /// The same as a float, if it was computed as one.
    float: Option<String>,
}

fn width(ty: Type) -> u32 {
    if ty.is_pointer() { POINTER_BITS } else { ty.bits() }
}

fn sort(ty: Type) -> String {
    match ty.word() {
        Some(_) => format!("(_ BitVec {})", width(ty)),
        None => format!("(Array (_ BitVec 64) (_ BitVec {CELL_BITS}))"),
    }
}

fn number(bits: u64, width: u32) -> String {
    format!("(_ bv{bits} {width})")
}

fn extract(high: u32, low: u32, term: &str) -> String {
    format!("((_ extract {high} {low}) {term})")
}

fn resized(term: &str, from: u32, to: u32) -> String {
    if to > from { format!("((_ zero_extend {}) {term})", to - from) } else { extract(to - 1, 0, term) }
}

/// The conversion to a float type. The bits of infinity are those of the exponent.
fn to_float(function: &str, ty: Type) -> String {
    let exponent = ty.float_bits(f64::INFINITY).count_ones();
    format!("(_ {function} {exponent} {})", ty.bits() - exponent)
}

impl Encoded {
    fn new(ty: Type, bits: String) -> Self {
        Self { ty, bits, float: None }
    }

    fn constant(ty: Type, bits: u64) -> Self {
        Self::new(ty, number(bits, width(ty)))
    }

    fn as_float(&self) -> String {
        self.float.clone().unwrap_or_else(|| format!("({} {})", to_float("to_fp", self.ty), self.bits))
    }

    /// All but a pointer's tag.
    fn visible(&self) -> String {
        if self.ty.is_pointer() { extract(63, 0, &self.bits) } else { self.bits.clone() }
    }

    fn at_address(&self, ty: Type, address: &str) -> Self {
        Self::new(ty, format!("(concat {} {address})", extract(POINTER_BITS - 1, 64, &self.bits)))
    }

    /// SMT-LIB's floats have one NaN, and two zeros.
    fn is_identical_to(&self, other: &Encoded) -> String {
        if self.ty.is_float() {
            format!("(= {} {})", self.as_float(), other.as_float())
        } else {
            format!("(= {} {})", self.bits, other.bits)
        }
    }
}

/// The condition under which a division is applied, which leaves out MIN / -1 for `srem` too.
fn is_defined(math: Math, args: &[Encoded]) -> String {
    let is = |position: usize, bits: u64| args[position].is_identical_to(&Encoded::constant(args[0].ty, bits));
    match math {
        Math::Udiv | Math::Urem => format!("(not {})", is(1, 0)),
        Math::Sdiv | Math::Srem => {
            format!("(not (or {} (and {} {})))", is(1, 0), is(0, args[0].ty.sign_bit()), is(1, args[0].ty.mask()))
        }
        _ => "true".into(),
    }
}

fn saturated(math: Math, value: &Encoded, to: Type) -> String {
    // Every float type widens to `f64` exactly, and that can hold the limits of every integer type.
    let x = format!("({} RNE {})", to_float("to_fp", Type::F64), value.as_float());
    let (function, least, greatest, low, high) = match to.sign_bit() as f64 {
        half if math == Math::Fptosi => ("fp.to_sbv", to.sign_bit(), to.sign_bit() - 1, -half, half),
        half => ("fp.to_ubv", 0, to.mask(), 0.0, 2.0 * half),
    };
    let [low, high] = [low, high].map(|limit| Encoded::constant(Type::F64, limit.to_bits()).as_float());
    let [zero, least, greatest] = [0, least, greatest].map(|bits| number(bits, to.bits()));
    let within = format!("((_ {function} {}) RTZ {x})", to.bits());
    format!(
        "(ite (fp.isNaN {x}) {zero} (ite (fp.leq {x} {low}) {least} (ite (fp.geq {x} {high}) {greatest} {within})))"
    )
}

#[derive(Default)]
struct Query {
    text: String,
    unknowns: usize,
}

impl Query {
    fn assert(&mut self, condition: &str) {
        writeln!(self.text, "(assert {condition})").unwrap();
    }

    fn unknown(&mut self, sort: &str) -> String {
        self.unknowns += 1;
        writeln!(self.text, "(declare-const v{} {sort})", self.unknowns).unwrap();
        format!("v{}", self.unknowns)
    }

    /// Gives `None` for an instruction that has no encoding. Only those that built-in rules mention need one.
    fn math(&mut self, math: Math, to: Type, args: &[Encoded]) -> Option<Encoded> {
        use Math::*;
        let (from, size) = (args[0].ty, args[0].ty.bits());
        let (a, b) = (&args[0].visible(), &args[args.len() - 1].visible());
        let bits = |term: String| Encoded::new(to, term);
        let truth = |condition: String| bits(format!("(ite {condition} #b1 #b0)"));
        let float = |term: String| Encoded { ty: to, bits: format!("(fp.to_ieee_bv {term})"), float: Some(term) };
        let floats = || args.iter().map(Encoded::as_float).collect::<Vec<_>>().join(" ");
        let pick = |order: &str| bits(format!("(ite ({order} {a} {b}) {a} {b})"));
        let bit = |position: u32| extract(position, position, a);
        let zeros_before = |position: &dyn Fn(u32) -> u32| {
            let step =
                |rest, count| format!("(ite (= {} #b1) {} {rest})", bit(position(count)), number(count.into(), size));
            bits((0..size).rev().fold(number(size.into(), size), step))
        };
        Some(match math {
            Add | Sub | Mul | And | Or | Xor | Sdiv | Udiv | Srem | Urem => bits(format!("(bv{math} {a} {b})")),
            Smin => pick("bvslt"),
            Smax => pick("bvsgt"),
            Umin => pick("bvult"),
            Umax => pick("bvugt"),
            Shl | Lshr | Ashr => bits(format!("(bv{math} {a} (bvand {b} {}))", number((size - 1).into(), size))),
            Popcnt => {
                let ones: Vec<_> = (0..size).map(|position| resized(&bit(position), 1, 8)).collect();
                bits(resized(&format!("(bvadd {})", ones.join(" ")), 8, size))
            }
            Clz => zeros_before(&|count| size - 1 - count),
            Ctz => zeros_before(&|count| count),
            Bswap => {
                let bytes = (0..size).step_by(8).map(|low| extract(low + 7, low, a));
                bits(bytes.reduce(|high, low| format!("(concat {high} {low})")).unwrap())
            }
            Eq => truth(format!("(= {a} {b})")),
            Ne => truth(format!("(distinct {a} {b})")),
            Slt | Sle | Sgt | Sge | Ult | Ule | Ugt | Uge => truth(format!("(bv{math} {a} {b})")),
            Fadd | Fsub | Fmul | Fdiv => float(format!("(fp.{} RNE {})", &math.to_string()[1..], floats())),
            Fma | Sqrt => float(format!("(fp.{math} RNE {})", floats())),
            // SMT-LIB leaves open which of two zeros is the lesser.
            Fmin | Fmax => {
                let ([x, y], order) = ([0, 1].map(|at| args[at].as_float()), if math == Fmin { "lt" } else { "gt" });
                let sign = if math == Fmin { "isNegative" } else { "isPositive" };
                let is_first =
                    format!("(or (fp.isNaN {y}) (fp.{order} {x} {y}) (and (fp.eq {x} {y}) (fp.{sign} {x})))");
                float(format!("(ite {is_first} {x} {y})"))
            }
            Fneg => float(format!("(fp.neg {})", floats())),
            Fabs => float(format!("(fp.abs {})", floats())),
            Floor => float(format!("(fp.roundToIntegral RTN {})", floats())),
            Ceil => float(format!("(fp.roundToIntegral RTP {})", floats())),
            Feq => truth(format!("(fp.eq {})", floats())),
            Fne => truth(format!("(not (fp.eq {}))", floats())),
            Flt => truth(format!("(fp.lt {})", floats())),
            Fle => truth(format!("(fp.leq {})", floats())),
            Fgt => truth(format!("(fp.gt {})", floats())),
            Fge => truth(format!("(fp.geq {})", floats())),
            Zext | Trunc | Bitcast | Ptrtoint => bits(resized(a, size, to.bits())),
            Sext => bits(format!("((_ sign_extend {}) {a})", to.bits() - size)),
            Sitofp => float(format!("({} RNE {a})", to_float("to_fp", to))),
            Uitofp => float(format!("({} RNE {a})", to_float("to_fp_unsigned", to))),
            Fptosi | Fptoui => bits(saturated(math, &args[0], to)),
            Fpext | Fptrunc => float(format!("({} RNE {})", to_float("to_fp", to), floats())),
            Inttoptr => {
                bits(format!("(concat {} {})", self.unknown(&format!("(_ BitVec {TAG_BITS})")), resized(a, size, 64)))
            }
            Ptrcast if from == to => args[0].clone(),
            // The target decides how addresses in two spaces relate.
            Ptrcast => args[0].at_address(to, &self.unknown("(_ BitVec 64)")),
            Select => bits(format!("(ite (= {a} #b1) {} {})", args[1].bits, args[2].bits)),
            _ => return None,
        })
    }

    fn expr(&mut self, expr: &Expr, types: &[Type], variables: &[Encoded]) -> Encoded {
        let ty = types[expr.ty];
        let (operator, args) = match &expr.term {
            Term::Variable(variable) => return variables[*variable].clone(),
            Term::Number(number) => return Encoded::constant(ty, number.bits(ty).expect("it is well typed")),
            Term::Apply(operator, args) => (*operator, args),
        };
        let args: Vec<Encoded> = args.iter().map(|arg| self.expr(arg, types, variables)).collect();
        match operator {
            Operator::Math(math) => {
                self.assert(&is_defined(math, &args));
                self.math(math, ty, &args).unwrap_or_else(|| panic!("the prover has no encoding of `{math}`"))
            }
            Operator::Call(_) => unreachable!("no built-in rule calls a function"),
            Operator::Offset => args[0]
                .at_address(ty, &format!("(bvadd {} (bvmul {} {}))", args[0].visible(), args[2].bits, args[1].bits)),
            Operator::Get => Encoded::new(ty, resized(&self.cell(&args, ty), CELL_BITS, width(ty))),
            Operator::With => {
                let (old, used) = (self.cell(&args, args[2].ty), width(args[2].ty));
                let unused = format!("(bvshl (bvlshr {old} {0}) {0})", number(used.into(), CELL_BITS));
                let new = format!("(bvor {unused} {})", resized(&args[2].bits, used, CELL_BITS));
                Encoded::new(ty, format!("(store {} {} {new})", args[0].bits, args[1].bits))
            }
        }
    }

    /// The cell that a `get` or `with` names. One field has one type.
    fn cell(&mut self, args: &[Encoded], ty: Type) -> String {
        const DECLARATION: &str = "(declare-fun field_type ((_ BitVec 64)) (_ BitVec 8))\n";
        if !self.text.contains(DECLARATION) {
            self.text += DECLARATION;
        }
        self.assert(&format!("(= (field_type {}) {})", args[1].bits, number(ty.index() as u64, 8)));
        format!("(select {} {})", args[0].bits, args[1].bits)
    }
}

/// A query that is satisfiable if the rule is wrong at these types.
pub fn counterexample_query(typed: &Typed) -> String {
    let (mut query, Typed { rule, types }) = (Query::default(), typed);
    let variables: Vec<_> =
        typed.variable_types().into_iter().map(|ty| Encoded::new(ty, query.unknown(&sort(ty)))).collect();
    for guard in &rule.guards {
        let holds = query.expr(guard, types, &variables);
        query.assert(&format!("(= {} #b1)", holds.bits));
    }
    let [left, right] = [&rule.left, &rule.right].map(|side| query.expr(side, types, &variables));
    query.assert(&format!("(not {})", left.is_identical_to(&right)));
    query.text
}

/// A query that is satisfiable if the encoding of an instruction differs from [`Math::apply`] on some of `operands`.
/// Gives `None` if it has no encoding.
pub fn disagreement_query(math: Math, from: Type, to: Type, operands: &[[u64; 3]]) -> Option<String> {
    let (mut query, mut agreements) = (Query::default(), String::new());
    for &bits in operands {
        let ty = |position: usize| if math == Math::Select && position > 0 { to } else { from };
        let args: Vec<_> = (0..math.arity()).map(|position| Encoded::constant(ty(position), bits[position])).collect();
        let is_applied = !math.is_division() || math.broken_flags(Flags::UNCHECKED, from, to, bits).is_empty();
        write!(agreements, " (= {} {is_applied})", is_defined(math, &args)).unwrap();
        if let Some(expected) = math.apply(from, to, bits) {
            let (found, expected) = (query.math(math, to, &args)?, Encoded::constant(to, expected));
            agreements += &match to.is_pointer() {
                true => format!(" (= {} {})", found.visible(), expected.visible()),
                false => format!(" {}", found.is_identical_to(&expected)),
            };
        }
    }
    query.assert(&format!("(not (and{agreements}))"));
    Some(query.text)
}
