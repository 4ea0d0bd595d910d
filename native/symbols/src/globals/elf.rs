//! Globals of a cubin, or of a host shared object.

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, Result};

/// Gives `found` as many names as can be read.
pub fn globals(image: &[u8], found: &mut dyn FnMut(&[u8])) {
    let _ = try_globals(image, found);
}

fn try_globals(image: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<()> {
    let header = FileHeader64::<Endianness>::parse(image)?;
    let endian = header.endian()?;
    let is_cubin = header.e_machine(endian) == elf::EM_CUDA;
    let sections = header.sections(endian, image)?;
    let table = if is_cubin { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
    let symbols = sections.symbols(endian, image, table)?;

    for (index, symbol) in symbols.enumerate() {
        // Cubins give variables a type of their own in some versions, so go by the section.
        if symbol.st_size(endian) == 0 || symbol.st_type() == elf::STT_SECTION {
            continue;
        }
        let Some(section) = symbols.symbol_section(endian, symbol, index)? else { continue };
        let section = sections.section(section)?;
        let section_name = sections.section_name(endian, section)?;
        let writable = if is_cubin {
            section_name.starts_with(b".nv.global")
        } else {
            // The loader makes `.data.rel.ro` read-only once it has relocated it.
            symbol.st_type() == elf::STT_OBJECT
                && section.sh_flags(endian).contains(elf::SHF_WRITE)
                && !section_name.starts_with(b".data.rel.ro")
        };
        if writable {
            found(symbols.symbol_name(endian, symbol)?);
        }
    }
    Ok(())
}
