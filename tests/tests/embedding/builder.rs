//! What is built means what was said, with no front end computing SSA.

use irc::builder::{Callee, Data, FunctionBuilder, GlobalDef, Variable};
use irc::{Limits, Math, Options, Program, Source, Type};
use irc_ir::{Bound, Effect};

/// What `@main` prints. The program's text must say the same.
fn output(program: &Program, table: Option<&str>) -> String {
    let mut options = Options::default();
    options.tables.table = table.map(Into::into);
    let text = irc::print(program.module());
    let reparsed =
        irc::parse(&[Source::new("printed.ir", &*text)]).unwrap_or_else(|errors| panic!("{}\n{text}", errors[0]));
    let [built, parsed] = [program.module(), &reparsed].map(|module| {
        let mut output = Vec::new();
        let run = irc::interpret(module, &options, Limits::RUN, &mut output).unwrap();
        assert!(run.diagnostics.is_empty(), "{}\n{text}", crate::said(&run.diagnostics));
        String::from_utf8(output).unwrap()
    });
    assert_eq!(built, parsed);
    built
}

const VARIABLES: usize = 4;

enum Statement {
    /// The first becomes three times the second, plus the third.
    Assign(usize, usize, usize),
    Print(usize),
    IfOdd(usize, Vec<Statement>, Option<Vec<Statement>>),
    Repeat(i64, Vec<Statement>),
    Break,
    Continue,
    Return,
}

fn statements(random: &mut fastrand::Rng, depth: u32, in_loop: bool) -> Vec<Statement> {
    let statement = |random: &mut fastrand::Rng| {
        let [a, b, c] = [(); 3].map(|()| random.usize(..VARIABLES));
        match random.u8(..20) {
            0..4 if depth > 0 => {
                let otherwise = random.bool().then(|| statements(random, depth - 1, in_loop));
                Statement::IfOdd(a, statements(random, depth - 1, in_loop), otherwise)
            }
            4..7 if depth > 0 => Statement::Repeat(random.i64(0..4), statements(random, depth - 1, true)),
            7 if in_loop => Statement::Break,
            8 if in_loop => Statement::Continue,
            9 if depth == 0 => Statement::Return,
            10..14 => Statement::Print(a),
            _ => Statement::Assign(a, b, c),
        }
    };
    (0..random.usize(2..7)).map(|_| statement(random)).collect()
}

/// Gives the statement that left the block early, if any did.
fn evaluate<'s>(block: &'s [Statement], values: &mut [i64; VARIABLES], out: &mut String) -> Option<&'s Statement> {
    block.iter().find_map(|statement| {
        match statement {
            &Statement::Assign(a, b, c) => values[a] = values[b].wrapping_mul(3).wrapping_add(values[c]),
            Statement::Print(a) => *out += &format!("{}\n", values[*a]),
            Statement::IfOdd(a, then, _) if values[*a] & 1 == 1 => return evaluate(then, values, out),
            Statement::IfOdd(_, _, otherwise) => return evaluate(otherwise.as_ref()?, values, out),
            Statement::Repeat(count, body) => {
                let mut exits = (0..*count).filter_map(|_| evaluate(body, values, out));
                return exits
                    .find(|exit| !matches!(exit, Statement::Continue))
                    .filter(|exit| matches!(exit, Statement::Return));
            }
            exit => return Some(exit),
        }
        None
    })
}

fn build(f: &mut FunctionBuilder, block: &[Statement], variables: &[Variable]) {
    for statement in block {
        match statement {
            &Statement::Assign(a, b, c) => {
                let (b, c) = (f.read(variables[b]), f.read(variables[c]));
                let product = f.binary(Math::Mul, b, 3);
                let sum = f.binary(Math::Add, product, c);
                f.assign(variables[a], sum);
            }
            Statement::Print(a) => {
                let value = f.read(variables[*a]);
                f.print(&[value]);
            }
            Statement::IfOdd(a, then, otherwise) => {
                let value = f.read(variables[*a]);
                let is_odd = f.binary(Math::And, value, 1);
                let is_odd = f.binary(Math::Ne, is_odd, 0);
                f.begin_if(is_odd);
                build(f, then, variables);
                if let Some(otherwise) = otherwise {
                    f.begin_else();
                    build(f, otherwise, variables);
                }
                f.end_if();
            }
            Statement::Repeat(count, body) => {
                let left = f.variable("left", Type::I64);
                f.assign(left, *count);
                f.begin_while(|f| {
                    let now = f.read(left);
                    let next = f.binary(Math::Sub, now, 1);
                    f.assign(left, next);
                    f.binary(Math::Sgt, now, 0)
                });
                build(f, body, variables);
                f.end_loop();
            }
            Statement::Break => f.break_loop(),
            Statement::Continue => f.continue_loop(),
            Statement::Return => f.ret_nothing(),
        }
    }
}

