//! Builds a generic function, compiles it for given arguments, and calls it.
use irc::{Compiler, Engine, Math, Request, Type, ir::Bound};

fn main() -> Result<(), irc::Errors> {
    let mut compiler = Compiler::new();

    // power<T: float>(x: T, n: i64) -> T
    let mut f = compiler.program().function("power");
    let t = f.type_param("T", Some(Bound::Float));
    let (x, n) = (f.param("x", t), f.param("n", Type::I64));
    f.returns(t);
    let (product, left) = (f.variable("product", t), f.variable("left", Type::I64));
    f.assign(product, 1.0);
    f.assign(left, n);
    f.begin_while(|f| {
        let count = f.read(left);
        f.binary(Math::Sgt, count, 0)
    });
    let (old, count) = (f.read(product), f.read(left));
    let (new, fewer) = (f.binary(Math::Fmul, old, x), f.binary(Math::Sub, count, 1));
    f.assign(product, new);
    f.assign(left, fewer);
    f.end_loop();
    let result = f.read(product);
    f.ret(result);
    f.finish()?;

    // Compile it for `f64`, with `n` fixed at 3.
    let request = Request::new("power").arg(Type::F64).constant(Type::I64, 3);
    let compiled = compiler.compile(&request)?;
    assert!(compiled.entry().llvm().contains("fmul double"));

    let cube = Engine::new()?.function::<(f64,), f64>(&compiled)?;
    // SAFETY: the function touches no memory.
    match unsafe { cube.call((1.5,)) } {
        Ok(value) => println!("1.5 cubed is {value}"),
        Err(thrown) => println!("it threw {thrown}"),
    }
    Ok(())
}
