//! A compiler and an engine that see many definitions, as under a read-eval-print loop.

use crate::{compiler, define, said};
use irc::builder::Item;
use irc::{Compiler, Costs, Device, Engine, Function, Native, OptOptions, Request, Source, Type};
use std::ffi::c_void;

struct Repl {
    compiler: Compiler,
    engine: Engine,
}

impl Repl {
    fn new(text: &str) -> Self {
        Self { compiler: compiler(text), engine: Engine::new().unwrap() }
    }

    fn define(&mut self, text: &str) {
        define(&mut self.compiler, text);
    }

    fn load(&mut self, request: &Request) -> Function<(), i64> {
        self.engine.function(&self.compiler.compile(request).unwrap()).unwrap()
    }

    fn call(&mut self, name: &str) -> i64 {
        call(&self.load(&Request::new(name)))
    }
}

fn call(function: &Function<(), i64>) -> i64 {
    // SAFETY: the functions in these tests touch only their program's variables.
    unsafe { function.call(()) }.unwrap()
}

const TICK: &str = "fn @tick() -> i64 { entry: %v: i64 = load @x  %w: i64 = add %v, 1  store @x, %w  ret %w }";

#[test]
fn naming_a_table_again_keeps_its_parent_and_its_device() {
    let mut repl = Repl::new(
        "table @gpu  table @dev : @gpu for device
         fn @who() -> i64 { entry: ret 1 }  overlay(@gpu) fn @who() -> i64 { entry: ret 2 }
         device global @seen: i64
         kernel fn @k() { entry: %w: i64 = call @who()  store @seen, %w  ret }
         fn @ask() -> i64 { entry: launch @k() grid 1 block 1
           %slot: ptr = alloca i64  to_host %slot, @seen, 8  %w: i64 = load %slot  ret %w }",
    );
    for text in ["table @dev", "table @dev for device", "table @dev : @gpu"] {
        repl.define(text);
        assert_eq!(repl.call("ask"), 2, "{text}");
    }
    let cycle = repl.compiler.program().include_text(&Source::new("cycle.ir", "table @gpu : @dev")).unwrap_err();
    assert!(said(&cycle).contains("form a cycle"), "{}", said(&cycle));
}

#[test]
fn a_text_uses_the_program_s_items_without_declaring_them() {
    let mut repl = Repl::new(
        "table @fast  struct Inner<T> { v: T }  struct Outer { inner: Inner<i64> }  struct Other { n: i64 }
         global @kept: Outer = {{40}}
         fn @unwrap(%o: Outer) -> i64 { entry: %i: Inner<i64> = get %o, inner  %v: i64 = get %i, v  ret %v }
         fn @step() -> i64 { entry: ret 1 }",
    );
    repl.define(
        "struct Wrapper { other: Other }  const @method: ptr = @unwrap
         overlay(@fast) fn @step() -> i64 { entry: ret 2 }
         fn @f() -> i64 { entry: %o: Outer = load @kept  %m: ptr = load @method  %v: i64 = call_indirect %m(%o)
           %s: i64 = call @step()  %r: i64 = add %v, %s  ret %r }",
    );
    assert_eq!([repl.call("f"), call(&repl.load(&Request::new("f").table("fast")))], [41, 42]);
    for (text, expected) in [("global @g: Absent", "no type `Absent`"), ("const @p: ptr = @absent", "no global")] {
        let errors = repl.compiler.program().include_text(&Source::new("bad.ir", text)).unwrap_err();
        assert!(said(&errors).contains(expected), "{}", said(&errors));
    }
}

#[test]
fn a_global_starts_anew_even_with_a_definition_that_it_had_before() {
    let mut repl = Repl::new(&format!(
        "global @x: i64 = 0  {TICK}  fn @outer() -> i64 {{ entry: %r: i64 = call @tick() ret %r }}"
    ));
    let in_parts = Request::new("outer").part_size(0);
    let first = repl.load(&in_parts);
    assert_eq!([call(&first), repl.call("tick")], [1, 2]);
    repl.define("global @x: i64 = 0");
    assert_eq!(repl.call("tick"), 3);
    repl.define("global @x: i64 = 100");
    assert_eq!(repl.call("tick"), 101);
    repl.define("global @x: i64 = 0");
    assert_eq!([repl.call("tick"), call(&repl.load(&in_parts)), call(&first)], [1, 2, 4]);
    let variable = repl.engine.global(&repl.compiler.compile(&in_parts).unwrap(), "x").unwrap();
    // SAFETY: the variable is an `i64`.
    assert_eq!(unsafe { *variable.cast::<i64>() }, 2);
}

