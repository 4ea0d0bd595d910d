//! From an offset in a module to functions, files and lines.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use addr2line::Loader;

use crate::demangle;
use crate::symbol_table::SymbolTable;

const MAX_INLINED: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Demangled. Empty if only the line is known.
    pub function: String,
    pub file: Option<String>,
    /// 0 if unknown.
    pub line: u32,
}

/// Keeps the modules that it has opened, and its answers.
#[derive(Default)]
pub struct Symbolizer {
    modules: HashMap<PathBuf, Option<Module>>,
}

impl Symbolizer {
    pub fn new() -> Self {
        Self::default()
    }

    /// What is at `offset` from the module's load bias: inlined functions innermost first, then the
    /// one that holds them. From DWARF if the module has it, or else from its symbol tables. Empty
    /// if neither knows, or if the module cannot be read.
    pub fn locate(&mut self, module: &Path, offset: u64) -> Vec<Location> {
        let entry = self.modules.entry(module.to_owned());
        // The DWARF readers are not proof against every malformed file.
        let locate = || Some(entry.or_insert_with(|| Module::open(module)).as_mut()?.at(offset));
        panic::catch_unwind(AssertUnwindSafe(locate)).ok().flatten().unwrap_or_default()
    }
}

struct Module {
    symbols: SymbolTable,
    dwarf: Option<Loader>,
    answers: HashMap<u64, Vec<Location>>,
}

impl Module {
    fn open(path: &Path) -> Option<Self> {
        // A trace may name any path, and opening a pipe would wait for ever.
        if !path.is_file() {
            return None;
        }
        let symbols = SymbolTable::open(path)?;
        let dwarf = symbols.has_dwarf.then(|| Loader::new(path).ok()).flatten();
        Some(Self { symbols, dwarf, answers: HashMap::new() })
    }

    fn at(&mut self, offset: u64) -> Vec<Location> {
        if let Some(known) = self.answers.get(&offset) {
            return known.clone();
        }
        let mut locations = self.by_dwarf(offset).unwrap_or_default();
        // DWARF has only the bare name of a function with internal linkage; its symbol has it all.
        if let Some(function) = self.symbols.function_at(offset).map(function_name) {
            match locations.last_mut() {
                Some(outermost) if outermost.function.contains('(') => {}
                Some(outermost) => outermost.function = function,
                None => locations.push(Location { function, file: None, line: 0 }),
            }
        }
        self.answers.insert(offset, locations.clone());
        locations
    }

    fn by_dwarf(&self, offset: u64) -> Option<Vec<Location>> {
        // The reader looks at the range from the offset to the next.
        offset.checked_add(1)?;
        let mut frames = self.dwarf.as_ref()?.find_frames(offset).ok()?;
        let mut locations = Vec::new();
        while locations.len() < MAX_INLINED
            && let Some(frame) = frames.next().ok()?
        {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let source = frame.location.as_ref();
            locations.push(Location {
                function: name.map_or_else(String::new, |name| function_name(&name)),
                file: source.and_then(|source| source.file).map(str::to_owned),
                line: source.and_then(|source| source.line).unwrap_or(0),
            });
        }
        Some(locations)
    }
}

/// Rust's names read as C++, and end in a hash that tells a person nothing.
fn function_name(symbol: &str) -> String {
    let name = demangle(symbol);
    let is_hash = |hash: &str| hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit());
    match name.rsplit_once("::h") {
        Some((path, hash)) if is_hash(hash) => path.to_owned(),
        _ => name,
    }
}
