//! The rewrite rules are right, and each of them fires.

use fastrand::Rng;
use irc::{Costs, Ending, EvalMode, Limits, Module, OptOptions, Options, Pass, RuleSet, Source};
use irc_ir::{Keyword, Math, Shape, Type};
use irc_tests::prover::{self, Answer, Sampled, Typed, edge_values, scalar_types, solve, typings};
use irc_tests::with;

/// The typings at which Z3 reaches its resource limit.
fn timed_out() -> Vec<&'static str> {
    include_str!("timed_out_proofs.txt").lines().filter(|line| !line.starts_with("//")).collect()
}

fn rule_set(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add(&Source::new("test.rules", text)).unwrap();
    rules
}

fn parsed(text: &str) -> Module {
    irc::parse(&[Source::new("test.ir", text)]).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"))
}

fn output(module: &Module) -> String {
    let mut output = Vec::new();
    let run = irc::interpret(module, &Options::default(), Limits::RUN, &mut output).unwrap();
    assert_eq!(run.report.ending, Ending::Returned(0), "{}", irc::print(module));
    String::from_utf8(output).unwrap()
}

#[test]
#[ignore = "needs z3"]
fn every_rule_is_proved_at_every_typing() {
    let (rules, listed) = (RuleSet::default(), timed_out());
    let all: Vec<Typed> =
        rules.rules().flat_map(typings).filter(|typed| !listed.contains(&&*typed.to_string())).collect();
    let answers = solve(&all.iter().map(prover::counterexample_query).collect::<Vec<_>>());
    let with = |wanted: Answer| -> String {
        all.iter()
            .zip(&answers)
            .filter(|(_, answer)| **answer == wanted)
            .map(|(typed, _)| format!("{typed}\n"))
            .collect()
    };
    let (wrong, slow) = (with(Answer::Satisfiable), with(Answer::TimedOut));
    assert!(wrong.is_empty() && slow.is_empty(), "wrong:\n{wrong}\ntimed out, and not in timed_out.txt:\n{slow}");
    println!("{} rules, {} proofs, {} time-outs", rules.rules().count(), all.len(), listed.len());
}

#[test]
fn rules_that_time_out_hold_on_samples() {
    let rules = RuleSet::default();
    let all: Vec<Typed> = rules.rules().flat_map(typings).collect();
    for line in timed_out() {
        let typed = all.iter().find(|typed| typed.to_string() == line).unwrap_or_else(|| panic!("no rule is {line}"));
        let sampled = prover::sample(typed, 100_000);
        assert!(matches!(sampled, Sampled::Holds(1000..)), "{line}: {sampled:x?}");
    }
}

