//! The programs that test the CUDA path, built into a folder together with what each must do.
//!
//! Building needs irc, LLVM and clang. Running needs only a `libcuda.so.1`, so the folder can be copied to a machine that
//! has a GPU and nothing else.

use crate::case::{Answer, all_cases, answer};
use crate::kernels::{Expectation, every_operation, programs};
use serde_json::{Value as Json, json};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

const THREW: i32 = 3;
const LIST: &str = "suite.json";
/// A kernel that hangs must fail its test, and not the whole run.
const MOST_SECONDS: &str = "60";

/// A folder of programs that is being built.
pub struct Suite {
    folder: PathBuf,
    entries: Vec<Json>,
}

impl Suite {
    pub fn new(folder: &Path) -> Self {
        fs::create_dir_all(folder).expect("the folder can be made");
        Self { folder: folder.canonicalize().expect("the folder exists"), entries: Vec::new() }
    }

    /// Writes the list that [`run`] reads.
    pub fn finish(self) {
        fs::write(self.folder.join(LIST), Json::from(self.entries).to_string()).expect("the list can be written");
    }

    fn next_file(&self) -> String {
        format!("program{}", self.entries.len())
    }

    fn expect(&mut self, name: String, status: i32, output: Option<&str>, said: &[String]) {
        let file = self.next_file();
        self.entries.push(json!({ "name": name, "file": file, "status": status, "output": output, "said": said }));
    }

    fn build(&self, name: &str, text: &str, flags: &[&str]) {
        let built =
            answer(&self.folder, &[&["build", "--device=nvptx64", "-", "-o", &self.next_file()], flags].concat(), text);
        assert_eq!(built.status, 0, "{name} {flags:?}: {}", built.stderr);
    }

    /// Adds a program that must do what it does in the interpreter.
    pub fn add(&mut self, name: &str, text: &str, flags: &[&str]) {
        let Answer { status, stdout, stderr } = answer(&self.folder, &["run", "--device=nvptx64", "-"], text);
        assert!([0, THREW].contains(&status), "{name}: {stderr}");
        self.build(name, text, flags);
        self.expect(format!("{name} {}", flags.join(" ")), status, Some(&stdout), &[]);
    }

    /// Adds the programs in `kernels/runs`, which state what they print and throw, and those in `device`.
    pub fn add_kernel_programs(&mut self, flags: &[&str]) {
        for (name, text) in programs("kernels/runs") {
            let Expectation { output, said } = Expectation::of(&text);
            for own in [&[][..], &["-O0", "--abi=byval"]] {
                let flags = [own, flags].concat();
                self.build(&name, &text, &flags);
                self.expect(
                    format!("{name} {}", flags.join(" ")),
                    if said.is_empty() { 0 } else { THREW },
                    Some(&output),
                    &said,
                );
            }
        }
        for (name, text) in programs("device").iter().filter(|(_, text)| text.contains("fn @main")) {
            self.add(name, text, flags);
        }
    }

    /// Adds each case that launches a kernel and runs to its end.
    pub fn add_cases(&mut self, flags: &[&str]) {
        for path in all_cases() {
            let text = fs::read_to_string(&path).expect("the case is text");
            let runs = ["// stops:", "// refused:", "// flags:", "// exits:"].iter().all(|mark| !text.contains(mark));
            if runs && text.contains("launch @") && text.contains("fn @main") {
                self.add(&path.file_name().expect("a file has a name").to_string_lossy(), &text, flags);
            }
        }
    }

    /// Adds the programs in `cuda/programs`, which clang compiles.
    pub fn add_cuda_programs(&mut self, flags: &[&str]) {
        for program in crate::cuda_programs::programs("cuda/programs") {
            let arguments = program.arguments();
            self.build(&program.name, "", &[flags, &Vec::from_iter(arguments.iter().map(String::as_str))].concat());
            self.expect(format!("{} {}", program.name, flags.join(" ")), 0, Some(&program.output()), &[]);
        }
    }

    /// Adds programs that the driver or the GPU makes fail. Each must say why, and must not go on.
    pub fn add_failures(&mut self, flags: &[&str]) {
        let printing = |line: &str, sizes: &str| {
            format!("kernel fn @k() {{ entry: print {line:?}  ret }}  fn @main() {{ entry: launch @k() {sizes}  ret }}")
        };
        let fault = r#"export global @nowhere: ptr  kernel fn @k(%p: ptr) { entry: store %p, 1  ret }
            fn @main() { entry: print "before"  %p: ptr = load @nowhere  launch @k(%p) grid 1 block 1  print "after"  ret }"#;
        let copy = r#"export global @nowhere: ptr  kernel fn @k(%p: ptr) { entry: store.volatile %p, 1  ret }
            fn @fetch(%to: ptr) noinline { entry: %from: ptr = load @nowhere  to_host %to, %from, 8  ret }
            fn @main() { entry: %slot: ptr = alloca i64  %p: ptr = device_alloc 8  launch @k(%p) grid 1 block 1
              print "before"  call @fetch(%slot)  %x: i64 = load %slot  print %x  ret }"#;
        let recursion = include_str!("../device/recursion.ir").replace("= 200", "= 20000");
        let lines = printing(&"x".repeat(10_000), "grid 15 block 1000");
        for (name, text, output, said) in [
            ("a fault", fault, Some("before\n"), "a kernel failed on the GPU"),
            ("a failed copy", copy, Some("before\n"), "cannot copy to the host"),
            ("too deep a recursion", &recursion, Some(""), "stack overflow"),
            ("too many lines", &lines, None, "lines may be missing"),
        ] {
            self.build(name, text, flags);
            self.expect(name.into(), THREW, output, &[said.into()]);
        }
        self.build("a failed copy", copy, &[flags, &["--on-throw=return"]].concat());
        self.expect("a failed copy that only returns".into(), 0, Some("before\n"), &[]);

        // The message must show the driver's log, which names the word.
        self.build("bad PTX", &printing("x", "grid 1 block 1"), flags);
        let program = self.folder.join(self.next_file());
        let mut bytes = fs::read(&program).expect("the program was built");
        let at = bytes.windows(6).position(|window| window == b".entry").expect("it has a kernel");
        bytes[at..at + 6].copy_from_slice(b".entrz");
        fs::write(program, bytes).expect("the program can be changed");
        self.expect("bad PTX".into(), THREW, Some(""), &["does not accept the kernels".into(), ".entrz".into()]);
    }

