//! A collector of the embedder's own, for one thread. It marks from irc's frames, and sweeps a table of all objects.
//!
//! ```sh
//! cargo run --example own_collector
//! ```

use irc::lower::Collection;
use irc::{Compiler, Engine, Errors, Request, Source, Type};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;

/// `@longest` makes many lists, and keeps only the latest.
const PROGRAM: &str = "
mutable struct Node { value: i64, next: Node }

fn @list(%length: i64) -> Node noinline {
entry:
  switch %length, longer, [0: empty]
empty:
  ret null
longer:
  %shorter: i64 = sub %length, 1
  %rest: Node = call @list(%shorter)
  %node: Node = new %length, %rest
  ret %node
}

fn @longest(%most: i64) -> Node {
entry:
  jump loop(1)
loop(%length: i64):
  %list: Node = call @list(%length)
  %next: i64 = add %length, 1
  %more: bool = sle %next, %most
  br %more, loop(%next), done
done:
  ret %list
}";

#[repr(C)]
struct Node {
    value: i64,
    next: *const Node,
}

#[repr(C)]
struct Run {
    offset: usize,
    count: usize,
    stride: usize,
}

#[repr(C)]
struct Layout {
    size: usize,
    align: usize,
    run_count: usize,
    reserved: [usize; 3],
    runs: [Run; 0],
}

#[repr(C)]
struct Frame {
    next: *const Frame,
    layout: *const Layout,
    live: u64,
    data: *mut u8,
}

#[repr(C)]
struct Mutator {
    frames: *const Frame,
}

#[derive(Default)]
struct Heap {
    objects: HashMap<*mut u8, *const Layout>,
    /// The objects that have left irc's sight.
    given: Vec<*mut u8>,
    limit: usize,
    freed: usize,
}

thread_local! {
    static HEAP: RefCell<Heap> = RefCell::default();
}

/// Adds the references at `data` to `found`.
///
/// # Safety
/// `data` has this layout.
unsafe fn references(data: *mut u8, layout: *const Layout, live: u64, found: &mut Vec<*mut u8>) {
    // SAFETY: the runs follow the layout, and each of them lies within the data.
    unsafe {
        let runs = std::slice::from_raw_parts((&raw const (*layout).runs).cast::<Run>(), (*layout).run_count);
        for (_, run) in runs.iter().enumerate().filter(|&(number, _)| number >= 64 || live >> number & 1 == 1) {
            let address = |index| data.add(run.offset + index * run.stride).cast::<*mut u8>();
            found.extend((0..run.count).map(|index| address(index).read_unaligned()));
        }
    }
}

fn memory(layout: &Layout) -> std::alloc::Layout {
    std::alloc::Layout::from_size_align(layout.size, layout.align).expect("irc's layouts are valid")
}

impl Heap {
    fn collect(&mut self, mutator: &Mutator) {
        let (mut pending, mut unmarked) = (self.given.clone(), std::mem::take(&mut self.objects));
        // SAFETY: frames and layouts live as long as the engine, and each object was allocated with its layout.
        unsafe {
            for frame in std::iter::successors(mutator.frames.as_ref(), |frame| frame.next.as_ref()) {
                if !frame.layout.is_null() {
                    references(frame.data, frame.layout, frame.live, &mut pending);
                }
            }
            // A reference may also be null, or lead to memory that is not this collector's.
            while let Some(object) = pending.pop() {
                if let Some(layout) = unmarked.remove(&object) {
                    self.objects.insert(object, layout);
                    references(object, layout, u64::MAX, &mut pending);
                }
            }
            unmarked.iter().for_each(|(&object, &layout)| std::alloc::dealloc(object, memory(&*layout)));
        }
        (self.freed, self.limit) = (self.freed + unmarked.len(), 2 * self.objects.len() + 100);
    }
}

extern "C" fn allocate(layout: &Layout, mutator: &Mutator) -> *mut u8 {
    HEAP.with_borrow_mut(|heap| {
        if heap.objects.len() >= heap.limit {
            heap.collect(mutator);
        }
        // SAFETY: the size of an object is never zero.
        let object = unsafe { std::alloc::alloc(memory(layout)) };
        assert!(!object.is_null(), "out of memory");
        heap.objects.insert(object, layout);
        object
    })
}

/// A generational collector would also remember the holder here.
extern "C" fn write(holder: *mut u8, object: *mut u8) {
    HEAP.with_borrow_mut(|heap| {
        if !heap.objects.contains_key(&holder) {
            heap.given.push(object);
        }
    });
}

fn main() -> Result<(), Errors> {
    let mut compiler = Compiler::new();
    compiler.program().include_text(&Source::new("lists.ir", PROGRAM))?;
    let compiled = compiler.compile(&Request::new("longest").arg(Type::I64).collection(Collection::Hooks))?;
    let engine = Engine::new()?;
    engine.define("irc_gc_alloc", allocate as *const c_void)?;
    engine.define("irc_gc_write", write as *const c_void)?;
    let longest = engine.function::<(i64,), *const Node>(&compiled)?;
    // SAFETY: the program touches only its own objects, and those that it returns are never freed.
    let sum: i64 = unsafe {
        let [first, second] = [100, 200].map(|most| longest.call((most,)).expect("it does not throw"));
        let nodes = |list: *const Node| std::iter::successors(list.as_ref(), |node| node.next.as_ref());
        nodes(first).chain(nodes(second)).map(|node| node.value).sum()
    };
    HEAP.with_borrow(|heap| {
        println!("the sum is {sum}; {} objects were freed, and {} are left", heap.freed, heap.objects.len())
    });
    Ok(())
}
