//! A measured kernel's source, its inputs, and what it means for two results to agree.
//!
//! The kernel is named `k`. Its first line gives the launch, in parts with two spaces between them:
//!
//! ```text
//! // grid 64 1  block 128 1  x f32 8192  y f32 8192 out  scale 2.5  n 8192
//! ```
//!
//! After the sizes come the arguments. A buffer has an element type, a length, and `out` if it holds results. All buffers
//! start random: an `f32` is below 1, and an `i32` below 10,000.

use irc_tests::c::Outcome;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub enum Number {
    Int,
    Float,
}

/// Every number takes 32 bits, and is held as those bits.
pub enum Argument {
    Scalar(Number, u32),
    Buffer { element: Number, contents: Vec<u32>, is_output: bool },
}

pub struct Kernel {
    pub text: String,
    pub grid: [usize; 2],
    pub block: [usize; 2],
    pub arguments: Vec<Argument>,
}

/// The OpenCL C files in a directory, in order.
pub fn all_in(directory: &Path) -> Outcome<Vec<PathBuf>> {
    let paths = directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| format!("{}: {error}", directory.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "cl"));
    paths.sort();
    Ok(paths)
}

impl Kernel {
    pub fn read(path: &Path) -> Outcome<Self> {
        let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
        let header = text.lines().next().and_then(|line| line.strip_prefix("// ")).unwrap_or_default();
        let mut parts = header.split("  ");
        let mut sizes = |name| sizes(name, parts.next()?);
        let (Some(grid), Some(block)) = (sizes("grid"), sizes("block")) else {
            return Err("the first line should start as `// grid X Y  block X Y`".into());
        };
        // The seed is fixed, so that each process makes the same inputs.
        let mut rng = fastrand::Rng::with_seed(1);
        let arguments =
            parts.map(|part| argument(part, &mut rng).ok_or_else(|| format!("`{part}` is not an argument")));
        let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
        let kernel = Self { grid, block, arguments, text };
        if kernel.outputs().next().is_none() {
            return Err("no buffer is marked `out`, so there is nothing to check".into());
        }
        Ok(kernel)
    }

    /// The position, element type and length of each buffer that holds results.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, Number, usize)> {
        self.arguments.iter().enumerate().filter_map(|(position, argument)| match argument {
            Argument::Buffer { element, contents, is_output: true } => Some((position, *element, contents.len())),
            _ => None,
        })
    }

    /// Each side is the kernel's outputs, one after another.
    pub fn check_agreement(&self, own: &[u32], other: &[u32]) -> Outcome<()> {
        let has_floats =
            self.arguments.iter().any(|argument| matches!(argument, Argument::Buffer { element: Number::Float, .. }));
        let mut start = 0;
        for (position, element, length) in self.outputs() {
            let pairs = own[start..][..length].iter().zip(&other[start..][..length]);
            let differing = pairs.filter(|&(&own, &other)| !element.agree(own, other)).count();
            // OpenCL lets each side contract products and sums in its own way, which can tip a rare comparison of floats.
            let allowed = if has_floats { length / 5000 } else { 0 };
            if differing > allowed {
                return Err(format!("{differing} of the {length} results in argument {position} come out differently"));
            }
            start += length;
        }
        Ok(())
    }
}

impl Number {
    fn agree(self, own: u32, other: u32) -> bool {
        match self {
            Self::Int => own == other,
            Self::Float => {
                let (own, other) = (f32::from_bits(own), f32::from_bits(other));
                (own - other).abs() <= 1e-6 + 1e-4 * own.abs().min(other.abs())
            }
        }
    }
}

fn sizes(name: &str, part: &str) -> Option<[usize; 2]> {
    let (x, y) = part.strip_prefix(name)?.trim().split_once(' ')?;
    Some([x.parse().ok()?, y.parse().ok()?])
}

fn argument(part: &str, rng: &mut fastrand::Rng) -> Option<Argument> {
    let (element, length, is_output) = match Vec::from_iter(part.split(' '))[..] {
        [_, number] if number.contains('.') => {
            return Some(Argument::Scalar(Number::Float, number.parse::<f32>().ok()?.to_bits()));
        }
        [_, number] => return Some(Argument::Scalar(Number::Int, number.parse::<i32>().ok()?.cast_unsigned())),
        [_, element, length] => (element, length.parse().ok()?, false),
        [_, element, length, "out"] => (element, length.parse().ok()?, true),
        _ => return None,
    };
    let (element, contents) = match element {
        "i32" => (Number::Int, (0..length).map(|_: usize| rng.u32(..10_000)).collect()),
        "f32" => (Number::Float, (0..length).map(|_| rng.f32().to_bits()).collect()),
        _ => return None,
    };
    Some(Argument::Buffer { element, contents, is_output })
}