    pub fn add_every_operation(&mut self, flags: &[&str]) {
        self.add("every operation", &every_operation(), flags);
    }

    pub fn add_math_library(&mut self, flags: &[&str]) {
        self.add("the math library", &crate::math::agreement_program(crate::math::Function::all()), flags);
    }

    pub fn add_random_kernels(&mut self, seeds: std::ops::Range<u64>, flags: &[&str]) {
        seeds.for_each(|seed| self.add(&format!("random kernel {seed}"), &crate::random_kernels::program(seed), flags));
    }

    pub fn add_all(&mut self, flags: &[&str]) {
        self.add_kernel_programs(flags);
        self.add_cases(flags);
        self.add_cuda_programs(flags);
        self.add_failures(flags);
        self.add_every_operation(flags);
        self.add_math_library(flags);
        self.add_random_kernels(0..60, flags);
        self.add_clang_programs(stand_in().path());
    }

    /// Adds a C program that runs PTX from clang, compares the results with the host's own, and checks the driver's
    /// answers to mistakes. It has nothing of irc in it, so it tests that the stand-in behaves as NVIDIA's driver does.
    pub fn add_clang_programs(&mut self, stand_in: &Path) {
        let clang = |flags: &str, paths: &[&Path]| {
            let mut clang = Command::new("clang-22");
            clang.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cuda/clang"));
            crate::c::run(clang.arg("-ffp-contract=off").args(flags.split(' ')).args(paths))
                .unwrap_or_else(|error| panic!("{error}"));
        };
        for level in ["-O0", "-O2"] {
            let program = self.folder.join(self.next_file());
            clang("host.c -l:libcuda.so.1 -lm -L", &[stand_in, Path::new("-o"), &program]);
            let device =
                "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 --cuda-feature=+ptx81 -S";
            clang(&format!("{device} {level} kernels.cu -o"), &[&program.with_extension("in")]);
            self.expect(format!("kernels.cu {level}"), 0, Some("device -3 1099511627776 0.10000000000000001 x\n"), &[]);
        }
    }
}

/// Builds the stand-in driver, and gives a folder that holds it as `libcuda.so.1`.
pub fn stand_in() -> tempfile::TempDir {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package=irc-cuda-stand-in", "--message-format=json-render-diagnostics"]);
    let built = crate::c::run(&mut cargo).unwrap_or_else(|error| panic!("{error}"));
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Json>().flatten();
    let library = messages.find(|message| message["target"]["name"] == "cuda").expect("cargo names the library");
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let built = library["filenames"][0].as_str().expect("cargo names its file");
    fs::copy(built, folder.path().join("libcuda.so.1")).expect("the library can be copied");
    folder
}

/// Runs every program in a folder, with the driver in `driver` or else the system's. Gives how many there were, and a
/// description of each failure.
pub fn run(folder: &Path, driver: Option<&Path>) -> (usize, Vec<String>) {
    let list = fs::read(folder.join(LIST)).unwrap_or_else(|error| panic!("{}: {error}", folder.join(LIST).display()));
    let entries: Vec<Json> = serde_json::from_slice(&list).expect("the list is JSON");
    let (pending, failures) = (Mutex::new(entries.iter()), Mutex::new(Vec::new()));
    let next = || pending.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(8) {
            scope.spawn(|| {
                while let Some(entry) = next() {
                    let failure = run_one(folder, driver, entry).err();
                    failures
                        .lock()
                        .unwrap()
                        .extend(failure.map(|why| format!("{} ({}): {why}", entry["name"], entry["file"])));
                }
            });
        }
    });
    (entries.len(), failures.into_inner().unwrap())
}

fn run_one(folder: &Path, driver: Option<&Path>, entry: &Json) -> Result<(), String> {
    let text = |value: &Json| value.as_str().unwrap_or_default().to_string();
    let program = folder.join(text(&entry["file"]));
    let mut command = Command::new("timeout");
    command.arg(MOST_SECONDS).arg(&program).envs(driver.map(|folder| ("LD_LIBRARY_PATH", folder)));
    command.stdin(File::open(program.with_extension("in")).map_or(Stdio::null(), Stdio::from));
    let ran = command.output().map_err(|error| error.to_string())?;
    let (output, said) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    let words = entry["said"].as_array().into_iter().flatten().map(text);
    if entry["status"] != ran.status.code().unwrap_or(-1) || words.into_iter().any(|words| !said.contains(&words)) {
        return Err(format!("it ended with {}: {said}", ran.status));
    }
    let Some(wanted) = entry["output"].as_str() else { return Ok(()) };
    let differences = output.lines().zip(wanted.lines()).filter(|(found, wanted)| found != wanted);
    let mut shown: Vec<_> =
        differences.take(12).map(|(found, wanted)| format!("`{found}` in place of `{wanted}`")).collect();
    shown.push(format!("it printed {} lines of {}", output.lines().count(), wanted.lines().count()));
    if output == wanted { Ok(()) } else { Err(shown.join("\n  ")) }
}
