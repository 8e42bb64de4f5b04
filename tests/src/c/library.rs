//! Real C libraries, whose sources come with crates that cargo fetches and never builds.

use super::{Build, Outcome, Unit, run, source, sources_in};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy)]
pub enum Library {
    Zlib,
    Lz4,
    Sqlite,
}

impl Library {
    pub const ALL: [Library; 3] = [Library::Zlib, Library::Lz4, Library::Sqlite];

    pub fn name(self) -> &'static str {
        match self {
            Library::Zlib => "zlib",
            Library::Lz4 => "lz4",
            Library::Sqlite => "sqlite",
        }
    }

    pub fn unit(self) -> Outcome<Unit> {
        let (directory, sources) = match self {
            Library::Zlib => {
                let directory = crate_directory("libz-sys")?.join("src/zlib");
                (directory.clone(), sources_in(&directory))
            }
            Library::Lz4 => {
                let directory = crate_directory("lz4-sys")?.join("liblz4/lib");
                (directory.clone(), vec![directory.join("lz4.c"), directory.join("lz4hc.c")])
            }
            Library::Sqlite => {
                let directory = crate_directory("libsqlite3-sys")?.join("sqlite3");
                (directory.clone(), vec![directory.join("sqlite3.c")])
            }
        };
        let flags = vec![format!("-I{}", directory.display()), "-DHAVE_UNISTD_H".into()];
        Ok(Unit { name: self.name().into(), sources, flags })
    }

    /// The objects of a program that puts the library to work, given as `unit`.
    pub fn driver(self, build: &Build, unit: &Unit) -> Outcome<Vec<PathBuf>> {
        let sources = vec![source(&format!("measured/use_{}.c", self.name())), source("measured/measure.c")];
        build.clang_objects(&Unit { sources, ..unit.clone() }, "-O2")
    }
}

fn crate_directory(name: &str) -> Outcome<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    let output = run(cargo.args(["metadata", "--format-version=1"]).current_dir(env!("CARGO_MANIFEST_DIR")))?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).map_err(|error| error.to_string())?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == name);
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    manifest.map(|manifest| Path::new(manifest).with_file_name("")).ok_or_else(|| format!("cargo does not list {name}"))
}
