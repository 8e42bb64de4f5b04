//! The math library beside glibc's: in a loop over an array, and one call at a time.

use crate::Selection;
use crate::timing::{Rounds, geometric_mean, time_of_this_thread};
use irc::{Math, Type};
use irc_tests::c::Outcome;
use irc_tests::math::{Floats, Function, Loop, load_c};
use std::ffi::c_void;
use std::time::Duration;

/// The arrays fit the first cache, and have too many elements for a branch predictor to learn by heart.
const LENGTH: usize = 1536;
const REPEATS: usize = 100;
const ROUNDS: u32 = 15;

type CallEach = unsafe extern "C" fn(*mut c_void, *const c_void, *const c_void, i64, *mut c_void);

/// The interval from which each argument is drawn.
fn domains(math: Math) -> [(f64, f64); 2] {
    match math {
        Math::Log | Math::Log2 | Math::Log10 | Math::Log1p | Math::Rsqrt => [(0.01, 100.0); 2],
        Math::Pow => [(0.1, 10.0), (-10.0, 10.0)],
        Math::Asin | Math::Acos => [(-1.0, 1.0); 2],
        Math::Tanh | Math::Erf => [(-3.0, 3.0); 2],
        Math::Fmod => [(-100.0, 100.0), (0.5, 10.0)],
        _ => [(-10.0, 10.0); 2],
    }
}

pub fn math_speed(selection: &Selection) -> Outcome<()> {
    let functions = Vec::from_iter(Function::all().filter(|it| selection.includes(&["math", it.method()])));
    if functions.is_empty() {
        return Ok(());
    }
    // Without `-fno-builtin`, the compiler would turn the exact functions into instructions and not call glibc at all.
    let scalar = load_c("loops.c", &["-O2", "-march=native", "-fno-builtin"])?;
    let vector = load_c("loops.c", &["-O3", "-march=native", "-ffast-math"])?;
    println!("\n{:<14}{:>10}{:>14}{:>14}{:>14}", "math", "glibc", "loop, faster", "libmvec's", "call, time");
    let mut all = Vec::new();
    for function in functions {
        let (time, ratios) = measure(function, &scalar, &vector)?;
        print_row(&function.name(), &format!("{:.2} ns", time.as_secs_f64() * 1e9 / (LENGTH * REPEATS) as f64), ratios);
        all.push(ratios);
    }
    print_row("geometric mean", "", [0, 1, 2].map(|column| geometric_mean(all.iter().map(|row| row[column]))));
    Ok(())
}

fn print_row(name: &str, time: &str, [own, peer, call]: [f64; 3]) {
    println!("{name:<14}{time:>10}{own:>13.2}×{peer:>13.2}×{call:>13.2}×");
}

/// Gives glibc's time, how many times as fast irc's loop and libmvec's are, and the time of irc's calls over that of glibc's.
fn measure(
    function: Function,
    scalar: &libloading::Library,
    vector: &libloading::Library,
) -> Outcome<(Duration, [f64; 3])> {
    let (own, mut random) = (function.compile()?, fastrand::Rng::with_seed(1));
    let [mut xs, mut ys] = domains(function.math).map(|(low, high)| {
        Floats::new(function.ty, (0..LENGTH).map(|_| function.ty.float_bits(low + (high - low) * random.f64())))
    });
    let (name, call_each) = (function.name(), format!("call_each_{}", function.type_word()));
    // SAFETY: `loops.c` defines them with these signatures.
    let (glibc, libmvec, call_each) = unsafe {
        let found = (scalar.get::<Loop>(&name), vector.get::<Loop>(&name), scalar.get::<CallEach>(&call_each));
        let (Ok(glibc), Ok(libmvec), Ok(call_each)) = found else { return Err(format!("loops.c lacks {name}")) };
        (*glibc, *libmvec, *call_each)
    };
    let mut results = [(); 4].map(|()| Floats::new(function.ty, 0..LENGTH as u64));
    let rounds = Rounds::<_, 4>::measure(ROUNDS, |rival| {
        let (to, xs, ys, start) = (results[rival].address(), xs.address(), ys.address(), time_of_this_thread());
        for _ in 0..REPEATS {
            // SAFETY: each array has that many floats of the function's type.
            unsafe {
                match [glibc, own.each, libmvec].get(rival) {
                    Some(each) => each(to, xs, ys, LENGTH as i64),
                    None => call_each(to, xs, ys, LENGTH as i64, own.one),
                }
            }
        }
        Ok(time_of_this_thread() - start)
    })?;
    let tolerance = if function.ty == Type::F32 { 1e-5 } else { 1e-13 };
    let agrees = |at| {
        [1, 3]
            .iter()
            .all(|&own| (results[own].get(at) - results[0].get(at)).abs() <= tolerance * results[0].get(at).abs())
    };
    if !(0..LENGTH).all(agrees) {
        return Err(format!("{name} differs from glibc's"));
    }
    let ratio =
        |above: usize, below: usize| rounds.median(|times: &[Duration; 4]| times[above].div_duration_f64(times[below]));
    Ok((rounds.median(|times| times[0]), [ratio(0, 1), ratio(0, 2), ratio(3, 0)]))
}
