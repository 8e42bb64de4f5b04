//! A process for each rival, which times it on request.
//!
//! irc's runtime and the OpenCL runtimes count their cores once for each process, from its affinity mask. So each rival is
//! a child that pins itself before it loads anything. It writes the results of a first run to its standard output, and
//! then answers each byte on its standard input with a time. That lets the rivals take turns.

use super::launch::Map;
use super::native::NativeKernel;
use super::opencl::OpenClKernel;
use super::source::Kernel;
use irc_tests::c::Outcome;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// The first argument of the benchmark when it is to be a worker.
pub const WORKER_FLAG: &str = "--kernel-worker";
/// A time is the least of this many runs. The first refills the caches after another rival's turn.
const RUNS: usize = 8;
/// A runtime's threads spin for a while after their last work, which must not slow the next rival.
const SETTLING: Duration = Duration::from_millis(3);

#[derive(Clone, Copy)]
pub enum Job {
    /// A library from irc, and the kernel's source.
    Native,
    /// An OpenCL runtime's library, and the kernel's source.
    OpenCl,
    /// A library with one of the two forms of the small map.
    Map,
}

impl Job {
    const ALL: [Self; 3] = [Self::Native, Self::OpenCl, Self::Map];

    fn name(self) -> &'static str {
        ["native", "opencl", "map"][self as usize]
    }
}

/// What a worker measures.
pub trait Subject {
    fn run(&mut self) -> Outcome<Duration>;
    fn results(&mut self) -> Outcome<Vec<u32>>;
}

/// The parent's end.
pub struct Worker {
    child: Child,
    description: String,
    /// What the first run gave.
    pub results: Vec<u32>,
}

impl Worker {
    pub fn start(job: Job, cores: usize, files: &[&Path]) -> Outcome<Self> {
        let (program, cores) = (std::env::current_exe().map_err(|error| error.to_string())?, cores.to_string());
        let mut command = Command::new(program);
        command.args([WORKER_FLAG, job.name(), &cores]).args(files).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Left alone, PoCL and Intel's runtime may start a thread for each core of the machine.
        command.envs(["POCL_CPU_MAX_CU_COUNT", "DPCPP_CPU_NUM_CUS"].map(|variable| (variable, &cores)));
        let child = command.spawn().map_err(|error| format!("cannot run {command:?}: {error}"))?;
        let mut worker = Self { child, description: files[0].display().to_string(), results: Vec::new() };
        let mut bytes = vec![0; worker.receive_number()? as usize];
        worker.receive(&mut bytes)?;
        worker.results = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        Ok(worker)
    }

    pub fn time(&mut self) -> Outcome<Duration> {
        std::thread::sleep(SETTLING);
        let sent = self.child.stdin.as_mut().expect("it is piped").write_all(b"\n");
        sent.map_err(|_| self.failure())?;
        self.receive_number().map(Duration::from_nanos)
    }

    fn receive(&mut self, bytes: &mut [u8]) -> Outcome<()> {
        let received = self.child.stdout.as_mut().expect("it is piped").read_exact(bytes);
        received.map_err(|_| self.failure())
    }

    fn receive_number(&mut self) -> Outcome<u64> {
        let mut bytes = [0; 8];
        self.receive(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    /// The worker has given its own reason on the standard error, which it shares with this process.
    fn failure(&mut self) -> String {
        let ending = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        format!("the process that runs {} ended with {ending}", self.description)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes the worker's input first, which is its signal to end.
        let _ = self.child.wait();
    }
}

/// The child's end. The arguments are those after [`WORKER_FLAG`].
pub fn serve(arguments: &[String]) -> Outcome<()> {
    let misuse = || format!("{WORKER_FLAG} is for the benchmark's own use");
    let [job, cores, files @ ..] = arguments else { return Err(misuse()) };
    pin(cores.parse().map_err(|_| misuse())?)?;
    let files = Vec::from_iter(files.iter().map(Path::new));
    let mut subject: Box<dyn Subject> = match (Job::ALL.into_iter().find(|known| known.name() == job), &files[..]) {
        (Some(Job::Native), [library, source]) => Box::new(NativeKernel::load(library, Kernel::read(source)?)?),
        (Some(Job::OpenCl), [library, source]) => Box::new(OpenClKernel::build(library, Kernel::read(source)?)?),
        (Some(Job::Map), [library]) => Box::new(Map::load(library)?),
        _ => return Err(misuse()),
    };
    subject.run()?;
    let results = Vec::from_iter(subject.results()?.into_iter().flat_map(u32::to_ne_bytes));
    send(&(results.len() as u64).to_ne_bytes())?;
    send(&results)?;
    for request in io::stdin().lock().bytes() {
        request.map_err(|error| error.to_string())?;
        let least = (0..RUNS).try_fold(Duration::MAX, |least, _| subject.run().map(|time| time.min(least)))?;
        send(&(least.as_nanos() as u64).to_ne_bytes())?;
    }
    Ok(())
}

fn send(bytes: &[u8]) -> Outcome<()> {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).map_err(|error| error.to_string())
}

/// Keeps this process to the last few of the cores that it may use. The first ones tend to handle interrupts.
fn pin(cores: usize) -> Outcome<()> {
    let (size, failure) = (size_of::<libc::cpu_set_t>(), || format!("cannot pin: {}", io::Error::last_os_error()));
    // SAFETY: a `cpu_set_t` is plain bits, so zeros are valid. Each call gets the set's true size, and each core's number
    // is below `CPU_SETSIZE`.
    unsafe {
        let (mut allowed, mut chosen): (libc::cpu_set_t, libc::cpu_set_t) = std::mem::zeroed();
        if libc::sched_getaffinity(0, size, &mut allowed) != 0 {
            return Err(failure());
        }
        let allowed = Vec::from_iter((0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &allowed)));
        if allowed.len() < cores {
            return Err(format!("this measurement needs {cores} cores, and the process may use {}", allowed.len()));
        }
        allowed.iter().rev().take(cores).for_each(|&core| libc::CPU_SET(core, &mut chosen));
        if libc::sched_setaffinity(0, size, &chosen) != 0 {
            return Err(failure());
        }
    }
    Ok(())
}
