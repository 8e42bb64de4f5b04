//! Finds the worst error of a function, against the C library at a higher precision.

use super::{Compiled, Floats, Function, hard_pair, load_c};
use crate::c::Outcome;
use std::ffi::c_void;

/// The arguments that are checked at a time. They fit the processor's cache.
const BATCH: u64 = 1 << 13;

type Measure = unsafe extern "C" fn(*const c_void, *const c_void, *const c_void, i64, *mut f64) -> i64;

#[derive(Clone, Copy, Default, Debug)]
pub struct Worst {
    pub ulps: f64,
    pub args: [f64; 2],
}

impl Worst {
    /// Whether the function may have this error.
    pub fn is_allowed(self, function: Function) -> bool {
        if function.is_exact() { self.ulps == 0.0 } else { self.ulps < 1.0 }
    }
}

pub struct Checker(libloading::Library);

impl Checker {
    pub fn new() -> Outcome<Self> {
        load_c("errors.c", &["-O2", "-fno-math-errno", "-ffp-contract=off"]).map(Self)
    }

    /// Over every `f32`.
    pub fn exhaustive(&self, function: Function) -> Outcome<Worst> {
        self.worst(function, 1 << 32, |first| [(); 2].map(|()| Floats::new(function.ty, first..first + BATCH)))
    }

    /// Over at least so many seeded arguments.
    pub fn sampled(&self, function: Function, count: u64) -> Outcome<Worst> {
        let mut random = fastrand::Rng::with_seed(function.math as u64);
        self.worst(function, count, |_| {
            let pairs: Vec<_> = (0..BATCH).map(|_| hard_pair(&mut random, function.math, function.ty)).collect();
            [0, 1].map(|side| Floats::new(function.ty, pairs.iter().map(|pair| pair[side])))
        })
    }

    fn worst(&self, function: Function, count: u64, mut batch: impl FnMut(u64) -> [Floats; 2]) -> Outcome<Worst> {
        let Compiled { each, .. } = &function.compile()?;
        // SAFETY: `errors.c` defines it with this signature.
        let measure =
            unsafe { self.0.get::<Measure>(function.name().as_bytes()) }.map_err(|error| error.to_string())?;
        let (mut worst, mut found) = (Worst::default(), Floats::new(function.ty, 0..BATCH));
        for first in (0..count).step_by(BATCH as usize) {
            let ([mut xs, mut ys], mut ulps) = (batch(first), 0.0);
            // SAFETY: each array has that many floats of the function's type.
            let at = unsafe {
                each(found.address(), xs.address(), ys.address(), BATCH as i64);
                measure(found.address(), xs.address(), ys.address(), BATCH as i64, &mut ulps) as usize
            };
            if ulps > worst.ulps {
                worst = Worst { ulps, args: [xs.get(at), ys.get(at)] };
            }
        }
        Ok(worst)
    }
}
