//! The steps from C to an executable. Each writes a file in one directory, and returns its path.

use super::{Outcome, execute, run, stem};
use crate::irc;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// irc names no processor and clang names this one, so LLVM's tools are told it for both alike.
const PROCESSOR: &str = "-mcpu=x86-64";

/// C files that are compiled together.
#[derive(Clone)]
pub struct Unit {
    pub name: String,
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
}

impl Unit {
    pub fn file(source: PathBuf) -> Self {
        Self { name: stem(&source).into(), sources: vec![source], flags: Vec::new() }
    }

    pub fn with_flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }
}

pub struct Build {
    directory: PathBuf,
}

impl Build {
    pub fn new(directory: &Path) -> Self {
        fs::create_dir_all(directory).unwrap_or_else(|error| panic!("{}: {error}", directory.display()));
        Self { directory: directory.into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    fn produce(&self, command: &mut Command, name: &str) -> Outcome<PathBuf> {
        run(command.arg("-o").arg(self.path(name))).map(|_| self.path(name))
    }

    fn clang_each(&self, unit: &Unit, flags: &[&str], extension: &str) -> Outcome<Vec<PathBuf>> {
        let compile = |source: &PathBuf| {
            let name = format!("{}.clang.{extension}", stem(source));
            self.produce(Command::new("clang-22").arg("-w").args(flags).args(&unit.flags).arg(source), &name)
        };
        unit.sources.iter().map(compile).collect()
    }

    /// clang's own build.
    pub fn clang_objects(&self, unit: &Unit, level: &str) -> Outcome<Vec<PathBuf>> {
        self.clang_each(unit, &[level, "-c"], "o")
    }

    /// One module of unoptimized LLVM, as clang writes it.
    pub fn llvm(&self, unit: &Unit, flags: &[&str]) -> Outcome<PathBuf> {
        let mut modules = self.clang_each(unit, &[&["-O0", "-S", "-emit-llvm"], flags].concat(), "ll")?;
        match modules.len() {
            1 => Ok(modules.remove(0)),
            _ => {
                self.produce(Command::new("llvm-link-22").arg("-S").args(modules), &format!("{}.linked.ll", unit.name))
            }
        }
    }

    /// The same without what `-O0` adds to hold optimizers back: `optnone`, `noinline` and the frame pointer.
    pub fn optimizable_llvm(&self, unit: &Unit) -> Outcome<PathBuf> {
        let module = self.llvm(unit, &["-Xclang", "-disable-O0-optnone", "-fomit-frame-pointer"])?;
        let text = fs::read_to_string(&module).map_err(|error| error.to_string())?;
        let strip =
            |line: &str| if line.starts_with("attributes ") { line.replace(" noinline", "") } else { line.into() };
        let path = self.path(&format!("{}.ll", unit.name));
        fs::write(&path, text.split_inclusive('\n').map(strip).collect::<String>())
            .map_err(|error| error.to_string())?;
        Ok(path)
    }

    pub fn import(&self, llvm: &Path) -> Outcome<PathBuf> {
        self.produce(irc().arg("import").arg(llvm), &format!("{}.ir", stem(llvm)))
    }

    pub fn irc_opt(&self, module: &Path, flags: &[&str]) -> Outcome<PathBuf> {
        self.produce(irc().arg("opt").args(flags).arg(module), &format!("{}.irc{}.ir", stem(module), flags.concat()))
    }

    /// Lowers without optimizing any further.
    pub fn lower(&self, module: &Path) -> Outcome<PathBuf> {
        self.produce(irc().args(["lower", "-O0"]).arg(module), &format!("{}.lowered.ll", stem(module)))
    }

    /// The object that users get of a module.
    pub fn irc_compile(&self, module: &Path) -> Outcome<PathBuf> {
        self.produce(irc().args(["lower", "--emit", "obj"]).arg(module), &format!("{}.compiled.o", stem(module)))
    }

    pub fn llvm_opt(&self, llvm: &Path) -> Outcome<PathBuf> {
        self.produce(Command::new("opt-22").args(["-O2", "-S", PROCESSOR]).arg(llvm), &format!("{}.O2.ll", stem(llvm)))
    }

    pub fn llc(&self, llvm: &Path, level: &str) -> Outcome<PathBuf> {
        let flags = [level, PROCESSOR, "-relocation-model=pic", "-filetype=obj"];
        self.produce(Command::new("llc-22").args(flags).arg(llvm), &format!("{}.o", stem(llvm)))
    }

    /// An object from an imported module, by way of `irc opt` with these flags.
    pub fn irc_object(&self, module: &Path, flags: &[&str]) -> Outcome<PathBuf> {
        self.llc(&self.lower(&self.irc_opt(module, flags)?)?, "-O1")
    }

    /// The program is named after the first object.
    pub fn link(&self, objects: &[PathBuf]) -> Outcome<PathBuf> {
        self.produce(Command::new("clang-22").args(objects).arg("-lm"), &format!("{}.exe", stem(&objects[0])))
    }

    /// Links and runs a program that is known to end, and returns its output.
    pub fn output(&self, objects: &[PathBuf]) -> Outcome<Vec<u8>> {
        const LIMIT: Duration = Duration::from_secs(30);
        let program = self.link(objects)?;
        execute(&program, LIMIT)?.ok_or_else(|| format!("{} did not end in {LIMIT:?}", program.display()))
    }
}
