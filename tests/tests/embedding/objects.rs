//! The collector frees what nothing reaches, and nothing else.

use crate::{compiler, engines, in_another_process, root};
use irc::lower::{Collection, LowerOptions};
use irc::{Arguments, Engine, Function, Level, Native, Options, Request, Source, Type};
use irc_tests::native::{Loaded, interpret};
use irc_tests::with;
use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

#[repr(C)]
struct Node {
    value: i64,
    next: *mut Node,
}

const LIBRARY: &str = "mutable struct Node { value: i64, next: Node }
    mutable struct Fat { bytes: [i64; 15], next: Fat }
    extern fn @keep(Node)
    fn @node(%value: i64) -> Node opaque { entry: %n: Node = new %value, null  ret %n }
    fn @follow(%n: Node) -> Node { entry: %next: Node = get %n, next  ret %next }
    fn @append(%n: Node, %value: i64) { entry: %next: Node = call @node(%value)  set %n, next, %next  ret }
    fn @link(%n: Node, %next: Node) { entry: set %n, next, %next  ret }
    fn @give(%value: i64) { entry: %n: Node = call @node(%value)  call @keep(%n)  ret }
    fn @fail(%value: i64) { entry: %n: Node = call @node(%value)  throw \"Failed\", %n }
    fn @fat(%next: Fat) -> Fat opaque { entry: %s: ptr = alloca [i64; 15]  %b: [i64; 15] = load %s  %f: Fat = new %b, %next  ret %f }
    fn @close(%a: Fat) -> Fat { entry: %b: Fat = call @fat(%a)  set %a, next, %b  ret %b }
    fn @closer() -> ptr opaque { entry: ret @close }
    fn @cycles(%count: i64) { entry: jump loop(%count)
      loop(%left: i64): %none: Fat = const null  %a: Fat = call @fat(%none)  %code: ptr = call @closer()  %b: Fat = call_indirect %code(%a)
        %fewer: i64 = sub %left, 1  switch %fewer, loop(%fewer), [0: done]
      done: ret }
    kernel fn @litter() { entry: %none: Fat = const null  %a: Fat = call @fat(%none)  %b: Fat = call @close(%a)  ret }
    fn @in_kernels(%blocks: i64) { entry: launch @litter() grid %blocks block 100  ret }";

/// Loads a function of the library. Each of its parameters is a `Node` or an `i64`, as `kinds` says by its initials.
fn load<A: Arguments, R: Native>(engine: &Engine, name: &str, kinds: &str, collection: Collection) -> Function<A, R> {
    let mut compiler = compiler(LIBRARY);
    let node = compiler.program().find_struct("Node").unwrap();
    let add = |request: Request, kind| request.arg(if kind == 'n' { node } else { Type::I64 });
    let request = kinds.chars().fold(Request::new(name).collection(collection), add);
    engine.function(&compiler.compile(&request).unwrap()).unwrap()
}

#[test]
fn programs_keep_all_that_they_can_still_use() {
    for name in ["roots.ir", "kernel.ir"] {
        let text = std::fs::read_to_string(root().join("tests/objects").join(name)).unwrap();
        let source = irc::parse(&[Source::new(name, text)]).unwrap();
        for level in [Level::Resolve, Level::default()] {
            let mut options = Options::default();
            options.opt.level = level;
            let module = irc::optimize(&source, &options).unwrap().module;
            let (expected, eager) =
                (interpret(&module).unwrap(), with!(LowerOptions::default(), collection: Collection::Eager));
            assert!(expected.status == 0 && !expected.output.is_empty() && !expected.output.contains("-1"));
            for (way, loaded) in
                [("LLVM", Loaded::new(&module, &eager)), ("Cranelift", Loaded::by_cranelift(&module, &eager))]
            {
                expected.compare(&format!("{name} through {way}"), loaded.and_then(|loaded| loaded.run())).unwrap();
            }
        }
    }
}

fn peak_megabytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() >> 10
}

#[test]
fn cycles_are_freed_on_the_host_in_kernels_and_on_short_lived_threads() {
    if in_another_process("objects::cycles_are_freed_on_the_host_in_kernels_and_on_short_lived_threads", |it| it) {
        return;
    }
    for engine in &engines()[..2] {
        let [cycles, in_kernels] =
            ["cycles", "in_kernels"].map(|name| load::<(i64,), ()>(engine, name, "i", Collection::Builtin));
        let before = peak_megabytes();
        // SAFETY: the functions touch only their own objects. Each line makes some 250 MB of them.
        unsafe {
            cycles.call((1_000_000,)).unwrap();
            in_kernels.call((10_000,)).unwrap();
            for cycles in std::iter::repeat_n(cycles, 100) {
                std::thread::spawn(move || cycles.call((10_000,)).unwrap()).join().unwrap();
            }
        }
        let threads = std::thread::available_parallelism().unwrap().get() as u64;
        assert!(peak_megabytes() < before + 60 + 5 * threads, "from {before} MB to {}", peak_megabytes());
    }
}

