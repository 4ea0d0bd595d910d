//! The little of 64-bit little-endian ELF that loading a kernel image needs.

use std::ffi::CStr;

pub const MAGIC: [u8; 4] = *b"\x7fELF";
pub const HEADER_BYTES: usize = 64;

const SECTION_HEADER_BYTES: usize = 64;
const SYMBOL_BYTES: usize = 24;
const SHARED_OBJECT: usize = 3;
const DYNAMIC_SYMBOLS: usize = 11;
const OBJECT_SYMBOL: usize = 1;

pub struct DataSymbol<'a> {
    pub name: &'a CStr,
    pub offset: u64,
    pub bytes: u64,
}

/// A little-endian unsigned field.
pub fn field(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    let field = bytes.get(offset..)?.get(..width)?;
    Some(field.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// The file's length, given its header: linkers put one of the two header tables last.
pub fn length(header: &[u8]) -> Option<usize> {
    let table_end = |start, entry_bytes, count| {
        let bytes = field(header, entry_bytes, 2)? * field(header, count, 2)?;
        field(header, start, 8)?.checked_add(bytes)
    };
    Some(table_end(32, 54, 56)?.max(table_end(40, 58, 60)?))
}

pub fn is_shared_object(file: &[u8]) -> bool {
    field(file, 16, 2) == Some(SHARED_OBJECT)
}

/// The variables that the file defines and exports.
pub fn data_symbols(file: &[u8]) -> Option<Vec<DataSymbol<'_>>> {
    let headers = file.get(field(file, 40, 8)?..)?.chunks_exact(SECTION_HEADER_BYTES);
    let headers: Vec<_> = headers.take(field(file, 60, 2)?).collect();
    let contents = |header| file.get(field(header, 24, 8)?..)?.get(..field(header, 32, 8)?);
    let table = *headers.iter().find(|header| field(header, 4, 4) == Some(DYNAMIC_SYMBOLS))?;
    let names = contents(headers.get(field(table, 40, 4)?)?)?;

    let mut symbols = Vec::new();
    for symbol in contents(table)?.chunks_exact(SYMBOL_BYTES) {
        let is_defined = field(symbol, 6, 2)? != 0;
        if is_defined && field(symbol, 4, 1)? & 0xf == OBJECT_SYMBOL {
            symbols.push(DataSymbol {
                name: CStr::from_bytes_until_nul(names.get(field(symbol, 0, 4)?..)?).ok()?,
                offset: field(symbol, 8, 8)? as u64,
                bytes: field(symbol, 16, 8)? as u64,
            });
        }
    }
    Some(symbols)
}
