//! Finding the `irc` binary, which belongs to another package and so is built on demand.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

#[derive(Clone, Copy)]
pub enum Profile {
    Dev,
    Release,
}

/// Builds the binary, once for each process, and returns its path.
pub fn irc_binary(profile: Profile) -> &'static Path {
    static BUILT: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
    BUILT[profile as usize].get_or_init(|| build("--bin=irc", profile))
}

/// Builds one of the programs in `examples/`, and returns its path.
pub fn example_binary(name: &str) -> PathBuf {
    build(&format!("--example={name}"), Profile::Dev)
}

fn build(target: &str, profile: Profile) -> PathBuf {
    let profile = match profile {
        Profile::Dev => "--profile=dev",
        Profile::Release => "--profile=release",
    };
    let output = Command::new(env!("CARGO"))
        .args(["build", target, "--message-format=json-render-diagnostics", profile])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .output()
        .expect("cargo runs");
    assert!(output.status.success(), "{target} does not build:\n{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages.flatten().find_map(|message| message["executable"].as_str().map(PathBuf::from)).expect("cargo names it")
}

/// A command that runs `irc`, built in the same profile as its caller.
pub fn irc() -> Command {
    Command::new(irc_binary(if cfg!(debug_assertions) { Profile::Dev } else { Profile::Release }))
}
