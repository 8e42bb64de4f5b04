//! A quick sample of what `math_accuracy all` checks in full, and the errors that the manual states for the approximations.

use irc::{Math, Type};
use irc_tests::math::{Checker, Function};
use std::f64::consts::TAU;

#[test]
fn every_error_is_below_one_ulp() {
    let checker = Checker::new().unwrap();
    for function in Function::all() {
        let worst = checker.sampled(function, 100_000).unwrap();
        assert!(worst.is_allowed(function), "{}: {worst:?}", function.name());
        // No rounded result is always exact, so a check that saw no error would have seen nothing.
        assert!(function.is_exact() || worst.ulps > 0.4, "{}: {worst:?}", function.name());
    }
}

#[test]
fn the_approximations_keep_their_stated_errors() {
    type Row = (Math, fn(f64, f64) -> f64, [f64; 2], fn(f64) -> f64);
    let relative: fn(f64) -> f64 = |exact| 2e-5 * exact.abs();
    let rows: [Row; 10] = [
        (Math::FastExp2, |x, _| x.exp2(), [-126.0, 126.0], |exact| 4e-7 * exact),
        (Math::FastExp, |x, _| x.exp(), [-87.0, 87.0], relative),
        (Math::FastLog2, |x, _| x.log2(), [0.0, 8.0], |exact| 5e-7 * exact.abs().max(1.0)),
        (Math::FastLog, |x, _| x.ln(), [0.0, 1000.0], |exact| 5e-7 * exact.abs().max(1.0)),
        (Math::FastLog10, |x, _| x.log10(), [0.0, 1000.0], |exact| 5e-7 * exact.abs().max(1.0)),
        (Math::FastPow, f64::powf, [0.01, 10.0], relative),
        (Math::FastRsqrt, |x, _| x.sqrt().recip(), [0.0, 1000.0], |exact| 4e-7 * exact),
        (Math::FastSin, |x, _| x.sin(), [-TAU, TAU], |_| 1e-6),
        (Math::FastCos, |x, _| x.cos(), [-TAU, TAU], |_| 1e-6),
        (Math::FastTan, |x, _| x.tan(), [-1.4, 1.4], |exact| 1e-5 * exact.abs().max(1.0)),
    ];
    let mut random = fastrand::Rng::with_seed(0);
    for (math, exact, [low, high], allowed) in rows {
        let compiled = Function { math, ty: Type::F32 }.compile().unwrap();
        // SAFETY: that is its signature, and it touches no memory.
        let native: extern "C" fn(f32, f32) -> f32 = unsafe { std::mem::transmute(compiled.one) };
        for _ in 0..100_000 {
            let [x, y] = [(); 2].map(|()| (low + (high - low) * random.f64()) as f32);
            let (found, exact) = (native(x, y), exact(x.into(), y.into()));
            assert!((f64::from(found) - exact).abs() <= allowed(exact), "{math} {x} {y}: {found}, not {exact}");
        }
    }
}

#[test]
#[ignore = "needs Python with mpmath"]
fn the_coefficients_are_those_that_the_tool_computes() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut tool = std::process::Command::new("python3");
    tool.arg("scripts/coefficients.py").env("PYTHONPATH", "target/python").current_dir(&root);
    let computed = String::from_utf8(irc_tests::c::run(&mut tool).unwrap().stdout).unwrap();
    assert!(computed == std::fs::read_to_string(root.join("ir/src/library/coefficients.rs")).unwrap());
}
