//! Builds the programs that test the CUDA path on one machine, and runs them on another that has a GPU.

use irc_tests::gpu_suite::{self, Suite};
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["build", folder, ref flags @ ..] => {
            let mut suite = Suite::new(Path::new(folder));
            suite.add_all(flags);
            suite.finish();
            ExitCode::SUCCESS
        }
        ["run", folder] => {
            let (count, failures) = gpu_suite::run(Path::new(folder), None);
            failures.iter().for_each(|failure| println!("{failure}"));
            println!("{} of {count} programs passed", count - failures.len());
            if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
        _ => {
            eprintln!("usage: gpu_suite build FOLDER [FLAGS FOR irc build] | gpu_suite run FOLDER");
            ExitCode::from(2)
        }
    }
}
