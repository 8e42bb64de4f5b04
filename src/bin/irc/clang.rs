//! Inputs in C, C++ and CUDA, which clang turns into LLVM IR.

use crate::files;
use crate::report::Failure;
use irc::{ImportOptions, Module, Source};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// At `-O0` clang writes the source's own code. irc has no C++ exceptions, and rounds each operation as it is written.
const FLAGS: [&str; 9] =
    ["-O0", "-Xclang", "-disable-O0-optnone", "-fno-exceptions", "-ffp-contract=off", "-S", "-emit-llvm", "-o", "-"];

const GET_HEADERS: &str = "install the CUDA toolkit, or only its headers:
  pip install --target cuda nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12
and name its folder with --cuda-path or CUDA_HOME";

#[derive(clap::Args)]
#[command(next_help_heading = "C, C++ and CUDA inputs")]
pub struct Clang {
    /// Look for headers in this folder too
    #[arg(short = 'I', value_name = "FOLDER", hide_short_help = true)]
    includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", hide_short_help = true)]
    defines: Vec<OsString>,
    /// The CUDA toolkit, or where pip has put its headers [default: CUDA_HOME, CUDA_PATH, or /usr/local/cuda]
    #[arg(long, value_name = "FOLDER", hide_short_help = true)]
    cuda_path: Option<PathBuf>,
    /// Keep the external symbols of a CUDA program that has a main, for code that is linked later
    #[arg(long, hide_short_help = true)]
    keep_exports: bool,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

fn needs_clang(path: &Path) -> bool {
    has_extension(path, &["c", "cc", "cpp", "cxx", "cu"])
}

/// Whether a file's name says that it has to be imported.
pub fn is_foreign(path: &Path) -> bool {
    needs_clang(path) || has_extension(path, &["ll"])
}

impl Clang {
    /// Imports source files, and takes any other file for LLVM IR.
    pub fn import(&self, paths: &[&PathBuf]) -> Result<Module, Failure> {
        let mut sources = Vec::new();
        for path in paths {
            if !needs_clang(path) {
                sources.push(files::read(path)?);
                continue;
            }
            // This reports a missing file in irc's own words, and keeps an output from replacing it.
            files::read_file(path)
                .map_err(|error| Failure::message(format!("cannot read {}: {error}", path.display())))?;
            if !has_extension(path, &["cu"]) {
                sources.push(self.compile(path, "LLVM IR", &[])?);
                continue;
            }
            let overlay = files::scratch()?;
            let flags = self.cuda_flags(overlay.path())?;
            for side in ["host", "device"] {
                let flags = [&flags[..], &[format!("--cuda-{side}-only").into()]].concat();
                sources.push(self.compile(path, &format!("LLVM IR for the {side}"), &flags)?);
            }
        }
        let mut options = ImportOptions::default();
        options.keep_exports = self.keep_exports;
        Ok(irc::import_files(&sources, &options)?)
    }

    fn compile(&self, path: &Path, what: &str, flags: &[OsString]) -> Result<Source, Failure> {
        let program = env::var_os("IRC_CLANG").unwrap_or("clang-22".into());
        let mut clang = Command::new(&program);
        clang.args(FLAGS).args(["-gline-tables-only", "-w"]).args(flags);
        self.includes.iter().for_each(|folder| _ = clang.arg("-I").arg(folder));
        self.defines.iter().for_each(|definition| _ = clang.arg("-D").arg(definition));
        let output =
            clang.arg("--").arg(path).stdin(Stdio::null()).stderr(Stdio::inherit()).output().map_err(|error| {
                let advice = "install clang 22 (on Debian, `apt install clang-22`), or name it in IRC_CLANG";
                Failure::message(format!(
                    "cannot run {} to compile {}: {error}; {advice}",
                    program.display(),
                    path.display()
                ))
            })?;
        if !output.status.success() {
            return Err(Failure::message(format!("clang cannot compile {}", path.display())));
        }
        // At `-O0` clang marks every function `noinline`.
        let text = String::from_utf8_lossy(&output.stdout);
        let lines = text.split_inclusive('\n').map(|line| match line.starts_with("attributes #") {
            true => line.replacen(" noinline", "", 1),
            false => line.into(),
        });
        Ok(Source::new(format!("{} ({what})", path.display()), lines.collect::<String>()))
    }

    /// Finds NVIDIA's headers. `overlay` is an empty folder for what clang expects and they may lack.
    fn cuda_flags(&self, overlay: &Path) -> Result<Vec<OsString>, Failure> {
        let from_environment = || ["CUDA_HOME", "CUDA_PATH"].into_iter().find_map(env::var_os).map(PathBuf::from);
        let root = self.cuda_path.clone().or_else(from_environment).unwrap_or("/usr/local/cuda".into());
        // pip puts each part of the toolkit into a folder of its own.
        let part = |name: &str| Some(root.join("nvidia").join(name)).filter(|it| it.is_dir()).unwrap_or(root.clone());
        let parts = ["cuda_nvcc", "cuda_runtime", "cuda_cccl"].map(part);
        if !parts[1].join("include/cuda_runtime.h").is_file() {
            return Err(Failure::message(format!("{} does not have CUDA's headers; {GET_HEADERS}", root.display())));
        }
        // clang takes the version from `cuda.h`, and includes a header of cuRAND whether or not the program uses it.
        let prepare = || {
            let link = |from: PathBuf, name| std::os::unix::fs::symlink(std::path::absolute(from)?, overlay.join(name));
            link(parts[0].join("bin"), "bin")?;
            link(parts[0].join("nvvm"), "nvvm")?;
            link(parts[1].join("include"), "include")?;
            std::fs::write(overlay.join("curand_mtgp32_kernel.h"), "")
        };
        prepare().map_err(|error| Failure::message(format!("cannot write to a temporary folder: {error}")))?;
        let mut cuda_path = OsString::from("--cuda-path=");
        cuda_path.push(overlay);
        let folders = [parts[0].join("include"), parts[2].join("include"), overlay.into()];
        let headers = folders.into_iter().flat_map(|folder| ["-idirafter".into(), folder.into()]);
        Ok([cuda_path, "--cuda-gpu-arch=sm_70".into()].into_iter().chain(headers).collect())
    }
}
