//! Large programs: on a small stack, and on any number of threads. The benchmark measures their time.

use irc::{Limits, Module, OptOptions, Options, Source, Topic, Watch};
use irc_tests::generate::GENERAL;
use irc_tests::native::interpret;
use irc_tests::shapes::SHAPES;
use irc_tests::with;
use std::num::NonZeroUsize;

fn parsed(text: &str) -> Module {
    irc::parse(&[Source::new("large.ir", text)]).unwrap_or_else(|errors| panic!("{}", errors[0]))
}

fn options(jobs: usize) -> Options {
    with!(Options::default(), opt: with!(OptOptions::default(), jobs: NonZeroUsize::new(jobs), fuel: 20_000))
}

fn output(module: &Module) -> String {
    let mut output = Vec::new();
    let run = irc::interpret(module, &Options::default(), Limits::RUN, &mut output).unwrap();
    assert!(run.diagnostics.is_empty(), "{}", run.diagnostics[0]);
    String::from_utf8(output).unwrap()
}

/// Anything that recursed on the size of these would need more than so small a stack.
#[test]
fn every_shape_keeps_its_meaning_on_a_small_stack() {
    for shape in SHAPES {
        let compile = || {
            let module = parsed(&(shape.write)(20_000));
            let optimized = irc::optimize(&module, &options(1)).unwrap().module;
            irc::lower::lower(&optimized, &Default::default()).unwrap();
            assert_eq!(output(&parsed(&irc::print(&optimized))), output(&module));
        };
        std::thread::Builder::new()
            .name(shape.name.into())
            .stack_size(128 << 10)
            .spawn(compile)
            .unwrap()
            .join()
            .unwrap();
    }
}

/// The long functions among these are cut into parts for LLVM.
#[test]
fn every_shape_keeps_its_meaning_when_it_is_legalized() {
    let mut cut = 0;
    for shape in SHAPES {
        let module = irc::optimize(&parsed(&(shape.write)(5000)), &options(1)).unwrap().module;
        let legalized = irc::lower::legalize(&module, &Default::default(), &[], |_, _| {}).unwrap().module;
        assert_eq!(interpret(&legalized), Ok(interpret(&module).unwrap()), "{}", shape.name);
        cut += usize::from(irc::print(&legalized).contains(".part"));
    }
    assert!(cut >= 8, "{cut}");
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let programs = (0..8).map(GENERAL.write).chain(SHAPES.iter().map(|shape| (shape.write)(4000)));
    for text in programs {
        let module = parsed(&text);
        let [one, two, many] = [1, 2, 7].map(|jobs| {
            let mut options = options(jobs);
            options.opt.watch = Watch::new([Topic::WhyNot, Topic::RuleCounts]);
            let optimized = irc::optimize(&module, &options).unwrap();
            let said = optimized.records.iter().map(|record| match record {
                irc::Record::Remark(remark) => remark.diagnostic.to_string(),
                other => format!("{other:?}"),
            });
            (irc::print(&optimized.module), said.collect::<Vec<_>>())
        });
        assert!(one == two && one == many, "{text}");
    }
}

#[test]
fn constants_are_followed_through_a_long_function() {
    let filler: String = (0..20_000).map(|i| format!("%x{}: i64 = mul %x{i}, %x{i}\n", i + 1)).collect();
    let module = parsed(&format!(
        "struct Pair {{ a: i64, b: i64 }}
         fn @sum(%p: Pair) -> i64 noinline {{ entry: %a: i64 = get %p, a  %b: i64 = get %p, b  %s: i64 = add %a, %b  ret %s }}
         export fn @f(%x0: i64) -> i64 {{ entry:
           %two: i64 = add 1, 1  %pair: Pair = make 40, %two\n{filler}  print %x20000
           %r: i64 = call.must_fold @sum(%pair)  ret %r }}"
    ));
    assert!(irc::print(&irc::optimize(&module, &options(1)).unwrap().module).contains("ret 42"));
}

/// A kernel resumes after its barriers through one `switch` in a loop.
#[test]
fn llvm_is_held_back_only_by_very_wide_switches() {
    let programs = [("barriers", 2000), ("barriers", 4000), ("switch", 4000), ("switch", 15_000)];
    let limits = programs.map(|(name, size)| {
        let shape = SHAPES.iter().find(|shape| shape.name == name).unwrap();
        let module = irc::optimize(&parsed(&(shape.write)(size)), &options(1)).unwrap().module;
        let text = irc::lower::lower(&module, &Default::default()).unwrap();
        [" optsize", " optnone"].into_iter().find(|word| text.contains(word))
    });
    assert_eq!(limits, [None, Some(" optsize"), None, Some(" optnone")]);
}

/// The pass that removes the store is one that a long function gets only at the end.
#[test]
fn calls_go_once_a_long_callee_has_lost_its_last_side_effect() {
    for steps in [10, 60, 200] {
        let step = |i| format!("%s{i}: i64 = lshr %v{i}, 7  %v{}: i64 = xor %v{i}, %s{i} ", i + 1);
        let module = parsed(&format!(
            "export global @g: i64
             fn @f(%v0: i64) -> i64 noinline {{ entry: {} %small: bool = ult %v0, 10  br %small, test, done
               test: %big: bool = ugt %v0, 20  br %big, never, done
               never: store @g, 1  jump done
               done: ret %v{steps} }}
             export fn @unused(%x: i64) {{ entry: %r: i64 = call @f(%x)  ret }}
             export fn @twice(%x: i64) -> i64 {{ entry: %a: i64 = call @f(%x)  %b: i64 = call @f(%x)  %d: i64 = sub %a, %b  ret %d }}",
            String::from_iter((0..steps).map(step))
        ));
        let text = irc::print(&irc::optimize(&module, &options(1)).unwrap().module);
        assert!(!text.contains("@f"), "{steps}: {text}");
    }
}
