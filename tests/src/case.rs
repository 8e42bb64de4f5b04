//! An `.ir` file that states in comments what is expected of it. `docs/contributing.md` lists the directives.

use regex::Regex;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// What one command gave.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `irc` in `folder`, with `input` on its standard input.
pub fn answer(folder: &Path, args: &[&str], input: &str) -> Answer {
    let mut command = crate::irc();
    command.args(args).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("irc starts");
    // irc reads all its input before it writes, or else does not read it at all.
    _ = child.stdin.take().expect("the input is piped").write_all(input.as_bytes());
    let output = child.wait_with_output().expect("irc ends");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Answer { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

struct Directive {
    kind: String,
    words: Vec<String>,
    value: String,
}

pub struct Case {
    folder: PathBuf,
    file: String,
    has_main: bool,
    directives: Vec<Directive>,
}

type Check = Result<(), String>;

fn ensure(holds: bool, found: impl std::fmt::Debug) -> Check {
    if holds { Ok(()) } else { Err(format!("{found:?}")) }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?m){pattern}")).unwrap_or_else(|error| panic!("{error}"))
}

/// Every `.ir` file that lies in `tests/` itself or anywhere under `tests/cases/`.
pub fn all_cases() -> Vec<PathBuf> {
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut files, mut folders): (Vec<_>, _) = (entries(root).collect(), vec![root.join("cases")]);
    while let Some(folder) = folders.pop() {
        entries(&folder).for_each(|path| if path.is_dir() { folders.push(path) } else { files.push(path) });
    }
    files.retain(|path| path.extension().is_some_and(|extension| extension == "ir"));
    files.sort();
    files
}