#[test]
fn what_is_given_away_stays_valid() {
    static KEPT: AtomicPtr<Node> = AtomicPtr::new(null_mut());
    extern "C" fn keep(node: *mut Node) {
        KEPT.store(node, Ordering::Relaxed);
    }
    for engine in engines() {
        engine.define("keep", keep as *const c_void).unwrap();
        let node = load::<(i64,), *mut Node>(&engine, "node", "i", Collection::Eager);
        let append = load::<(*mut Node, i64), ()>(&engine, "append", "ni", Collection::Eager);
        let [give, fail] = ["give", "fail"].map(|name| load::<(i64,), ()>(&engine, name, "i", Collection::Eager));
        // SAFETY: nothing is released, so every node stays valid.
        unsafe {
            let returned = node.call((1,)).unwrap();
            append.call((returned, 2)).unwrap();
            let replaced = (*returned).next;
            append.call((returned, 3)).unwrap();
            give.call((4,)).unwrap();
            let thrown = fail.call((5,)).unwrap_err().payload::<*mut Node>("Node").unwrap();
            let mut own = Node { value: 0, next: null_mut() };
            append.call((&raw mut own, 6)).unwrap();
            (0..20).for_each(|_| _ = node.call((-1,)));
            let nodes = [returned, replaced, (*returned).next, KEPT.load(Ordering::Relaxed), thrown, own.next];
            drop((engine, node, append, give, fail));
            assert_eq!(nodes.map(|node| (*node).value), [1, 2, 3, 4, 5, 6]);
        }
    }
}

#[test]
fn an_object_is_freed_once_each_gift_of_it_is_released() {
    for engine in engines() {
        let node = load::<(i64,), *mut Node>(&engine, "node", "i", Collection::Eager);
        let append = load::<(*mut Node, i64), ()>(&engine, "append", "ni", Collection::Eager);
        let link = load::<(*mut Node, *mut Node), ()>(&engine, "link", "nn", Collection::Eager);
        let follow = load::<(*mut Node,), *mut Node>(&engine, "follow", "n", Collection::Eager);
        // SAFETY: a node is used only while it is held, or is reached from one that is.
        unsafe {
            let reused = || HashSet::<*mut Node>::from_iter((0..12).map(|_| node.call((-1,)).unwrap()));
            let [a, b, c] = [1, 2, 3].map(|value| node.call((value,)).unwrap());
            [(a, b), (b, c), (c, b)].into_iter().for_each(|pair| link.call(pair).unwrap());
            assert_eq!(follow.call((a,)).unwrap(), b);
            [b, c].into_iter().for_each(|it| engine.release(it));
            assert!(reused().is_disjoint(&[a, b, c].into()), "a reaches the others");
            engine.release(a);
            let now = reused();
            assert!(now.contains(&a) && now.is_disjoint(&[b, c].into()), "b was given twice, and reaches c");
            engine.release(b);
            assert!(reused().is_superset(&[b, c].into()));

            let holder = node.call((4,)).unwrap();
            append.call((holder, 5)).unwrap();
            let replaced = (*holder).next;
            append.call((holder, 6)).unwrap();
            engine.collect();
            assert!(reused().contains(&replaced) && (*(*holder).next).value == 6);
            engine.release(&raw const replaced);
        }
    }
}

#[test]
fn threads_share_objects_through_one_that_is_pinned() {
    let engine = Engine::new().unwrap();
    let node = load::<(i64,), *mut Node>(&engine, "node", "i", Collection::Eager);
    let append = load::<(*mut Node, i64), ()>(&engine, "append", "ni", Collection::Eager);
    // SAFETY: each thread extends a list of its own, and nothing is released.
    unsafe {
        let heads = [0; 4].map(|value| AtomicPtr::new(node.call((value,)).unwrap()));
        let walk = |head: &AtomicPtr<Node>, visit: &dyn Fn(*mut Node, i64)| {
            (0..500).fold(head.load(Ordering::Relaxed), |node, position| (visit(node, position), (*node).next).1);
        };
        std::thread::scope(|scope| {
            for head in &heads {
                scope.spawn(|| walk(head, &|last, position| append.call((last, position + 1)).unwrap()));
            }
        });
        heads.iter().for_each(|head| walk(head, &|node, position| assert_eq!((*node).value, position)));
    }
}

#[test]
fn an_embedder_s_allocator_gets_every_request() {
    static BYTES: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn allocate(size: usize, _: usize) -> *mut u64 {
        BYTES.fetch_add(size, Ordering::Relaxed);
        vec![0u64; size / 8].leak().as_mut_ptr()
    }
    for engine in engines() {
        engine.define("irc_alloc", allocate as *const c_void).unwrap();
        // SAFETY: the function touches only its own objects.
        unsafe { load::<(i64,), ()>(&engine, "cycles", "i", Collection::Builtin).call((10,)).unwrap() };
        assert_eq!(BYTES.swap(0, Ordering::Relaxed), 10 * 2 * 128);
    }
}

#[test]
fn code_that_allocates_nothing_has_no_collector() {
    let mut compiler = compiler(LIBRARY);
    let node = compiler.program().find_struct("Node").unwrap();
    let compiled = compiler.compile(&Request::new("link").arg(node).arg(node)).unwrap();
    assert!(!compiled.entry().llvm().contains("call"), "{}", compiled.entry().llvm());
}
