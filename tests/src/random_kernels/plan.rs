//! The choices that hold for a whole program.
//!
//! A seed takes only some of the features (swarm testing; Groce and others, 2012). A small kernel then has the same feature
//! several times, and a feature that forces a compiler's slow path does not hide the fast one in every seed.

use super::types::{I32, I64, Type};
use fastrand::Rng;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Feature {
    Branches,
    Switches,
    Loops,
    IrreducibleLoops,
    Returns,
    Barriers,
    Shuffles,
    Atomics,
    Throws,
    /// Each throw writes the launch's state first.
    State,
    Guards,
    Calls,
    Recursion,
    Structs,
    PrivateArrays,
    Pointers,
}

/// The percentage of seeds that have each feature.
const FEATURES: [(Feature, u32); 16] = [
    (Feature::Branches, 65),
    (Feature::Switches, 20),
    (Feature::Loops, 60),
    (Feature::IrreducibleLoops, 6),
    (Feature::Returns, 35),
    (Feature::Barriers, 45),
    (Feature::Shuffles, 30),
    (Feature::Atomics, 30),
    (Feature::Throws, 22),
    (Feature::State, 35),
    (Feature::Guards, 40),
    (Feature::Calls, 25),
    (Feature::Recursion, 30),
    (Feature::Structs, 20),
    (Feature::PrivateArrays, 25),
    (Feature::Pointers, 20),
];

/// Which elements of the output a thread owns.
#[derive(Clone, Copy)]
pub enum Layout {
    Consecutive,
    Reversed,
    /// This many neighbours.
    Interleaved(i64),
    /// One in each of two planes.
    Planar,
    /// Its index, with these bits flipped.
    Flipped(i64),
    /// Its index plus this, modulo the number of threads.
    Rotated(i64),
}

pub struct Plan {
    pub features: Vec<Feature>,
    pub grid: [i64; 3],
    pub block: [i64; 3],
    /// The percentage of sizes and arguments that the compiler cannot know.
    pub opaque_percent: u32,
    /// The types to compute with.
    pub scalars: Vec<Type>,
    pub fields: [Type; 3],
    /// The type of the first input, the output and the private array, so that one pointer can lead to any of them.
    pub element: Type,
    pub second_element: Type,
    pub tile_element: Type,
    pub counter: Type,
    /// The one atomic operation that threads apply to the same address, since two different ones do not commute.
    pub atomic: &'static str,
    pub index: Type,
    pub layout: Layout,
    pub tile_is_reversed: bool,
    /// One thread in this many writes the sparse output. With `None`, one in each block does.
    pub sparse_period: Option<i64>,
    /// The thread that does so, within its period or block.
    pub leader: i64,
}

pub fn choose<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

impl Plan {
    pub fn new(rng: &mut Rng) -> Self {
        let features = FEATURES.iter().filter(|(_, percent)| rng.u32(..100) < *percent);
        let features = Vec::from_iter(features.map(|&(feature, _)| feature));
        let others = [Type::Bool, Type::Int(8), Type::Int(16), I64, Type::Float(32), Type::Float(64)];
        let mut scalars = vec![I32];
        scalars.extend(others.into_iter().filter(|_| rng.u32(..3) == 0));
        scalars.extend([Type::Float(16), Type::Bfloat].into_iter().filter(|_| rng.u32(..10) == 0));
        let stored = |rng: &mut Rng| {
            if features.contains(&Feature::Structs) && rng.bool() { Type::Record } else { choose(rng, &scalars) }
        };
        let (second_element, tile_element) = (stored(rng), stored(rng));
        let atomic = choose(rng, &["add", "add", "add", "add", "min", "max", "umin", "umax", "and", "or", "xor"]);
        let counters = [I32, I32, I64, Type::Int(8), Type::Int(16), Type::Float(32), Type::Float(64)];
        let block = block(rng);
        let sparse_period = choose(rng, &[None, None, Some(2), Some(4), Some(32)]);
        let layouts = [
            Layout::Consecutive,
            Layout::Consecutive,
            Layout::Reversed,
            Layout::Interleaved(rng.i64(2..=4)),
            Layout::Planar,
            Layout::Flipped(rng.i64(1..20)),
            Layout::Rotated(rng.i64(1..20)),
        ];
        Self {
            grid: choose(rng, &[[1, 1, 1], [1, 1, 1], [2, 1, 1], [2, 1, 1], [3, 1, 1], [2, 2, 1], [1, 1, 2]]),
            block,
            opaque_percent: choose(rng, &[0, 50, 100]),
            fields: [(); 3].map(|()| choose(rng, &scalars)),
            element: choose(rng, &scalars),
            second_element,
            tile_element,
            counter: choose(rng, &counters[..if atomic == "add" { 7 } else { 5 }]),
            atomic,
            index: choose(rng, &[I32, I32, I64]),
            layout: choose(rng, &layouts),
            tile_is_reversed: rng.u32(..4) == 0,
            sparse_period,
            leader: if rng.bool() {
                0
            } else {
                rng.i64(..).rem_euclid(sparse_period.unwrap_or(block.iter().product()))
            },
            features,
            scalars,
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn block_threads(&self) -> i64 {
        self.block.iter().product()
    }

    pub fn blocks(&self) -> i64 {
        self.grid.iter().product()
    }

    pub fn all_threads(&self) -> i64 {
        self.blocks() * self.block_threads()
    }
}

fn block(rng: &mut Rng) -> [i64; 3] {
    match rng.u32(..10) {
        0..3 => [choose(rng, &[4, 8, 12, 16, 24, 32, 32, 48, 64, 64, 96, 128]), 1, 1],
        3 => [choose(rng, &[1, 2, 3, 7, 9, 15, 17, 31, 33, 63, 65, 100, 127, 129, 130]), 1, 1],
        4..6 => [rng.i64(1..=80), 1, 1],
        6..9 => {
            let width = choose(rng, &[1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 20, 32, 33]);
            [width, rng.i64(2..=(130 / width).min(9)), 1]
        }
        _ => [choose(rng, &[1, 2, 3, 4, 5, 8, 10]), rng.i64(1..=4), rng.i64(2..=3)],
    }
}
