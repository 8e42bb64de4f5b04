//! A kernel that is compiled with no launch in sight runs each thread once, whatever the sizes and whichever ids it asks for.

use crate::{compiler, engines};
use irc::lower::{Emit, Llvm};
use irc::{Request, Type};

const AXES: [&str; 3] = ["x", "y", "z"];
const GRIDS: [[i64; 3]; 4] = [[1, 1, 1], [5, 1, 1], [1, 7, 1], [3, 2, 4]];
const BLOCKS: [[i64; 3]; 6] = [[1, 1, 1], [64, 1, 1], [37, 1, 1], [32, 3, 1], [5, 1, 4], [8, 4, 2]];

/// A kernel that numbers its block and its ids along the `asked` axes, and does `action` with the cell `%p` of that `%number`.
fn kernel(asked: [bool; 3], action: &str) -> String {
    let threads = AXES.into_iter().zip(asked).filter(|axis| axis.1).map(|(axis, _)| ("thread_id", "block_dim", axis));
    let digits = Vec::from_iter(AXES.into_iter().map(|axis| ("block_id", "grid_dim", axis)).chain(threads));
    let step = |(at, (id, size, axis)): (usize, &(&str, &str, &str))| {
        format!(
            "%id{at}: i64 = {id} {axis}  %size{at}: i64 = {size} {axis}  %scaled{at}: i64 = mul %sum{at}, %size{at}
             %sum{}: i64 = add %scaled{at}, %id{at} ",
            at + 1
        )
    };
    format!(
        "kernel fn @k(%cells: ptr) {{ entry: %sum0: i64 = const 0  {} %number: i64 = const %sum{}
           %p: ptr = offset %cells, i64, %number  {action}  ret }}",
        String::from_iter(digits.iter().enumerate().map(step)),
        digits.len()
    )
}

fn request() -> Request {
    Request::new("k").arg(Type::PTR).on_device()
}

/// Launches the kernel with all sizes, and gives `check` the cells that it may use and the number of threads for each.
fn for_each_launch(asked: [bool; 3], action: &str, check: impl Fn(&[i64], i64) -> bool) {
    let compiled = compiler(&kernel(asked, action)).compile(&request()).unwrap();
    for engine in &engines()[..2] {
        let kernel = engine.kernel::<(*mut i64,)>(&compiled).unwrap();
        for (grid, block) in GRIDS.into_iter().flat_map(|grid| BLOCKS.map(|block| (grid, block))) {
            let threads =
                |is_asked| block.iter().zip(asked).filter(|it| it.1 == is_asked).map(|it| it.0).product::<i64>();
            let count = (grid.iter().product::<i64>() * threads(true)) as usize;
            let mut cells = vec![0; count + 64];
            // SAFETY: the kernel's numbers are below `count`.
            unsafe { kernel.launch(grid, block, 0, (cells.as_mut_ptr(),)) }.unwrap();
            let (used, beyond) = cells.split_at(count);
            assert!(check(used, threads(false)) && beyond == [0; 64], "{asked:?} {grid:?} {block:?}: {cells:?}");
        }
    }
}

#[test]
fn threads_that_are_alike_all_run() {
    for axes in 0..8 {
        let asked = [1, 2, 4].map(|bit| axes & bit != 0);
        for_each_launch(asked, "%old: i64 = atomic_add %p, 1", |cells, alike| cells.iter().all(|&cell| cell == alike));
    }
}

#[test]
fn a_map_writes_each_cell() {
    for_each_launch([true; 3], "store %p, %number", |cells, _| cells.iter().copied().eq(0..cells.len() as i64));
}

#[test]
fn the_text_of_a_kernels_part_has_the_runtime() {
    let compiled = compiler(&kernel([true, false, false], "store %p, 1")).compile(&request()).unwrap();
    let part = compiled.entry();
    assert!(part.llvm().contains("define internal ptr @irc.launch("), "{}", part.llvm());
    Llvm::load().unwrap().compile(part.llvm(), part.target(), Emit::Object).unwrap();
}

#[test]
fn a_part_may_use_the_names_that_the_runtime_does() {
    let mut compiler = compiler(
        "extern global @sem_wait: i64  export global @irc_workers: i64  export global @memset: i64
         export fn @free() noinline { entry: %x: i64 = load @sem_wait  store @irc_workers, %x  store @memset, %x  ret }
         kernel fn @k(%p: ptr) { entry: store %p, 1  ret }
         fn @f(%p: ptr) { entry: call @free()  store %p, @free  launch @k(%p) grid 1 block 1  ret }",
    );
    for part in compiler.compile(&Request::new("f").arg(Type::PTR)).unwrap().parts() {
        Llvm::load().unwrap().compile(part.llvm(), part.target(), Emit::Object).unwrap();
    }
}
