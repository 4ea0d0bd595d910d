//! The functions in an ELF file's symbol tables, by address.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

pub struct SymbolTable {
    file: Mmap,
    /// Sorted by address.
    functions: Vec<Function>,
    pub has_dwarf: bool,
}

struct Function {
    addresses: Range<u64>,
    /// In the file.
    name: Range<usize>,
}

impl SymbolTable {
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: the mapping is only read. As for the loader, the file must not shrink meanwhile.
        let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let elf = ElfFile64::<Endianness>::parse(&*file).ok()?;
        let mut functions: Vec<_> = elf
            .symbols()
            .chain(elf.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
            .filter(|symbol| symbol.size() > 0)
            .filter_map(|symbol| {
                let name = symbol.name_bytes().ok()?;
                let start = name.as_ptr().addr().checked_sub(file.as_ptr().addr())?;
                let addresses = symbol.address()..symbol.address().checked_add(symbol.size())?;
                Some(Function { addresses, name: start..start + name.len() })
            })
            .collect();
        functions.sort_by_key(|function| function.addresses.start);
        let has_dwarf = elf.has_debug_symbols();
        Some(Self { file, functions, has_dwarf })
    }

    /// Goes by sizes too: in a stripped library, the nearest exported name is mostly a wrong one.
    pub fn function_at(&self, address: u64) -> Option<&str> {
        let after = self.functions.partition_point(|function| function.addresses.start <= address);
        let function = self.functions[..after].last().filter(|f| f.addresses.contains(&address))?;
        str::from_utf8(self.file.get(function.name.clone())?).ok()
    }
}
