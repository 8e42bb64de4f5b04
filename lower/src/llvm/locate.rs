//! Finding an LLVM to load.

use super::api::{Api, OLDEST_VERSION};
use super::error::LlvmError;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const OVERRIDE: &str = "IRC_LLVM";
/// The major versions to ask the system for: those that irc knows, newest first, and then later ones.
const VERSIONS: [u32; 8] = [22, 21, 20, 19, 23, 24, 25, 26];

pub(super) fn find() -> Result<Api, LlvmError> {
    if let Some(path) = env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        let looked = |why| vec![format!("{}, which {OVERRIDE} names: {why}", path.display())];
        return Api::open(&path).map_err(|why| LlvmError::NotFound { looked: looked(why) });
    }
    let mut system = VERSIONS.iter().flat_map(|major| [format!("libLLVM.so.{major}.1"), format!("libLLVM-{major}.so")]);
    if let Some(api) = system.find_map(|name| Api::open(OsStr::new(&name)).ok()) {
        return Ok(api);
    }
    let mut looked = vec![
        format!("{OVERRIDE}: it is not set"),
        format!("the system's libraries: no usable libLLVM.so.N.1 or libLLVM-N.so with N of {OLDEST_VERSION} or more"),
    ];
    match toolchain_libraries() {
        Err(why) => looked.push(format!("the Rust toolchain: {why}")),
        Ok(paths) => {
            for path in paths {
                match Api::open(path.as_os_str()) {
                    Ok(api) => return Ok(api),
                    Err(why) => looked.push(format!("{}: {why}", path.display())),
                }
            }
        }
    }
    Err(LlvmError::NotFound { looked })
}

fn toolchain_libraries() -> Result<Vec<PathBuf>, String> {
    let output = Command::new("rustc").args(["--print", "sysroot"]).stdin(Stdio::null()).output();
    let output = output.ok().filter(|output| output.status.success()).ok_or("`rustc --print sysroot` does not run")?;
    let folder = Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).join("lib");
    // The `libLLVM-N-rust….so` beside it is only a linker script.
    let is_library = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with("libLLVM.so.");
    let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.filter(is_library).map(|entry| entry.path()).collect();
    paths.sort();
    if paths.is_empty() { Err(format!("{} has no libLLVM.so.*", folder.display())) } else { Ok(paths) }
}