const WRONG_ON_VALUES: &str = "
    forgets-wrapping:   (slt ?x (add ?x 1))           =>  true
    rounds-down:        (sdiv ?x #c)                  =>  (ashr ?x (ctz #c))  if (eq (popcnt #c) 1)
    guard-too-weak:     (urem ?x ?y)                  =>  ?x                  if (ule ?x ?y)
    count-wraps:        (shl (shl ?x #c) #d)          =>  (shl ?x (add #c #d))
    loses-high-bits:    (zext (trunc ?x))             =>  ?x
    negative-zero:      (fadd ?x 0.0)                 =>  ?x
    forgets-nan:        (not (flt ?x ?y))             =>  (fge ?x ?y)
    rounds-twice:       (fpext (fptrunc ?x))          =>  ?x
    nan-payload:        (bitcast (fneg (fneg:f (bitcast ?x))))  =>  (or ?x 0)
    forgets-size:       (sub (ptrtoint (offset ?p ?T ?i)) (ptrtoint ?p))  =>  ?i";

const WRONG_ON_POINTERS_AND_STRUCTS: &str = "
    forges-provenance:  (inttoptr (ptrtoint ?p))      =>  ?p
    swaps-provenance:   (select (eq ?x ?y) ?x ?y)     =>  (ptrcast ?y)
    same-field:         (get:t (with ?s ?f ?v:t) ?g)  =>  (get ?s ?g)";

#[test]
#[ignore = "needs z3"]
fn the_prover_rejects_wrong_rules() {
    let rules = rule_set(&[WRONG_ON_VALUES, WRONG_ON_POINTERS_AND_STRUCTS].concat());
    for rule in rules.rules() {
        let queries: Vec<_> = typings(rule).iter().take(2).map(prover::counterexample_query).collect();
        assert!(solve(&queries).contains(&Answer::Satisfiable), "{} is not refuted", rule.name);
    }
}

#[test]
fn samples_reject_wrong_rules() {
    for rule in rule_set(WRONG_ON_VALUES).rules() {
        for typed in typings(rule) {
            assert!(matches!(prover::sample(&typed, 100_000), Sampled::Fails(_)), "{typed} is not refuted");
        }
    }
}

#[test]
#[ignore = "needs z3"]
fn the_encoding_of_each_instruction_agrees_with_the_interpreter() {
    let types: Vec<Type> = scalar_types().into_iter().filter(|&ty| !ty.is_pointer() || ty == Type::PTR).collect();
    let (mut names, mut queries) = (Vec::new(), Vec::new());
    for &math in Math::ALL.iter() {
        let suits = |&(from, to): &(Type, Type)| match math.shape() {
            Shape::Cast => math.casts(from, to),
            Shape::Select => from == Type::BOOL,
            _ => math.result_type(from) == Some(to),
        };
        for (from, to) in types.iter().flat_map(|&from| types.iter().map(move |&to| (from, to))).filter(suits) {
            let (firsts, others) = (edge_values(from), edge_values(if math == Math::Select { to } else { from }));
            let seconds = if math.arity() == 1 { 1 } else { others.len() };
            let row = |at: usize| [firsts[at / seconds], others[at % seconds], others[at * 5 / 3 % others.len()]];
            let operands: Vec<_> = (0..firsts.len() * seconds).map(row).collect();
            let Some(query) = prover::disagreement_query(math, from, to, &operands) else { continue };
            names.push(format!("{math} {:?} {:?}", from.word(), to.word()));
            queries.push(query);
        }
    }
    assert!(queries.len() > 300, "{}", queries.len());
    let wrong: Vec<_> = names.iter().zip(solve(&queries)).filter(|row| row.1 != Answer::Unsatisfiable).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// All the rules are in force, so one that an earlier rule always forestalls fails too.
#[test]
fn every_rule_fires_and_keeps_the_result() {
    const ATTEMPTS: usize = 3000;
    let (rules, mut idle) = (RuleSet::default(), Vec::new());
    for rule in rules.rules() {
        let watch = irc::Watch::new([irc::Topic::RuleCounts]);
        let passes = Some(vec![Pass::from_name(if rule.explores { "saturate" } else { "rewrite" }).unwrap()]);
        let opt = with!(OptOptions::default(), passes,
            watch,
            rules: rules.clone(),
            eval: EvalMode::Off,
            verify_each: true);
        let (options, all, mut random) = (with!(Options::default(), opt), typings(rule), Rng::with_seed(1));
        let mut examples = all.iter().cycle().take(ATTEMPTS).filter_map(|typed| prover::example(typed, &mut random));
        let fires = examples.any(|text| {
            let module = parsed(&text);
            let optimized = irc::optimize(&module, &options).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"));
            assert_eq!(output(&optimized.module), output(&module), "{}:\n{text}", rule.name);
            optimized
                .records
                .iter()
                .any(|record| matches!(record, irc::Record::RuleCount(count) if count.rule == rule.name))
        });
        idle.extend((!fires).then_some(&rule.name));
    }
    assert!(idle.is_empty(), "these never fire: {idle:?}");
}

#[test]
fn an_embedders_rule_and_costs_take_effect() {
    let module = parsed("export fn @triple(%x: i64) -> i64 { entry: %y: i64 = mul %x, 3  ret %y }");
    let multiplies = |opt: &OptOptions| {
        let options = with!(Options::default(), opt: opt.clone());
        irc::print(&irc::optimize(&module, &options).unwrap().module).contains("mul")
    };
    let mut options = OptOptions::default();
    assert!(multiplies(&options));
    options.rules.add(&Source::new("mine.rules", "triple: (mul ?x 3) => (add (shl ?x 1) ?x)")).unwrap();
    assert!(!multiplies(&options));
    options.costs = Costs::new(|_, _| 1);
    assert!(multiplies(&options));
}

#[test]
fn a_label_that_names_a_type_confines_a_rule_to_that_type() {
    let mut options = irc::Options::default();
    options.opt.rules.add(&irc::Source::new("my.rules", "narrow: (fsub ?x:f32 ?x) => 0.0")).unwrap();
    let subtracts = |ty: &str| {
        let text = format!("export fn @f(%x: {ty}) -> {ty} {{ entry: %r: {ty} = fsub %x, %x  ret %r }}");
        let module = irc::parse(&[irc::Source::new("in.ir", text)]).unwrap();
        irc::print(&irc::optimize(&module, &options).unwrap().module).contains("fsub")
    };
    assert_eq!(["f32", "f64"].map(subtracts), [false, true]);
    let mixed = irc::Source::new("bad.rules", "mixed: (fadd ?x:f32 ?y:f64) => ?x");
    assert!(options.opt.rules.add(&mixed).unwrap_err()[0].message.contains("do not agree"));
}
