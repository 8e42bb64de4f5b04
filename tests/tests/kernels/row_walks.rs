//! Loads with which each thread walks along its own row are read in transposed tiles, and only where that is right.

use crate::support::irc_on;
use irc_tests::random_kernels::check;

const TILED: &str = "is read in transposed tiles";

/// A loop in which each thread hashes `count` elements of its row. The last row ends where the buffer does, so the interpreter
/// sees a read past the loop's last element.
#[derive(Clone, Copy, Debug)]
struct Walk {
    element: &'static str,
    counter: &'static str,
    /// The comparison on which the loop goes on.
    test: &'static str,
    shape: Shape,
    start: i64,
    count: i64,
    threads: i64,
    /// Whether the rows' length is a constant, so that the lanes' addresses are strided.
    has_fixed_rows: bool,
    /// Instructions after the load of `%x` from `%p`.
    extra: &'static str,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    WhileDo,
    DoWhile,
    /// The test is of the next iteration's counter, and comes before the load.
    LookAhead,
}

const PLAIN: Walk = Walk {
    element: "f32",
    counter: "i32",
    test: "slt",
    shape: Shape::DoWhile,
    start: 0,
    count: 40,
    threads: 64,
    has_fixed_rows: true,
    extra: "",
};

impl Walk {
    fn program(self) -> String {
        let Walk { element, counter, test, shape, start, count, threads, has_fixed_rows, extra } = self;
        let (total, length) = (threads * count, if has_fixed_rows { count.to_string() } else { "%length".into() });
        let bound = start + count + i64::from(matches!(shape, Shape::LookAhead)) - i64::from(test.ends_with("le"));
        let advance = format!("%next: {counter} = add.nsw %k, 1");
        let go_on_if = |tested: &str| format!("%more: bool = {test} {tested}, %bound  br %more,");
        let (before, after) = match shape {
            Shape::WhileDo => {
                (format!("{} read, done(%sum)", go_on_if("%k")), format!("{advance}  jump loop(%next, %new)"))
            }
            Shape::LookAhead => {
                (format!("{advance}  {} read, done(%sum)", go_on_if("%next")), "jump loop(%next, %new)".into())
            }
            Shape::DoWhile => {
                ("jump read".into(), format!("{advance}  {} loop(%next, %new), done(%new)", go_on_if("%next")))
            }
        };
        let (narrow, widen) = if counter == "i64" { ("add 0,", "add 0,") } else { ("trunc", "sext") };
        let (to_element, to_integer) = match element {
            "i64" => ("add 0,", "add 0,"),
            "i32" => ("trunc", "sext"),
            _ => ("sitofp", "fptosi"),
        };
        format!(
            "device global @data: [{element}; {total}]
            device global @sums: [i64; {threads}]
            device global @settings: [{counter}; 2] = [{count}, {bound}]
            kernel fn @fill() {{ entry:
              %i: i64 = block_id x  %square: i64 = mul %i, %i  %n: i64 = urem %square, 10007
              %x: {element} = {to_element} %n  %p: ptr = offset @data, {element}, %i  store %p, %x  ret }}
            kernel fn @walk() {{ entry:
              %length: {counter} = load @settings
              %bound_at: ptr = offset @settings, {counter}, 1  %bound: {counter} = load %bound_at
              %id: i64 = thread_id x  %t: {counter} = {narrow} %id
              %first: {counter} = mul.nsw %t, {length}  %row: {counter} = sub.nsw %first, {start}
              jump loop({start}, 0)
            loop(%k: {counter}, %sum: i64):
              {before}
            read:
              %index: {counter} = add.nsw %row, %k  %wide: i64 = {widen} %index
              %p: ptr = offset @data, {element}, %wide  %x: {element} = load %p  {extra}
              %n: i64 = {to_integer} %x  %scaled: i64 = mul %sum, 31  %new: i64 = add %scaled, %n  {after}
            done(%result: i64):
              %out: ptr = offset @sums, i64, %id  store %out, %result  ret }}
            kernel fn @hide() {{ entry: %n: {counter} = load.volatile @settings  store.volatile @settings, %n  ret }}
            fn @main() {{ entry:
              launch @fill() grid {total} block 1  launch @hide() grid 1 block 1  launch @walk() grid 1 block {threads}
              %copy: ptr = alloca [i64; {threads}]  to_host %copy, @sums, {}  jump show(0)
            show(%i: i64):
              %p: ptr = offset %copy, i64, %i  %sum: i64 = load %p  print %sum
              %next: i64 = add %i, 1  %more: bool = slt %next, {threads}  br %more, show(%next), done
            done: ret }}",
            8 * threads
        )
    }

    /// Checks the results, and says whether the load is tiled. Only without the optimizer does the loop keep its shape.
    fn run(self) -> bool {
        let text = self.program();
        check(&text).unwrap_or_else(|failure| panic!("{self:?}: {failure}"));
        let lowered = irc_on(&text, "lower -O0 --check --remarks");
        assert!(lowered.status.success(), "{self:?}: {lowered:?}");
        String::from_utf8_lossy(&lowered.stderr).contains(TILED)
    }
}

#[test]
fn a_tile_ends_where_the_loop_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for shape in [Shape::WhileDo, Shape::DoWhile, Shape::LookAhead] {
        for (test, count) in [("slt", 31), ("sle", 32), ("ult", 47), ("ule", 15), ("ne", 33)] {
            let walk = Walk {
                element: random.choice(["f32", "f64", "i32", "i64"]).unwrap(),
                counter: random.choice(["i32", "i64"]).unwrap(),
                start: random.i64(if test.starts_with('s') { -20 } else { 0 }..5),
                threads: random.choice([32, 40, 64]).unwrap(),
                has_fixed_rows: random.bool(),
                ..Walk { test, shape, count, ..PLAIN }
            };
            assert!(walk.run(), "{walk:?} is not tiled");
        }
    }
}

#[test]
fn a_loop_that_writes_or_may_leave_early_is_not_tiled() {
    let writes_ahead = "%is_last: bool = eq %k, 39  %step: i64 = select %is_last, 0, 1
        %ahead: ptr = offset %p, f32, %step  %half: f32 = fmul %x, 0.5  store %ahead, %half";
    let leaves = "%is_end: bool = eq %k, 7  br %is_end, done(%sum), on  on:";
    assert!(PLAIN.run());
    for extra in [writes_ahead, leaves] {
        assert!(!Walk { extra, ..PLAIN }.run(), "{extra}");
    }
}
