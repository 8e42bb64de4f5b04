//! The project's own CUDA programs, which state in comments what they do.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Program {
    pub name: String,
    files: Vec<PathBuf>,
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).expect("it is a folder").map(|entry| entry.unwrap().path()));
    paths.sort();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths
}

/// Each file in a folder of this package is a program, and so is each folder in it.
pub fn programs(folder: &str) -> Vec<Program> {
    let program = |path: PathBuf| Program {
        name: path.file_name().expect("it has a name").to_string_lossy().into(),
        files: if path.is_dir() { entries(&path) } else { vec![path] },
    };
    entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).into_iter().map(program).collect()
}

impl Program {
    /// What `irc` needs to read it.
    pub fn arguments(&self) -> Vec<String> {
        let toolkit = format!("--cuda-path={}", crate::nvidia::root().display());
        self.files.iter().map(|file| file.display().to_string()).chain([toolkit]).collect()
    }

    /// What follows `// word: ` in its files.
    pub fn marked(&self, word: &str) -> Vec<String> {
        let text: String = self.files.iter().map(|file| fs::read_to_string(file).expect("it is text")).collect();
        let found =
            Vec::from_iter(text.lines().filter_map(|line| Some(line.strip_prefix(&format!("// {word}: "))?.into())));
        assert!(!found.is_empty(), "{} does not say what it {word}", self.name);
        found
    }

    pub fn output(&self) -> String {
        self.marked("prints").join("\n") + "\n"
    }
}
