mod harness;

use std::fs;
use std::path::Path;

use gtrace_symbols::{Location, Symbolizer};
use object::{Endianness, Object, ObjectSymbol, read::elf::ElfFile64};

const SOURCE: &str = "\
void launch();
__attribute__((always_inline)) inline void inner() { launch(); }
namespace app { void outer(int) {
  inner();
  launch();
} }
__attribute__((used)) static void unexported(float) { launch(); }
";

/// The addresses of a function's bytes.
fn addresses(library: &Path, name: &str) -> std::ops::Range<u64> {
    let bytes = fs::read(library).unwrap();
    let elf = ElfFile64::<Endianness>::parse(bytes.as_slice()).unwrap();
    let symbol = elf.symbol_by_name(name).unwrap();
    symbol.address()..symbol.address() + symbol.size()
}

fn without_lines(function: &str) -> [Location; 1] {
    [Location { function: function.to_owned(), file: None, line: 0 }]
}

#[test]
fn dwarf_gives_lines_and_inlined_frames() {
    for (name, flags) in [("dwarf", ["-g", "-gz=none"]), ("compressed", ["-g", "-gz=zlib"])] {
        let library = harness::shared_library(name, SOURCE, &flags);
        let file = Some(library.with_extension("cpp").to_str().unwrap().to_owned());
        let at =
            |function: &str, line| Location { function: function.into(), file: file.clone(), line };
        let mut symbolizer = Symbolizer::new();
        let found: Vec<_> = addresses(&library, "_ZN3app5outerEi")
            .map(|offset| symbolizer.locate(&library, offset))
            .collect();
        assert!(found.contains(&vec![at("inner()", 2), at("app::outer(int)", 4)]), "{found:?}");
        assert!(found.contains(&vec![at("app::outer(int)", 5)]), "{found:?}");

        let unexported = addresses(&library, "_ZL10unexportedf").start;
        assert_eq!(symbolizer.locate(&library, unexported), [at("unexported(float)", 7)]);
        assert_eq!(symbolizer.locate(&library, u64::MAX), []);
    }
}

#[test]
fn symbols_name_only_the_functions_that_they_cover() {
    let library = harness::shared_library("symbols", SOURCE, &["-fno-toplevel-reorder"]);
    let stripped = harness::shared_library("stripped", SOURCE, &["-fno-toplevel-reorder", "-s"]);
    let outer = addresses(&library, "_ZN3app5outerEi").end - 1;
    let unexported = addresses(&library, "_ZL10unexportedf").start;
    assert!(unexported > outer);

    let mut symbolizer = Symbolizer::new();
    assert_eq!(symbolizer.locate(&library, unexported), without_lines("unexported(float)"));
    assert_eq!(symbolizer.locate(&stripped, outer), without_lines("app::outer(int)"));
    assert_eq!(symbolizer.locate(&stripped, unexported), []);
}

#[test]
fn what_is_no_module_gives_nothing() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    for path in [folder, &folder.join("Cargo.toml"), &folder.join("missing.so")] {
        assert_eq!(Symbolizer::new().locate(path, 0x1000), []);
    }
}

#[test]
fn damaged_modules_cause_no_panic() {
    let library = harness::shared_library("damaged", SOURCE, &["-g"]);
    let offset = addresses(&library, "_ZN3app5outerEi").start + 5;
    for copy in harness::damaged(&fs::read(&library).unwrap(), 500) {
        fs::write(&library, copy).unwrap();
        Symbolizer::new().locate(&library, offset);
    }
}
