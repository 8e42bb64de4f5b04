//! OpenCL C kernels on the `cpu` device: their speed beside OpenCL runtimes and on two cores, and the cost of a launch.
//!
//! `IRC_BENCH_OPENCL` lists the runtimes' own libraries, such as `libpocl.so` and `libintelocl.so`, as `PATH` lists folders.

mod compile;
mod icd;
mod launch;
mod native;
mod opencl;
mod source;
mod worker;

pub use worker::{WORKER_FLAG, serve};

use crate::Selection;
use crate::timing::{Rounds, geometric_mean};
use irc_tests::c::{Outcome, stem};
use source::Kernel;
use std::path::{Path, PathBuf};
use std::time::Duration;
use worker::{Job, Worker};

const PEERS_VARIABLE: &str = "IRC_BENCH_OPENCL";
const ROUNDS: u32 = 21;
const ROUNDS_ON_TWO_CORES: u32 = 201;

/// A file or directory under `tests/kernels`.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(name)
}

pub fn kernel_speed(selection: &Selection) -> Outcome<()> {
    let mut sources = source::all_in(&fixture("measured"))?;
    sources.retain(|source| selection.includes(&["kernels", stem(source)]));
    if !sources.is_empty() {
        compare_all(&sources, &peers()?)?;
    }
    if selection.includes(&["kernels", "launch"]) {
        launch::print_cost()?;
    }
    Ok(())
}

fn peers() -> Outcome<Vec<PathBuf>> {
    let Some(list) = std::env::var_os(PEERS_VARIABLE).filter(|list| !list.is_empty()) else {
        return Err(format!(
            "the kernels need an OpenCL runtime to be compared with: set {PEERS_VARIABLE} to the path of its library, \
             such as libpocl.so or libintelocl.so, or to several paths with colons between them"
        ));
    };
    let existing = |path: PathBuf| match path.is_file() {
        true => Ok(path),
        false => Err(format!("{PEERS_VARIABLE} names {}, which is not a file", path.display())),
    };
    std::env::split_paths(&list).map(existing).collect()
}

fn compare_all(sources: &[PathBuf], peers: &[PathBuf]) -> Outcome<()> {
    println!("\nHow many times as fast irc is: on one core as each OpenCL runtime, and on two cores as on one.\n");
    let names = String::from_iter(peers.iter().map(|peer| format!(" beside {} |", stem(peer))));
    println!("| kernel | irc, one core |{names} on two cores |\n|---|{}", "---:|".repeat(peers.len() + 2));
    let mut rows = Vec::new();
    for source in sources {
        let (time, ratios) = compare(source, peers).map_err(|error| format!("{}: {error}", source.display()))?;
        print_row(stem(source), &microseconds(time), ratios.iter().copied());
        rows.push(ratios);
    }
    let columns = || (0..=peers.len()).map(|column| rows.iter().map(move |row| row[column]));
    print_row("**geometric mean**", "", columns().map(geometric_mean));
    print_row("**least**", "", columns().map(|column| column.fold(f64::INFINITY, f64::min)));
    Ok(())
}

fn print_row(name: &str, time: &str, ratios: impl Iterator<Item = f64>) {
    println!("| {name} | {time} |{}", String::from_iter(ratios.map(|ratio| format!(" {ratio:.2}× |"))));
}

fn microseconds(time: Duration) -> String {
    let count = time.as_secs_f64() * 1e6;
    format!("{count:.*} µs", if count < 100.0 { 2 } else { 0 })
}

/// irc's time on one core, and its ratios: one for each peer, and then that of two cores.
fn compare(source: &Path, peers: &[PathBuf]) -> Outcome<(Duration, Vec<f64>)> {
    let kernel = Kernel::read(source)?;
    let library = compile::kernel_library(source, &kernel)?;
    let mut own = Worker::start(Job::Native, 1, &[&library, source])?;
    let mut ratios = Vec::new();
    for peer in peers {
        let mut rival = Worker::start(Job::OpenCl, 1, &[peer, source])?;
        kernel
            .check_agreement(&own.results, &rival.results)
            .map_err(|error| format!("{error} in {}", peer.display()))?;
        ratios.push(in_turns(&mut rival, &mut own, ROUNDS)?.ratio);
    }
    let mut on_two = Worker::start(Job::Native, 2, &[&library, source])?;
    if on_two.results != own.results {
        return Err("irc's results on one core and on two differ".into());
    }
    // Other tenants slow the two cores of a shared machine at different times, so only the least times compare.
    let [on_one, on_two] = in_turns(&mut own, &mut on_two, ROUNDS_ON_TWO_CORES)?.least;
    ratios.push(on_one.div_duration_f64(on_two));
    Ok((on_one, ratios))
}

struct Comparison {
    /// The medians over the rounds.
    times: [Duration; 2],
    least: [Duration; 2],
    /// The median of the first time over the second.
    ratio: f64,
}

fn in_turns(first: &mut Worker, second: &mut Worker, rounds: u32) -> Outcome<Comparison> {
    let rivals = [first, second];
    let rounds = Rounds::<_, 2>::measure(rounds, |rival| rivals[rival].time())?;
    Ok(Comparison {
        times: [0, 1].map(|rival| rounds.median(|times| times[rival])),
        least: [0, 1].map(|rival| rounds.least(|times| times[rival]).unwrap_or_default()),
        ratio: rounds.median(|&[first, second]| first.div_duration_f64(second)),
    })
}
