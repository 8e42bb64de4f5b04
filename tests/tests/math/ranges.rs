//! What value ranges conclude from the library's results holds for every argument.

use fastrand::Rng;
use irc::{Math, Type};
use irc_analysis::Facts;
use irc_ir::{Block, Body, Cfg, Dominators, Exit, Inst, Keyword, Loc, Name, Op, Shape};
use irc_tests::math::hard_pair;

const NUMBERS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 0.5, 3.5, -200.0, 1.5707963705062866, f64::INFINITY, 1e38];

/// A few float instructions, each on the result of the last, and then a comparison or a conversion.
fn chain(random: &mut Rng, ty: Type) -> Body {
    let mut body = Body::default();
    let entry = body.add_block(Name::NONE);
    let mut last = body.add_param(entry, ty, Name::NONE);
    let mut append = |body: &mut Body, random: &mut Rng, math: Math, to: Type| {
        let mut args = vec![last];
        args.resize_with(math.arity(), || body.constant(ty, ty.float_bits(NUMBERS[random.usize(..NUMBERS.len())])));
        random.shuffle(&mut args);
        last = body.append(entry, Inst::new(Op::Math(math), to, &args, Loc::NONE));
    };
    let of_shape =
        |is_wanted: fn(Shape) -> bool| Vec::from_iter(Math::ALL.iter().copied().filter(|math| is_wanted(math.shape())));
    let (library, plain) =
        (of_shape(|shape| matches!(shape, Shape::Real(_))), of_shape(|shape| matches!(shape, Shape::Float(_))));
    for _ in 0..random.usize(1..4) {
        let choices = if random.bool() { &library } else { &plain };
        let math = choices[random.usize(..choices.len())];
        append(&mut body, random, math, ty);
    }
    let tests = of_shape(|shape| shape == Shape::FloatCompare);
    let (math, to) = match random.u8(..4) {
        0 => (Math::Fptosi, Type::I8),
        1 => (Math::Fptoui, Type::I64),
        _ => (tests[random.usize(..tests.len())], Type::BOOL),
    };
    append(&mut body, random, math, to);
    body[entry].exit = Exit::ret(Some(last), Loc::NONE);
    body
}

fn evaluate(body: &Body, value: irc_ir::Value, argument: u64) -> u64 {
    let Some((math, args)) = body.as_math(value) else { return body.as_bits(value).unwrap_or(argument) };
    let operands = std::array::from_fn(|at| args.get(at).map_or(0, |&arg| evaluate(body, arg, argument)));
    math.apply(body.ty(args[0]), body.ty(value), operands).unwrap()
}

#[test]
fn every_result_is_within_its_range() {
    let (mut random, mut narrowed) = (Rng::with_seed(0), 0);
    for _ in 0..20_000 {
        let ty = if random.bool() { Type::F32 } else { Type::F64 };
        let body = chain(&mut random, ty);
        let (cfg, result) = (Cfg::new(&body), body[Block::ENTRY].exit.operand.unwrap());
        let range = Facts::new(&body, &cfg, &Dominators::new(&body, &cfg)).range(result, Block::ENTRY);
        if range == irc_analysis::Range::full(body.ty(result)) {
            continue;
        }
        narrowed += 1;
        let hard = Vec::from_iter((0..50).map(|_| hard_pair(&mut random, Math::Sin, ty)[0]));
        for argument in
            NUMBERS.into_iter().chain([f64::NAN, -f64::INFINITY]).map(|number| ty.float_bits(number)).chain(hard)
        {
            assert!(
                range.contains(body.ty(result), evaluate(&body, result, argument)),
                "{argument:#x} {range:?} {body:?}"
            );
        }
    }
    assert!(narrowed > 1000, "{narrowed}");
}
