//! What a front end need not do itself: dispatch, counted loops, its own passes, and tests of a generic library.

use crate::{compiler, said};
use irc::builder::{Callee, Launch};
use irc::ir::{AtomicKind, Axis, Op, ShuffleKind, Vote};
use irc::passes::{FunctionEditor, OwnPass, Point};
use irc::testing::{check_request, snapshot_of_request};
use irc::{Compiler, Engine, Limits, Math, OptOptions, Options, Record, Request, Source, Topic, Type, Watch};
use irc_tests::with;

const LIBRARY: &str = "table @gpu for device
    struct Pair<T> { low: T, high: T }
    fn @low<T>(%p: Pair<T>) -> T { entry: %x: T = get %p, low  ret %x }
    overlay(@gpu) fn @low(%p: Pair<f32>) -> f32 { entry: ret 0.5 }
    fn @scale<T: int>(%x: T, %k: T) -> T { entry: %y: T = mul %x, %k  ret %y }
    fn @spread<T: int>(%x: T) -> Pair<T> { entry: %y: T = call @scale(%x, %x)  %q: T = sdiv 100, %x  %p: Pair<T> = make %y, %q  ret %p }
    kernel fn @show<T>(%x: T) { entry: print %x  ret }";

#[test]
fn a_front_end_can_ask_what_a_call_picks() {
    let mut compiler = compiler(LIBRARY);
    let program = compiler.program();
    let (pair, gpu) = (program.parse_type("Pair<f32>").unwrap(), program.find_table("gpu"));
    let [plain, overlaid] = [None, gpu].map(|table| program.dispatch("low", &[pair], table).unwrap());
    assert_eq!((plain.overlay, &plain.type_args[..], plain.result), (None, &[Type::F32][..], Type::F32));
    assert_eq!((overlaid.overlay, overlaid.method), (gpu, Some(program.methods("low")[1])));
    assert_eq!(program.dispatch("math.exp", &[Type::F32], None).unwrap().result, Type::F32);
    assert!(said(&program.dispatch(Callee::new("low"), &[Type::I64], None).unwrap_err()).contains("no method of @low"));
    assert!(["Pear<f32>", "", "i64) {"].iter().all(|text| program.parse_type(text).is_err()));

    let mut f = program.function("caller");
    let argument = f.param("p", pair);
    let low = f.call_inferred("low", &[argument]);
    assert_eq!(f.type_of(low), Type::F32);
    f.call_inferred("low", &[low]);
    assert!(said(&f.finish().unwrap_err()).contains("no method of @low fits (f32)"));
}

#[test]
fn a_counted_loop_never_wraps_around() {
    let engine = Engine::new().unwrap();
    for step in [1, -1, 3, -3, i64::MAX] {
        let mut compiler = Compiler::new();
        let mut f = compiler.program().function("count");
        let (start, end, count) =
            (f.param("start", Type::I64), f.param("end", Type::I64), f.variable("count", Type::I64));
        f.returns(Type::I64).assign(count, 0);
        f.begin_for(start, end, step);
        let before = f.read(count);
        let after = f.binary(Math::Add, before, 1);
        f.assign(count, after);
        f.continue_loop();
        f.end_loop();
        let result = f.read(count);
        f.ret(result);
        f.finish().unwrap();
        let compiled = compiler.compile(&Request::new("count").arg(Type::I64).arg(Type::I64)).unwrap();
        let count = engine.function::<(i64, i64), i64>(&compiled).unwrap();
        for (start, end) in [(0, 7), (7, 0), (4, 4), (i64::MAX - 4, i64::MAX), (i64::MIN + 4, i64::MIN)] {
            let distance = ((end - start) * step.signum()).max(0) as u64;
            // SAFETY: it touches no memory.
            assert_eq!(unsafe { count.call((start, end)) }, Ok(distance.div_ceil(step.unsigned_abs()) as i64));
        }
    }
}

