//! The number of threads changes nothing that irc reads or writes.

use irc::{OptOptions, Options, Source, Topic, Watch};
use irc_tests::with;
use std::num::NonZeroUsize;

const FUNCTIONS: usize = 1200;

/// One call cycle, in which each body has names, types, strings and places that no earlier one has.
fn large_text() -> String {
    let function = |n: usize| {
        let (next, other, length) = ((n + 1) % FUNCTIONS, n * 7 % FUNCTIONS, n + 1);
        format!(
            r#"fn @f{n}(%x: i64, %unused: i64, %mode: i64) -> i64 {{
            entry:
              %slot{n}: ptr = alloca Pair<[i8; {length}]> at "front.end":{length}:3
              %object: Box<[i16; {length}]> = const null
              %at: ptr = field %slot{n}, Pair<[i8; {length}]>, second
              store.volatile %at, %object
              %same: i64 = call @same<i64, [i32; {length}]>(%x)
              %stops: bool = eq %same, %mode
              br %stops, stop{n}, on at "front.end":{length}:9
            stop{n}:
              print "text {n}", "shared text"
              throw "Error{n}"
            on:
              %y: i64 = call @f{next}(%x, 1, {mode})
              %z: i64 = call @f{other}(%y, 2, %mode)
              ret %z
            }}
            "#,
            mode = n % 3
        )
    };
    let head = "struct Pair<T> { first: T, second: ptr }  mutable struct Box<T> { value: T }
        fn @same<T, U>(%x: T) -> T { entry: ret %x }
        export fn @start(%x: i64) -> i64 { entry: %y: i64 = call @f0(%x, 0, 0)  ret %y }\n";
    (0..FUNCTIONS).map(function).fold(head.into(), |text: String, function| text + &function)
}

/// What was read, what it is optimized to, and its LLVM text; or the errors.
fn texts(text: &str, jobs: usize) -> Result<[String; 3], String> {
    let jobs = NonZeroUsize::new(jobs);
    let module = irc::parse_with_jobs(&[Source::new("large.ir", text)], jobs).map_err(|errors| errors.to_string())?;
    let options = with!(Options::default(), opt: with!(OptOptions::default(), jobs));
    let optimized = irc::optimize(&module, &options).unwrap().module;
    let llvm = irc::lower::lower(&optimized, &Default::default()).unwrap();
    Ok([irc::print_with_jobs(&module, jobs), irc::print_with_jobs(&optimized, jobs), llvm])
}

#[test]
fn a_large_module_is_the_same_on_any_number_of_threads() {
    let text = large_text();
    let alone = texts(&text, 1).unwrap();
    assert!(alone[0].contains(r#"alloca Pair<[i8; 1200]> at "front.end":1200:3"#));
    for jobs in [2, 5] {
        assert!(texts(&text, jobs).unwrap() == alone, "{jobs} threads");
    }
}

#[test]
fn so_are_its_errors() {
    let text = large_text().replace("stop3:", "other:").replace("%slot1100:", "%other:");
    let alone = texts(&text, 1).unwrap_err();
    assert!(alone.contains("there is no block `stop3`") && alone.contains("%slot1100 is not defined"), "{alone}");
    assert_eq!(texts(&text, 3), Err(alone));
}

/// Callers of these lengths are in one batch. The short one is redone alone at its first evaluation. The longer ones preview some
/// or all of their calls, and the costly call takes too many steps for a preview.
#[test]
fn a_call_is_evaluated_and_described_alike_in_callers_of_any_length() {
    let caller = |(number, length, counts): (usize, usize, [usize; 3])| {
        let filler = String::from_iter((0..length).map(|i| format!("%x{}: i64 = mul %x{i}, %x{i}\n", i + 1)));
        let call = |n| format!("%n{n}: i64 = add {n}, 1  %s{n}: i64 = call @sum{number}(%n{n})  print %s{n}\n");
        format!(
            "fn @sum{number}(%n: i64) -> i64 noinline {{
             entry: %slot: ptr = alloca i64  store %slot, 0  jump loop(0)
             loop(%i: i64): %s: i64 = load %slot  %t: i64 = add %s, %i  store %slot, %t
               %j: i64 = add.nsw %i, 1  %again: bool = slt %j, %n  br %again, loop(%j), done
             done: ret %t }}
             export fn @f{number}(%x0: i64) -> i64 {{ entry:\n{filler}{} ret %x{length} }}\n",
            String::from_iter(counts.map(call))
        )
    };
    for counts in [[3, 4, 5], [3, 9999, 5]] {
        let text = String::from_iter([(0, 2, counts), (1, 400, counts), (2, 2000, counts)].map(caller));
        let module = irc::parse(&[Source::new("callers.ir", text)]).unwrap();
        let mut options = Options::default();
        let printed = irc::print(&irc::optimize(&module, &options).unwrap().module);
        for n in counts {
            assert_eq!(printed.matches(&format!("print {}\n", n * (n + 1) / 2)).count(), 3, "{n}");
        }
        options.opt.watch = Watch::new([Topic::Remarks]);
        let explained = irc::optimize(&module, &options).unwrap();
        assert_eq!(irc::print(&explained.module), printed);
        let notes = [0, 1, 2].map(|number| {
            let own = explained.remarks().filter(|remark| remark.function == format!("f{number}"));
            Vec::from_iter(own.flat_map(|remark| &remark.diagnostic.notes).map(|note| &note.message))
        });
        assert!(notes[0].len() >= 3 && notes[0] == notes[1] && notes[0] == notes[2], "{notes:?}");
    }
}
