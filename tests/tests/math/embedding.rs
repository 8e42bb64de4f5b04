//! The library, and the meanings of `extern`s, as an embedder meets them.

use irc::{Code, Compiler, Engine, Limits, Math, Options, Request, Scalar, Source, Type};
use std::sync::Arc;

#[test]
fn a_request_follows_the_table_of_approximations() {
    let mut compiler = Compiler::new();
    let text = "fn @f(%x: f32) -> f32 { entry: %r: f32 = call @math.exp(%x)  ret %r }";
    compiler.program().include_text(&Source::new("f.ir", text)).unwrap();
    let fast = compiler.program().fast_math();
    compiler.program().table("quick", Some(fast), None).unwrap();
    let (request, engine) = (Request::new("f").arg(Type::F32), Engine::new().unwrap());
    for (request, math) in [(request.clone(), Math::Exp), (request.table("quick"), Math::FastExp)] {
        let compiled = compiler.compile(&request).unwrap();
        // SAFETY: the function touches no memory.
        let found = unsafe { engine.function::<(f32,), f32>(&compiled).unwrap().call((60.3,)) }.unwrap();
        assert_eq!(Some(found.to_bits().into()), math.apply(Type::F32, Type::F32, [60.3f32.to_bits().into(), 0, 0]));
    }
    assert_eq!(compiler.parts_compiled(), 2);
    assert_eq!(compiler.compile(&Request::new("math.exp").arg(Type::F32)).unwrap_err()[0].code, Code::InvalidRequest);
}

#[test]
fn a_later_method_hides_the_librarys() {
    let mut compiler = Compiler::new();
    let mut compile = |text: &str| {
        compiler.program().include_text(&Source::new("f.ir", text)).unwrap();
        irc::print(compiler.compile(&Request::new("f")).unwrap().entry().module())
    };
    assert!(compile("fn @f() -> f64 { entry: %r: f64 = call @math.exp(0.0)  ret %r }").contains("ret 1.0"));
    assert!(compile("fn @math.exp(%x: f64) -> f64 { entry: ret 9.0 }").contains("ret 9.0"));
}

#[test]
fn the_interpreter_uses_the_meanings_of_externs() {
    let text = "extern fn @gamma(f64) -> f64 total
        export global @x: f64 = 5.0
        fn @main() { entry: %x: f64 = load @x  %r: f64 = call @gamma(%x)  print %r  ret }";
    let (module, mut options) = (irc::parse(&[Source::new("gamma.ir", text)]).unwrap(), Options::default());
    assert!(irc::testing::check_behaviour(&module, &options, Limits::RUN).is_err());
    let gamma = |args: &[Scalar]| (args == [Scalar::F64(5.0)]).then_some(Scalar::F64(24.0));
    options.opt.externs.insert("gamma".into(), Arc::new(gamma));
    let mut output = Vec::new();
    assert_eq!(irc::interpret(&module, &options, Limits::RUN, &mut output).unwrap().diagnostics, []);
    assert_eq!(output, b"24\n");
    irc::testing::check_behaviour(&module, &options, Limits::RUN).unwrap();
}
