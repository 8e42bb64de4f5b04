//! The cost of a launch: a small map as a kernel, beside the same map as a host loop.

use super::native::{function, load_library};
use super::worker::{Job, Subject, Worker};
use super::{Comparison, ROUNDS, compile, fixture, in_turns, microseconds};
use irc_tests::c::Outcome;
use std::path::Path;
use std::time::{Duration, Instant};

const LENGTH: usize = 4096;
/// One map is too short for the clock.
const REPEATS: u32 = 200;

type Elements = [f32; LENGTH];

fn input() -> Elements {
    std::array::from_fn(|index| index as f32)
}

pub fn print_cost() -> Outcome<()> {
    let library = |form| compile::library(&compile::build_of(form), &[fixture(form).with_extension("ir")]);
    let (as_kernel, as_loop) = (library("launch/kernel")?, library("launch/loop")?);
    let expected = input().map(|value| (value * 2.5 + 1.0).to_bits());
    println!("\n| a map of 4,096 elements | as a kernel | as a host loop | ratio |\n|---|---:|---:|---:|");
    for (cores, name) in [(1, "one core"), (2, "two cores")] {
        let start = |library: &Path| match Worker::start(Job::Map, cores, &[library])? {
            worker if worker.results == expected => Ok(worker),
            _ => Err(format!("the map in {} gives wrong results on {name}", library.display())),
        };
        let Comparison { times, ratio, .. } = in_turns(&mut start(&as_kernel)?, &mut start(&as_loop)?, ROUNDS)?;
        println!("| {name} | {} | {ratio:.2}× |", times.map(microseconds).join(" | "));
    }
    Ok(())
}

pub struct Map {
    map: extern "C" fn(),
    take: extern "C" fn(&mut Elements),
}

impl Map {
    pub fn load(library: &Path) -> Outcome<Self> {
        let library = load_library(library)?;
        // SAFETY: both forms of the map export these signatures, and copy exactly `LENGTH` floats.
        unsafe {
            function::<extern "C" fn(&Elements)>(library, "put")?(&input());
            Ok(Self { map: function(library, "map")?, take: function(library, "take")? })
        }
    }
}

impl Subject for Map {
    fn run(&mut self) -> Outcome<Duration> {
        let start = Instant::now();
        (0..REPEATS).for_each(|_| (self.map)());
        Ok(start.elapsed() / REPEATS)
    }

    fn results(&mut self) -> Outcome<Vec<u32>> {
        let mut results = [0.0; LENGTH];
        (self.take)(&mut results);
        Ok(results.map(f32::to_bits).into())
    }
}
