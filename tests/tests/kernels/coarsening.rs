//! The rows of a block run together where they share a load, and each still gets its own result.

use crate::support::irc_on;
use irc_tests::random_kernels::check;

/// A matrix product with a guard. The matrices end where their buffers do, so the interpreter sees the work of a row too many.
#[derive(Clone, Copy, Debug)]
struct Product {
    /// The result's rows and columns, and the length of each sum.
    sizes: [i64; 3],
    block: [i64; 2],
    /// Whether the kernel is exported, so that its launches are not all known.
    linkage: &'static str,
    /// The index in the second matrix.
    second: &'static str,
    /// Instructions before the guard, and before the store of `%result`.
    first: &'static str,
    last: &'static str,
    /// What `%next` must stay below.
    bound: &'static str,
}

const PLAIN: Product =
    Product { sizes: [11, 37, 19], block: [32, 8], linkage: "", second: "%down", first: "", last: "", bound: "%depth" };

impl Product {
    fn program(self) -> String {
        let Product { sizes: [height, width, depth], block: [x, y], linkage, second, first, last, bound } = self;
        let (a, b, c) = (height * depth, depth * width, height * width);
        let (columns, rows) = ((width + x - 1) / x, (height + y - 1) / y);
        format!(
            "device global @a: [i32; {a}]  device global @b: [i32; {b}]  device global @c: [i32; {c}]
            device global @visits: [i32; 8192]
            kernel fn @fill(%to: ptr) {{ entry:
              %i: i64 = block_id x  %n: i32 = trunc %i  %square: i32 = mul %n, %n  %x: i32 = add %square, 3
              %p: ptr = offset %to, i32, %i  store %p, %x  ret }}
            {linkage} kernel fn @multiply(%height: i64, %width: i64, %depth: i64) {{ entry:
              %bx: i64 = block_id x  %tx: i64 = thread_id x  %left: i64 = mul %bx, {x}  %j: i64 = add %left, %tx
              %by: i64 = block_id y  %ty: i64 = thread_id y  %top: i64 = mul %by, {y}  %i: i64 = add %top, %ty
              {first}
              %is_below: bool = sge %i, %height  br %is_below, done, test
            test:
              %is_inside: bool = slt %j, %width  br %is_inside, begin, done
            begin:
              %row: i64 = mul %i, %width  %cell: i64 = add %row, %j  %out: ptr = offset @c, i32, %cell
              %old: i32 = load %out  %initial: i32 = add %old, 1  store %out, %initial
              %start: i64 = mul %i, %depth  %column: i64 = mul %j, %depth  %ragged: i64 = umin %i, %depth
              jump loop(0, %initial)
            loop(%k: i64, %sum: i32):
              %at: i64 = add %start, %k  %p: ptr = offset @a, i32, %at  %u: i32 = load %p
              %line: i64 = mul %k, %width  %down: i64 = add %line, %j  %across: i64 = add %column, %k
              %q: ptr = offset @b, i32, {second}  %v: i32 = load %q
              %product: i32 = mul %u, %v  %result: i32 = add %sum, %product
              %next: i64 = add %k, 1  %more: bool = slt %next, {bound}  br %more, loop(%next, %result), finish
            finish:
              {last}  store %out, %result  jump done
            done: ret }}
            fn @show(%from: ptr, %count: i64) {{ entry:
              %copy: ptr = alloca [i32; 8192]  %bytes: i64 = mul %count, 4  to_host %copy, %from, %bytes  jump hash(0, 0)
            hash(%i: i64, %sum: i32):
              %p: ptr = offset %copy, i32, %i  %x: i32 = load %p  %scaled: i32 = mul %sum, 31  %new: i32 = add %scaled, %x
              %next: i64 = add %i, 1  %more: bool = slt %next, %count  br %more, hash(%next, %new), done
            done: print %new  ret }}
            fn @main() {{ entry:
              launch @fill(@a) grid {a} block 1  launch @fill(@b) grid {b} block 1
              launch @multiply({height}, {width}, {depth}) grid ({columns}, {rows}, 1) block ({x}, {y}, 1)
              call @show(@c, {c})  call @show(@visits, 8192)  ret }}"
        )
    }

    /// Checks the results, and says whether the kernel is coarsened.
    fn run(self) -> bool {
        let text = self.program();
        check(&text).unwrap_or_else(|failure| panic!("{self:?}: {failure}"));
        let lowered = irc_on(&text, "lower -O0 --check --remarks");
        assert!(lowered.status.success(), "{self:?}: {lowered:?}");
        String::from_utf8_lossy(&lowered.stderr).contains("rows of a block run together")
    }
}

#[test]
fn rows_run_together_in_blocks_of_any_shape() {
    for (block, second) in [([32, 8], "%across"), ([16, 3], "%down"), ([8, 6], "%across"), ([5, 5], "%down")] {
        for linkage in ["", "export"] {
            let product = Product { block, second, linkage, ..PLAIN };
            assert!(product.run(), "{product:?}");
        }
    }
    assert!(Product { sizes: [16, 32, 20], ..PLAIN }.run());
    assert!(Product { block: [32, 1], linkage: "export", ..PLAIN }.run());
}

#[test]
fn rows_that_may_disagree_after_a_store_run_apart() {
    let counts =
        "%line_start: i64 = mul %i, 64  %own: i64 = add %line_start, %j  %visit: ptr = offset @visits, i32, %own
        %seen: i32 = load %visit  %again: i32 = add %seen, 1  store %visit, %again";
    let skips = "%is_skipped: bool = eq %i, 5  br %is_skipped, done, keep  keep:";
    for product in
        [Product { first: counts, ..PLAIN }, Product { last: skips, ..PLAIN }, Product { bound: "%ragged", ..PLAIN }]
    {
        assert!(!product.run(), "{product:?}");
    }
}