impl Case {
    pub fn read(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).expect("the case is text");
        let line =
            regex(r"^// (flags|prints|throws|exits|stops|refused|effects|opt|lower|stats)\b([^:\n]*): ?(.*?)\r?$");
        let directive = |found: regex::Captures| Directive {
            kind: found[1].into(),
            words: found[2].split_whitespace().map(Into::into).collect(),
            value: found[3].into(),
        };
        Self {
            folder: path.parent().expect("a file has a folder").into(),
            file: path.file_name().expect("a file has a name").to_string_lossy().into(),
            has_main: regex(r"^[^/]*\bfn @main\(").is_match(&text),
            directives: line.captures_iter(&text).map(directive).collect(),
        }
    }

    fn values(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.directives.iter().filter(move |directive| directive.kind == kind).map(|directive| directive.value.as_str())
    }

    fn flags(&self) -> Vec<&str> {
        self.values("flags").flat_map(str::split_whitespace).collect()
    }

    fn irc(&self, args: &[&str]) -> Answer {
        answer(&self.folder, &[args, &self.flags(), &[&self.file]].concat(), "")
    }

    /// The optimized module, followed by the remarks or errors.
    pub fn snapshot(&self) -> String {
        let Answer { stdout, stderr, .. } = self.irc(&["opt", "--remarks", "--verify-each"]);
        // A remark's place says as much as its excerpt does.
        let brief = regex(r"^ *\d* \|.*\n").replace_all(&stderr, "").replace("\n\n", "\n");
        format!("{stdout}\n{}", if stdout.is_empty() { &stderr } else { &brief })
    }

    /// A line for each expectation that does not hold.
    pub fn failures(&self) -> Vec<String> {
        let describe = |directive: &Directive, problem| {
            format!("{} {}: {} -> {problem}", directive.kind, directive.words.join(" "), directive.value)
        };
        let checked =
            self.directives.iter().filter_map(|directive| Some(describe(directive, self.check(directive).err()?)));
        let must_run = self.has_main && self.values("stops").chain(self.values("refused")).next().is_none();
        checked.chain(must_run.then(|| self.behaviour()).into_iter().flatten()).collect()
    }

    /// Runs the program in every way that there is. If the case does not say what it does, the interpreter does.
    fn behaviour(&self) -> Vec<String> {
        let piped = |text: &str, flags: &[&str]| answer(&self.folder, &[&["run", "-"], flags].concat(), text);
        let first = self.irc(&["run"]);
        let thrown: String = self.values("throws").collect();
        let is_stated = ["prints", "throws", "exits"].iter().any(|kind| self.values(kind).next().is_some());
        let stated_status = if thrown.is_empty() {
            self.values("exits").next().map_or(0, |status| status.parse().expect("a status"))
        } else {
            3
        };
        let (status, stdout) = match is_stated {
            true => (stated_status, self.values("prints").map(|line| format!("{line}\n")).collect()),
            false if first.stderr.starts_with("error") && first.status != 3 => {
                return vec![format!("run -> {first:?}")];
            }
            false => (first.status, first.stdout.clone()),
        };
        let mut runs = vec![
            ("run".to_string(), first),
            ("fmt | run".into(), piped(&answer(&self.folder, &["fmt", &self.file], "").stdout, &self.flags())),
        ];
        runs.extend(
            ["llvm", "cranelift"].into_iter().filter(|&backend| backend == "llvm" || !self.needs_llvm()).flat_map(
                |backend| {
                    ["-O2", "-O0"]
                        .map(|level| ["run", "--native", "--backend", backend, level])
                        .map(|args| (args.join(" "), self.irc(&args)))
                },
            ),
        );
        for mode in [&["-O0"][..], &["--eval", "off"], &["--eval", "proven"], &[], &["-O3"], &["--extract", "worst"]] {
            let optimized = self.irc(&[&["opt", "--verify-each"], mode].concat());
            runs.push((
                format!("opt {} | run", mode.join(" ")),
                if optimized.status == 0 { piped(&optimized.stdout, &[]) } else { optimized },
            ));
        }
        let differs = |run: &Answer| (run.status, &run.stdout) != (status, &stdout) || !run.stderr.contains(&thrown);
        runs.into_iter().filter(|(_, run)| differs(run)).map(|(name, run)| format!("{name} -> {run:?}")).collect()
    }

    /// Whether it links an LLVM library, or runs on another device than the `cpu`.
    fn needs_llvm(&self) -> bool {
        self.flags().iter().any(|flag| ["--link", "nvptx64"].contains(flag))
    }

    fn check(&self, directive: &Directive) -> Check {
        let (words, value): (Vec<&str>, _) =
            (directive.words.iter().map(String::as_str).collect(), directive.value.as_str());
        let said = |answer: &Answer| answer.stderr.replace(&self.file, "").to_lowercase();
        match (directive.kind.as_str(), words.as_slice()) {
            ("flags" | "prints" | "throws" | "exits", []) => {
                ensure(directive.kind == "flags" || self.has_main, "no @main")
            }
            ("stops", []) => {
                let run = self.irc(&["run"]);
                ensure(run.status == 4 && said(&run).contains(&value.to_lowercase()), run)
            }
            ("refused", []) => {
                let check = self.irc(&["check"]);
                let is_clear = value.to_lowercase().split_whitespace().all(|word| said(&check).contains(word));
                ensure(check.status == 1 && is_clear && regex(r":\d+:\d+").is_match(&check.stderr), check)
            }
            ("effects", [side @ .., name]) => self.check_effects(side.first().copied(), name, value),
            ("opt", [flags @ .., name, relation]) if name.starts_with('@') => {
                let module = self.output(&[&["opt"], flags].concat())?;
                let found = regex(&format!(r"(?s)fn {}\(.*?\{{\n(.*?)^\}}", regex::escape(name)))
                    .captures(&module)
                    .ok_or("no such function")?;
                let lines: Vec<_> = found[1].lines().map(str::trim).filter(|line| !line.ends_with(':')).collect();
                compare(&lines.join("\n"), relation, value)
            }
            (command @ ("opt" | "lower"), [flags @ .., relation]) => {
                compare(&self.output(&[&[command], flags].concat())?, relation, value)
            }
            ("stats", []) => self.check_stats(value),
            _ => Err("this directive is malformed".into()),
        }
    }

    fn output(&self, args: &[&str]) -> Result<String, String> {
        let answer = self.irc(args);
        ensure(answer.status == 0, &answer).map(|()| answer.stdout)
    }

    fn check_effects(&self, side: Option<&str>, name: &str, wanted: &str) -> Check {
        let rows: Vec<serde_json::Value> =
            serde_json::from_str(&self.output(&["effects", "--json"])?).map_err(|error| error.to_string())?;
        let rows: Vec<_> = rows
            .iter()
            .filter(|row| row["function"] == name[1..] && side.is_none_or(|side| row["side"] == side))
            .collect();
        let has = |row: &serde_json::Value, effect: &str| {
            row["effects"].as_array().is_some_and(|all| all.contains(&effect.into()))
        };
        let agrees = |row| wanted.split_whitespace().all(|word| has(row, &word[1..]) == word.starts_with('+'));
        ensure(
            !rows.is_empty() && rows.iter().all(|row| agrees(row)),
            rows.iter().map(|row| row["effects"].to_string()).collect::<Vec<_>>(),
        )
    }

    fn check_stats(&self, claim: &str) -> Check {
        let run = answer(&self.folder, &["run", "--stats", "-"], &self.output(&["opt"])?);
        let counts: serde_json::Value =
            serde_json::from_str(run.stderr.lines().last().unwrap_or("")).map_err(|error| error.to_string())?;
        let [key, relation, bound] = claim.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("malformed".into());
        };
        let (count, bound) =
            (counts[key].as_u64().ok_or("no such count")?, bound.parse::<u64>().map_err(|error| error.to_string())?);
        ensure(count == bound || (relation == "<=" && count < bound), count)
    }
}

fn compare(text: &str, relation: &str, wanted: &str) -> Check {
    match relation {
        "is" => ensure(regex(&format!(r"\A{}([if]\d+)?\z", regex::escape(wanted))).is_match(text), text),
        "has" => ensure(regex(wanted).is_match(text), text),
        "lacks" => regex(wanted).find(text).map_or(Ok(()), |found| Err(format!("found {:?}", found.as_str()))),
        _ => Err(format!("there is no relation `{relation}`")),
    }
}