#[test]
fn the_builder_has_the_instructions_of_kernels() {
    let mut compiler = Compiler::new();
    let mut f = compiler.program().function("tally");
    let total = f.kernel().param("total", Type::PTR);
    let id = f.global_id(Axis::X);
    let other = f.shuffle(ShuffleKind::Xor, id, 1);
    let is_odd = f.binary(Math::Slt, other, id);
    let ballot = f.vote(Vote::Ballot, is_odd);
    let odd_lanes = f.math(Math::Popcnt, &[ballot]);
    f.barrier();
    f.atomic(AtomicKind::Add, total, &[odd_lanes]);
    f.finish().unwrap();
    let mut f = compiler.program().function("run");
    let (on_host, on_device) = (f.returns(Type::I32).alloca(Type::I32), f.device_alloc(4));
    let start = f.constant(Type::I32, 5);
    f.store(on_host, start);
    f.to_device(on_device, on_host, 4);
    f.launch("tally", &[on_device], Launch::new(2, 32));
    f.to_host(on_host, on_device, 4);
    f.device_free(on_device);
    let result = f.load(Type::I32, on_host);
    f.ret(result);
    f.finish().unwrap();
    let (run, mut result) = (Engine::new().unwrap().dynamic(&mut compiler, &Request::new("run")).unwrap(), 0i32);
    // SAFETY: it takes nothing, and gives an `i32`.
    unsafe { run.call(&[], (&raw mut result).cast()) }.unwrap();
    assert_eq!(result, 5 + 64 * 16);
}

/// Replaces each call of `@scale` by this operation on its arguments.
fn expanding(math: Math) -> OptOptions {
    let expand = move |f: &mut FunctionEditor| {
        for call in f.instructions() {
            if f.callee(call) == Some("scale") {
                let expanded = f.insert_before(call, Op::Math(math), f.type_of(call), &f.operands(call));
                f.replace(call, expanded);
            }
        }
    };
    with!(OptOptions::default(), own_passes: vec![OwnPass::new("expand", math as u64, Point::Start, expand)])
}

#[test]
fn an_own_pass_is_run_recorded_verified_and_bisected() {
    let request = Request::new("spread").arg(Type::I32);
    let compile = |opt: OptOptions| {
        let mut compiler = Compiler::with_options(with!(opt, watch: Watch::new([Topic::Times, Topic::Stages])));
        compiler.program().include_text(&Source::new("library.ir", LIBRARY)).unwrap();
        compiler.compile(&request)
    };
    let [right, wrong] = [Math::Mul, Math::Udiv].map(|math| compile(expanding(math)).unwrap());
    assert_ne!(right.entry().symbol(), wrong.entry().symbol());
    assert!(right.records().any(|record| matches!(record, Record::Stage(stage) if stage.pass.name() == "expand")));
    assert!(right.records().any(|record| matches!(record, Record::PassTime(time) if time.pass.name() == "expand")));
    assert!(said(&compile(expanding(Math::Fadd)).unwrap_err()).contains("pass `expand` broke @spread"));

    let mut compiler = compiler(LIBRARY);
    let mut check = |math| {
        check_request(compiler.program(), &request, &with!(Options::default(), opt: expanding(math)), Limits::RUN)
    };
    assert_eq!(check(Math::Mul), Ok(()));
    assert!(said(&check(Math::Add).unwrap_err()).contains("pass `expand` changes what the program does"));
}

#[test]
fn a_generic_library_is_tested_by_requests() {
    let (mut compiler, options) = (compiler(LIBRARY), Options::default());
    let (program, pair) = (&mut *compiler.program(), irc::builder::Data::Members(vec![2.0.into(), 3.0.into()]));
    let (before, ty) = (irc::print(program.module()), program.parse_type("Pair<f32>").unwrap());
    let low = Request::new("low").constant(ty, pair);
    for (request, expected) in [
        (Request::new("scale").arg(Type::I16).constant(Type::I16, 4), "shl %a1, 2"),
        (low.clone(), "ret 2.0"),
        (low.clone().table("gpu"), "ret 0.5"),
        (low.on_device(), "ret 0.5"),
        (Request::new("show").arg(Type::F64).on_device(), "launch @show"),
    ] {
        let snapshot = snapshot_of_request(program, &request, &options);
        assert!(snapshot.contains(expected), "{snapshot}");
        check_request(program, &request, &options, Limits::RUN).unwrap();
    }
    let refused = check_request(program, &Request::new("low").arg(ty), &options, Limits::RUN).unwrap_err();
    assert!(said(&refused).contains("no samples of Pair<f32>"));
    assert_eq!(irc::print(program.module()), before);
}
