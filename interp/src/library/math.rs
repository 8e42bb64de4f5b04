//! `math.h`, by the host's own library, and random numbers.

use super::{Call, NOTHING, Outcome, Step, int};
use std::collections::VecDeque;

/// Declares the `double` and `float` forms of functions with the same parameters, and a function that finds them by name.
macro_rules! host_functions {
    ($find:ident $double:tt $float:tt: $($name:ident $narrow:ident),*) => {
        #[link(name = "m")]
        // SAFETY: these take any numbers, and touch no memory but `errno`.
        unsafe extern "C" {
            $(safe fn $name $double -> f64; safe fn $narrow $float -> f32;)*
        }

        fn $find(name: &str) -> Option<(extern "C" fn $double -> f64, extern "C" fn $float -> f32)> {
            match name {
                $(stringify!($name) | stringify!($narrow) => Some(($name, $narrow)),)*
                _ => None,
            }
        }
    };
}

host_functions!(unary (x: f64) (x: f32): sqrt sqrtf, cbrt cbrtf, exp expf, exp2 exp2f, expm1 expm1f, log logf, log2 log2f,
    log10 log10f, log1p log1pf, sin sinf, cos cosf, tan tanf, asin asinf, acos acosf, atan atanf, sinh sinhf, cosh coshf,
    tanh tanhf, erf erff, erfc erfcf, tgamma tgammaf, fabs fabsf, floor floorf, ceil ceilf, round roundf, trunc truncf,
    rint rintf);
host_functions!(binary (x: f64, y: f64) (x: f32, y: f32): pow powf, atan2 atan2f, fmod fmodf, hypot hypotf, fmin fminf,
    fmax fmaxf);

#[derive(Default)]
pub(super) struct Random {
    /// The last 31 numbers of the additive generator that glibc's `rand` uses, so that a native run draws the same.
    recent: VecDeque<u32>,
    /// The state of `drand48`.
    congruential: u64,
}

impl Random {
    fn seed(&mut self, seed: i32) {
        let step = |&word: &i32| Some((i64::from(word) * 16807).rem_euclid(i32::MAX.into()) as i32);
        let words = std::iter::successors(Some(if seed == 0 { 1 } else { seed }), step);
        self.recent = words.take(31).map(|word| word as u32).collect();
        self.recent.rotate_left(3);
        (0..310).for_each(|_| _ = self.next());
    }

    fn next(&mut self) -> u32 {
        if self.recent.is_empty() {
            self.seed(1);
        }
        let sum = self.recent[0].wrapping_add(self.recent[28]);
        self.recent.rotate_left(1);
        self.recent[30] = sum;
        sum >> 1
    }
}

impl Call<'_, '_> {
    pub(super) fn math(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        let narrow = |bits: u64| f32::from_bits(bits as u32);
        Ok(Outcome::Number(match (name, signature) {
            (_, "d>d") if let Some((f, _)) = unary(name) => f(f64::from_bits(self.number())).to_bits(),
            (_, "f>f") if let Some((_, f)) = unary(name) => f(narrow(self.number())).to_bits().into(),
            (_, "dd>d") if let Some((f, _)) = binary(name) => {
                f(f64::from_bits(self.number()), f64::from_bits(self.number())).to_bits()
            }
            (_, "ff>f") if let Some((_, f)) = binary(name) => {
                f(narrow(self.number()), narrow(self.number())).to_bits().into()
            }
            ("abs", "i>i") => return Ok(int(self.int().wrapping_abs())),
            ("labs" | "llabs", "l>l") => (self.number() as i64).unsigned_abs(),
            ("rand", ">i") | ("random", ">l") => self.state.process.random.next().into(),
            ("srand" | "srandom", "i>") => {
                let seed = self.int();
                self.state.process.random.seed(seed);
                return Ok(NOTHING);
            }
            ("srand48", "l>") => {
                self.state.process.random.congruential = u64::from(self.number() as u32) << 16 | 0x330e;
                return Ok(NOTHING);
            }
            ("drand48", ">d") | ("lrand48", ">l") => {
                let state = &mut self.state.process.random.congruential;
                *state = state.wrapping_mul(0x5_deec_e66d).wrapping_add(11) % (1 << 48);
                if name == "lrand48" { *state >> 17 } else { (*state as f64 / (1u64 << 48) as f64).to_bits() }
            }
            _ => return Ok(Outcome::Unknown),
        }))
    }
}