#[test]
fn random_nests_of_ifs_and_loops_do_what_they_say() {
    let mut lines = 0;
    for seed in 0..400 {
        let (block, mut expected) = (statements(&mut fastrand::Rng::with_seed(seed), 3, false), String::new());
        let start = [1, 2, 5, 8];
        evaluate(&block, &mut start.clone(), &mut expected);
        let mut program = Program::new();
        let mut f = program.function("main");
        let variables = start.map(|_| f.variable("v", Type::I64));
        variables.into_iter().zip(start).for_each(|(variable, value)| f.assign(variable, value));
        build(&mut f, &block, &variables);
        f.finish().unwrap_or_else(|errors| panic!("seed {seed}: {}", errors[0]));
        assert_eq!(output(&program, None), expected, "seed {seed}");
        lines += expected.lines().count();
    }
    assert!(lines > 1000, "{lines}");
}

#[test]
fn variables_follow_jumps_into_a_cycle_with_two_ways_in() {
    let mut program = Program::new();
    let mut f = program.function("walk");
    let (start, n) = (f.param("start", Type::I64), f.variable("n", Type::I64));
    let [double, increase, done] = ["double", "increase", "done"].map(|name| f.label(name));
    f.assign(n, start);
    f.switch(start, &[(1, double), (2, increase)], done);
    for (label, math, next) in [(double, Math::Mul, increase), (increase, Math::Add, double)] {
        f.switch_to(label);
        let old = f.read(n);
        let new = f.binary(math, old, 2);
        f.assign(n, new);
        let is_small = f.binary(Math::Slt, new, 15);
        f.branch(is_small, next, done);
    }
    f.switch_to(done);
    let last = f.read(n);
    f.print(&[last]);
    f.finish().unwrap();
    let mut f = program.function("main");
    (1..=3).for_each(|start| f.call_statement("walk", &[start.into()]));
    f.finish().unwrap();
    assert_eq!(output(&program, None), "20\n20\n3\n");
}

#[test]
fn structs_globals_and_overlays_can_be_built() {
    let mut program = Program::new();
    let mut pair = program.structure("Pair");
    let t = pair.type_param("T", None);
    pair.field("left", t).field("right", t);
    let pair = pair.finish().unwrap();
    let (table, row) = (program.table("checked", None, None).unwrap(), program.types().array(Type::I32, 2));
    let mut primes = GlobalDef::new("primes", row);
    (primes.constant, primes.init) = (true, Data::Members(vec![5.into(), 7.into()]));
    let primes = program.global(primes).unwrap();

    for overlay in [None, Some(table)] {
        let mut f = program.function("total");
        let t = f.type_param("T", Some(Bound::Int));
        let ty = f.types().apply(pair, &[t]);
        let p = f.param("p", ty);
        f.returns(t);
        let (left, right) = (f.get(p, "left"), f.get(p, "right"));
        let mut sum = f.binary(Math::Add, left, right);
        if let Some(table) = overlay {
            let plain = f.overlay(table).call(Callee::new("total").base(), &[p], t);
            sum = f.binary(Math::Mul, sum, plain);
        }
        f.ret(sum);
        f.finish().unwrap();
    }
    let mut f = program.function("main");
    let (address, ty) = (f.global(primes), f.types().apply(pair, &[Type::I32]));
    let all = f.load(row, address);
    let second = f.element(all, 1);
    let p = f.make(ty, &[second, 3.into()]);
    let (text, total) = (f.text("total"), f.call("total", &[p], Type::I32));
    f.print(&[text, total]);
    f.finish().unwrap();
    assert_eq!([None, Some("checked")].map(|table| output(&program, table)), ["total 10\n", "total 100\n"]);

    let effects = irc::effects(program.module(), &Options::default()).unwrap();
    let total = effects.iter().find(|instance| instance.function == "total").unwrap();
    assert_eq!(total.effects[Effect::Nothrow as usize].status, irc::EffectStatus::Proved);
}
