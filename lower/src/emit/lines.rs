//! Line tables: the metadata from which LLVM writes the source's file, line and column for each instruction.

use crate::Target;
use crate::syntax::{escaped, put};
use irc_ir::{Body, FuncId, Loc, Module, Name, Place};
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

/// The metadata number of the compile unit. All debug metadata is numbered from here, above any other metadata.
const UNIT: usize = 1 << 26;
const NO_TYPES: usize = UNIT + 1;

/// A function, or an inlined copy of one. It displays as the `!dbg` attachment of a definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    node: usize,
    file: usize,
}

impl Display for Scope {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, " !dbg !{}", self.node)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Location(usize);

impl Location {
    /// Attaches this location to each instruction in `text` from `start` on.
    pub fn attach(self, mut text: &mut String, start: usize) {
        for line in text.split_off(start).lines() {
            // A `switch` takes a line for each case, and its attachments follow the last.
            let ends_instruction = line.starts_with("  ") && !line.starts_with("    ") && !line.ends_with('[');
            if ends_instruction { put!(text, "{line}, !dbg !{}\n", self.0) } else { put!(text, "{line}\n") }
        }
    }
}

#[derive(Default)]
pub(crate) struct LineTables {
    nodes: String,
    count: usize,
    /// The file of the first function, which stands for the module.
    first_file: Option<usize>,
    files: FxHashMap<Arc<str>, usize>,
    inlined: FxHashMap<(Name, usize), Scope>,
    /// The lexical scopes of code that lies in another file than its function.
    elsewhere: FxHashMap<(Scope, usize), usize>,
    locations: FxHashMap<(usize, u32, u32, Option<Location>), Location>,
}

impl LineTables {
    fn node(&mut self, text: fmt::Arguments) -> usize {
        self.count += 1;
        put!(self.nodes, "!{} = {text}\n", NO_TYPES + self.count);
        NO_TYPES + self.count
    }

    fn file(&mut self, place: Option<&Place>) -> usize {
        let name = place.map(|place| place.file.clone()).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| "<unknown>".into());
        self.files.get(&name).copied().unwrap_or_else(|| {
            let node = self.node(format_args!("!DIFile(filename: \"{}\", directory: \"\")", plain(&name)));
            self.first_file.get_or_insert(node);
            *self.files.entry(name).or_insert(node)
        })
    }

    fn subprogram(&mut self, name: &str, file: usize, line: u32) -> Scope {
        let node = self.node(format_args!(
            "distinct !DISubprogram(name: \"{}\", scope: !{file}, file: !{file}, line: {line}, scopeLine: {line}, \
             type: !{NO_TYPES}, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !{UNIT})",
            plain(name)
        ));
        Scope { node, file }
    }

    /// Adds a function to the line tables, under its name in the source.
    pub fn function(&mut self, module: &Module, id: FuncId) -> Scope {
        let function = &module.functions[id];
        let place = module.sources.place(function.loc);
        let (name, file) = (&module.names[function.instance.method], self.file(place.as_ref()));
        self.subprogram(name, file, place.map_or(0, |place| place.line))
    }

    /// The debug location of a place in a function's body, with the calls that it was inlined through.
    pub fn location(&mut self, module: &Module, body: &Body, function: Scope, loc: Loc) -> Location {
        let chain: Vec<_> = body.inline_chain(loc).collect();
        let outermost = self.place(function, module.sources.place(chain.last().map_or(loc, |site| site.call)), None);
        chain.iter().rfold(outermost, |call, site| {
            let place = module.sources.place(site.origin);
            let key = (site.callee, self.file(place.as_ref()));
            let known = self.inlined.get(&key).copied();
            let scope = known.unwrap_or_else(|| self.subprogram(&module.names[site.callee], key.1, 0));
            self.inlined.insert(key, scope);
            self.place(scope, place, Some(call))
        })
    }

    /// Line 0 says that the code belongs to no line.
    fn place(&mut self, scope: Scope, place: Option<Place>, call: Option<Location>) -> Location {
        let file = place.as_ref().map_or(scope.file, |place| self.file(Some(place)));
        let node = if file == scope.file { scope.node } else { self.in_file(scope, file) };
        let (line, column) = place.map_or((0, 0), |place| (place.line, place.column));
        let column = if column > u16::MAX.into() || line == 0 { 0 } else { column };
        self.locations.get(&(node, line, column, call)).copied().unwrap_or_else(|| {
            let inlined = fmt::from_fn(|f| call.map_or(Ok(()), |call| write!(f, ", inlinedAt: !{}", call.0)));
            let made = self.node(format_args!("!DILocation(line: {line}, column: {column}, scope: !{node}{inlined})"));
            *self.locations.entry((node, line, column, call)).or_insert(Location(made))
        })
    }

    fn in_file(&mut self, scope: Scope, file: usize) -> usize {
        self.elsewhere.get(&(scope, file)).copied().unwrap_or_else(|| {
            let outer = scope.node;
            let node = self.node(format_args!("!DILexicalBlockFile(scope: !{outer}, file: !{file}, discriminator: 0)"));
            *self.elsewhere.entry((scope, file)).or_insert(node)
        })
    }

    pub fn write(mut self, mut out: &mut String, target: Target) {
        let Some(file) = self.first_file else { return };
        // DWARF sections would make `ptxas` take the module for a debug build. It makes the tables from directives.
        let kind = if matches!(target, Target::Nvptx64(_)) { "DebugDirectivesOnly" } else { "LineTablesOnly" };
        let version = self.node(format_args!("!{{i32 2, !\"Debug Info Version\", i32 3}}"));
        put!(out, "\n!llvm.dbg.cu = !{{!{UNIT}}}\n!llvm.module.flags = !{{!{version}}}\n");
        put!(out, "!{UNIT} = distinct !DICompileUnit(language: DW_LANG_C, file: !{file}, producer: \"irc\", ");
        put!(out, "isOptimized: true, emissionKind: {kind}, nameTableKind: None)\n");
        put!(out, "!{NO_TYPES} = !DISubroutineType(types: !{{}})\n{}", self.nodes);
    }
}

/// Makes a name safe for debug metadata: DWARF ends a string at a zero byte, and `ptxas` cannot read an escaped quote.
fn plain(name: &str) -> String {
    escaped(name.replace(|letter: char| letter.is_control() || letter == '"', "_").as_bytes()).to_string()
}