#[test]
fn a_function_has_one_address_until_it_changes() {
    let mut repl = Repl::new(
        "global @slot: ptr
         fn @h() -> i64 { entry: %r: i64 = call @set()  ret 1 }
         fn @set() -> i64 { entry: store @slot, @h  ret 0 }
         fn @same() -> i64 { entry: %f: ptr = load @slot  %b: bool = eq %f, @h  %r: i64 = zext %b  ret %r }",
    );
    for setter in ["set", "h"] {
        repl.call(setter);
        assert_eq!(repl.call("same"), 1);
    }
    repl.define("fn @h() -> i64 { entry: ret 2 }");
    assert_eq!(repl.call("same"), 0);
}

#[test]
fn a_variable_starts_with_the_function_that_is_in_force() {
    let mut repl = Repl::new(
        "table @t  fn @h() -> i64 { entry: ret 1 }  overlay(@t) fn @h() -> i64 { entry: ret 2 }  global @held: ptr = @h
         fn @go() -> i64 { entry: %f: ptr = load @held  %r: i64 = call_indirect %f()  ret %r }",
    );
    assert_eq!([repl.call("go"), call(&repl.load(&Request::new("go").table("t")))], [1, 2]);
    repl.define("fn @h() -> i64 { entry: ret 3 }");
    assert_eq!(repl.call("go"), 3);
}

#[test]
fn an_extern_can_be_bound_again() {
    extern "C" fn constant<const N: i64>() -> i64 {
        N
    }
    let mut repl = Repl::new(&format!(
        "extern fn @callback() -> i64  global @x: i64  {TICK}
         fn @inner() -> i64 {{ entry: %r: i64 = call @callback()  ret %r }}
         fn @f() -> i64 {{ entry: %a: i64 = call @inner()  %b: i64 = call @tick()  %r: i64 = add %a, %b  ret %r }}"
    ));
    let callbacks =
        [constant::<10>, constant::<20>, constant::<30>].map(|it: extern "C" fn() -> i64| it as *const c_void);
    let functions = callbacks.map(|callback| {
        repl.engine.define("callback", callback).unwrap();
        repl.load(&Request::new("f").part_size(0))
    });
    assert_eq!(functions.each_ref().map(call), [11, 22, 33]);
}

#[test]
fn results_share_a_variable_that_is_aligned_to_more_than_a_page() {
    let mut repl = Repl::new(&format!(
        "global @x: i64 align(65536) = 5  {TICK}  fn @at() -> i64 {{ entry: %n: i64 = ptrtoint @x ret %n }}"
    ));
    assert_eq!([repl.call("tick"), repl.call("at") % 65536, repl.call("tick")], [6, 0, 7]);
}

#[test]
fn a_variable_on_an_accelerator_has_no_address_here() {
    let mut repl = Repl::new(
        "device global @d: i64  kernel fn @k() { entry: store @d, 1  ret }
         fn @go() { entry: launch @k() grid 1 block 1  ret }",
    );
    let [cpu, gpu] =
        [Device::Cpu, Device::Nvptx64].map(|it| repl.compiler.compile(&Request::new("go").device(it)).unwrap());
    assert!(repl.engine.global(&cpu, "d").is_ok());
    assert!(said(&repl.engine.global(&gpu, "d").unwrap_err()).contains("has @d on the device"));
}

#[test]
fn each_setting_that_can_change_the_code_changes_its_symbol() {
    let changes: [fn(&mut OptOptions); 6] = [
        |_| {},
        |options| options.boundary = false,
        |options| options.costs = Costs::new(|_, _| 1),
        |options| options.rules.retain(|rule| rule.name != "mul-to-shift"),
        |options| options.rules.add(&Source::new("my.rules", "mine: (mul ?x 3) => (add ?x (add ?x ?x))")).unwrap(),
        |options| options.passes = Some(Vec::new()),
    ];
    let symbols = changes.map(|change| {
        let mut options = OptOptions::default();
        change(&mut options);
        let mut compiler = Compiler::with_options(options);
        define(&mut compiler, "fn @f() { entry: ret }");
        compiler.compile(&Request::new("f")).unwrap().entry().symbol().to_string()
    });
    assert_eq!(std::collections::BTreeSet::from_iter(&symbols).len(), symbols.len(), "{symbols:?}");
}

#[test]
fn a_struct_is_not_taken_for_another_of_its_size() {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Pair<A, B>(A, B);
    // SAFETY: it is `repr(C)`, and is used only with numbers.
    unsafe impl<A: Copy, B: Copy> Native for Pair<A, B> {}
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Described([i64; 5]);
    // SAFETY: the same.
    unsafe impl Native for Described {
        const FIELDS: Option<&'static [Type]> = Some(&[Type::I64; 5]);
    }
    fn fits<T: Native>(engine: &Engine, fields: &str) -> bool {
        let mut compiler = compiler(&format!("struct S {{ {fields} }}  fn @f(%s: S) {{ entry: ret }}"));
        let request = Request::new("f").arg(compiler.program().find_struct("S").unwrap());
        engine.function::<(T,), ()>(&compiler.compile(&request).unwrap()).is_ok()
    }
    let engine = &Engine::new().unwrap();
    assert!(fits::<Pair<f64, ()>>(engine, "a: f64") && !fits::<Pair<f64, ()>>(engine, "a: i64"));
    assert!(fits::<Pair<i64, ()>>(engine, "a: i64") && !fits::<Pair<i64, ()>>(engine, "a: f64"));
    assert!(fits::<Pair<i64, f64>>(engine, "a: i64, b: f64") && !fits::<Pair<i64, f64>>(engine, "a: f64, b: f64"));
    assert!(fits::<Pair<f32, i32>>(engine, "a: f32, b: i32") && fits::<Pair<[f32; 2], f32>>(engine, "a: [f32; 3]"));
    assert!(fits::<Described>(engine, "a: [i64; 5]") && !fits::<Described>(engine, "a: [i64; 4], b: f64"));
}

