//! A code object's metadata: MessagePack in ELF notes, since version 3 of the format.

use object::Endianness;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use rmpv::ValueRef;
use std::collections::HashMap;

const NOTE_OWNER: &[u8] = b"AMDGPU";
const METADATA_NOTE: u32 = 32;
/// Far above what any runtime accepts, and low enough to allocate for.
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;

/// By kernel name, an offset and a size for each argument that the program passes. Hidden arguments
/// are left out: the runtime fills them in at each launch.
pub type Layouts = HashMap<Vec<u8>, Vec<[u32; 2]>>;

/// Kernels whose metadata cannot be read are left out.
pub fn layouts(code_object: &[u8]) -> Layouts {
    let mut found = Layouts::new();
    // Objects that were linked together each bring a note.
    for mut note in notes(code_object).unwrap_or_default() {
        let Ok(root) = rmpv::decode::read_value_ref(&mut note) else { continue };
        found.extend(list(&root, "amdhsa.kernels").iter().filter_map(kernel));
    }
    found
}

fn notes(file: &[u8]) -> object::Result<Vec<&[u8]>> {
    let header = FileHeader64::<Endianness>::parse(file)?;
    let (endian, mut found) = (header.endian()?, Vec::new());
    for section in header.section_headers(endian, file)? {
        let Some(mut notes) = section.notes(endian, file)? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == NOTE_OWNER && note.n_type(endian).0 == METADATA_NOTE {
                found.push(note.desc());
            }
        }
    }
    Ok(found)
}

fn kernel(kernel: &ValueRef) -> Option<(Vec<u8>, Vec<[u32; 2]>)> {
    let is_hidden =
        |it: &ValueRef| text(it, ".value_kind").is_some_and(|it| it.starts_with(b"hidden_"));
    let place = |argument| {
        let number = |key| field(argument, key)?.as_u64().filter(|it| *it <= MAX_ARGUMENT_BYTES);
        Some([number(".offset")? as u32, number(".size")? as u32])
    };
    let explicit = list(kernel, ".args").iter().filter(|argument| !is_hidden(argument));
    Some((text(kernel, ".name")?.to_vec(), explicit.map(place).collect::<Option<_>>()?))
}

fn field<'a>(map: &'a ValueRef<'a>, key: &str) -> Option<&'a ValueRef<'a>> {
    let ValueRef::Map(pairs) = map else { return None };
    let is_key =
        |it: &ValueRef| matches!(it, ValueRef::String(it) if it.as_bytes() == key.as_bytes());
    pairs.iter().find(|(name, _)| is_key(name)).map(|(_, value)| value)
}

fn text<'a>(map: &'a ValueRef<'a>, key: &str) -> Option<&'a [u8]> {
    if let ValueRef::String(text) = field(map, key)? { Some(text.as_bytes()) } else { None }
}

fn list<'a>(map: &'a ValueRef<'a>, key: &str) -> &'a [ValueRef<'a>] {
    field(map, key).and_then(ValueRef::as_array).map_or(&[], Vec::as_slice)
}
