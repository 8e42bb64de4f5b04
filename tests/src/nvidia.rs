//! NVIDIA's assembler, headers and device library, from `CUDA_HOME` or else from where `scripts/test` installs them.

use std::path::{Path, PathBuf};
use std::process::Command;

/// A toolkit, or the folder into which pip has installed the parts of one.
pub fn root() -> PathBuf {
    std::env::var_os("CUDA_HOME").map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/cuda"), PathBuf::from)
}

fn toolkit() -> PathBuf {
    Some(root().join("nvidia/cuda_nvcc")).filter(|part| part.is_dir()).unwrap_or_else(root)
}

pub fn libdevice() -> PathBuf {
    toolkit().join("nvvm/libdevice/libdevice.10.bc")
}

/// Assembles PTX, and gives what `ptxas -v` says of it. It may call functions that it does not define.
pub fn ptxas(ptx: &str, arch: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    std::fs::write(folder.path().join("in.ptx"), ptx).map_err(|error| error.to_string())?;
    let program = toolkit().join("bin/ptxas");
    let mut command = Command::new(&program);
    command.args(["-v", "-c", "-arch", arch, "in.ptx", "-o", "out.o"]).current_dir(&folder);
    let output = command.output().map_err(|error| format!("{}: {error}", program.display()))?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(said) } else { Err(said) }
}