#[test]
fn a_type_of_another_program_is_refused() {
    let [mut ours, mut theirs] =
        ["i64", "f64"].map(|field| compiler(&format!("struct S {{ a: {field} }}  fn @f(%s: S) {{ entry: ret }}")));
    let [own, foreign] = [&mut ours, &mut theirs].map(|it| it.program().find_struct("S").unwrap());
    assert!(ours.compile(&Request::new("f").arg(own)).is_ok());
    let errors = ours.compile(&Request::new("f").arg(foreign)).unwrap_err();
    assert!(said(&errors).contains("belongs to another program"), "{}", said(&errors));
}

#[test]
fn a_struct_that_is_declared_anew_leaves_old_items_as_they_are() {
    let mut repl = Repl::new(
        "struct P { x: i64 }  global @kept: P
         fn @size(%p: P) -> i64 { entry: ret 1 }
         fn @bump() -> i64 { entry: %p: P = load @kept  %x: i64 = get %p, x  %y: i64 = add %x, 1
           %q: P = make %y  store @kept, %q  ret %y }",
    );
    assert_eq!(repl.call("bump"), 1);
    repl.define(
        "struct P { x: f64, y: f64 }  fn @size(%p: P) -> i64 { entry: ret 2 }
         fn @ask() -> i64 { entry: %p: P = make 0.0, 0.0  %n: i64 = call @size(%p)  ret %n }",
    );
    repl.compiler.forget_results();
    assert_eq!((repl.call("bump"), repl.call("ask")), (2, 2));
    let text = irc::print(repl.compiler.program().module());
    assert!(text.contains("global @kept: P.1") && text.contains("@size(%p: P.1)"), "{text}");
    irc::parse(&[Source::new("printed.ir", text)]).unwrap();

    // The first declaration brings the first type back, with its methods.
    repl.define("struct P { x: i64 }  fn @ask() -> i64 { entry: %p: P = make 0  %n: i64 = call @size(%p)  ret %n }");
    assert_eq!((repl.call("bump"), repl.call("ask")), (3, 1));
}

#[test]
fn a_removed_method_is_no_longer_picked() {
    let mut repl = Repl::new(
        "fn @who<T>(%x: T) -> i64 { entry: ret 1 }  fn @who(%x: i64) -> i64 { entry: ret 2 }
         fn @ask() -> i64 { entry: %n: i64 = call @who(0)  ret %n }",
    );
    let old = repl.load(&Request::new("ask"));
    let &[general, special] = repl.compiler.program().methods("who") else { panic!("there are two methods") };
    repl.compiler.program().remove([Item::Method(special)]).unwrap();
    assert_eq!((call(&old), repl.call("ask")), (2, 1));
    assert_eq!(irc::print(repl.compiler.program().module()).matches("fn @who").count(), 1);
    assert!(said(&repl.compiler.program().remove([Item::Method(special)]).unwrap_err()).contains("removed already"));
    repl.compiler.program().remove([Item::Method(general)]).unwrap();
    assert!(said(&repl.compiler.compile(&Request::new("ask")).unwrap_err()).contains("@who"));
}

#[test]
fn an_item_is_removed_only_with_its_users_and_then_starts_afresh() {
    let text =
        format!("struct S {{ n: i64 }}  table @t  global @x: i64  {TICK}  overlay(@t) fn @other() {{ entry: ret }}");
    let mut repl = Repl::new(&text);
    assert_eq!((repl.call("tick"), repl.call("tick")), (1, 2));
    let program = repl.compiler.program();
    let [tick, other] = ["tick", "other"].map(|name| Item::Method(program.methods(name)[0]));
    let (x, t) = (Item::Global(program.find_global("x").unwrap()), Item::Table(program.find_table("t").unwrap()));
    assert!(said(&program.remove([x]).unwrap_err()).contains("@x cannot be removed without @tick"));
    assert!(said(&program.remove([t]).unwrap_err()).contains("@t cannot be removed without @other"));
    let s = Item::Struct(program.find_struct("S").unwrap());
    program.remove([x, tick, t, other, s]).unwrap();
    assert_eq!(irc::print(program.module()), "");
    repl.define(&text);
    assert_eq!(repl.call("tick"), 1);
}
