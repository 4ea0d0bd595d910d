//! The container that holds the same code for several architectures. NVIDIA does not document it.
//!
//! The file's header is the magic, a version (u16), its own size (u16) and the size of the entries
//! (u64). Each entry's header has, at these offsets:
//!
//! | offset | field |
//! | --- | --- |
//! | 0 | kind (u16): 1 for PTX, 2 for a cubin |
//! | 4 | size of this header (u32) |
//! | 8 | size of the payload, padded (u64) |
//! | 16 | size of the payload, if it is compressed (u32) |
//! | 28 | architecture (u32): 90 for sm_90 |
//! | 32 | offset and length of the source file's name (u32, u32) |
//! | 40 | flags (u64) |
//! | 56 | size after decompression (u64) |

use std::borrow::Cow;
use std::collections::HashMap;

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

const PTX: usize = 1;
const CUBIN: usize = 2;
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
const MIN_ENTRY_HEADER: usize = 48;

/// For all entries together.
const MAX_DECOMPRESSED: usize = 1 << 30;

/// For each source file, the code for its newest architecture: a cubin if there is one. An older
/// architecture's is more likely to have been left empty by `#if __CUDA_ARCH__`.
pub fn one_architecture(image: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let mut entries = entries(image).unwrap_or_default();
    let mut best = HashMap::new();
    for entry in &entries {
        let rank = best.entry(entry.source).or_default();
        *rank = entry.rank.max(*rank);
    }
    // Files without names show as several entries of one rank.
    entries.retain(|entry| best[entry.source] == entry.rank);
    let mut budget = MAX_DECOMPRESSED;
    entries.into_iter().filter_map(move |entry| entry.code(&mut budget))
}

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
    source: &'a [u8],
    /// The kind, then the architecture.
    rank: (usize, usize),
}

/// The PTX and cubin entries before any damage.
fn entries(image: &[u8]) -> Option<Vec<Entry<'_>>> {
    let rest = image.get(number(image, 6, 2)?..)?;
    let mut rest = rest.get(..number(image, 8, 8)?).unwrap_or(rest);
    let all = std::iter::from_fn(|| Entry::take(&mut rest));
    Some(all.filter(|entry| matches!(entry.rank.0, PTX | CUBIN)).collect())
}

impl<'a> Entry<'a> {
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let header_size = number(bytes, 4, 4).filter(|&size| size >= MIN_ENTRY_HEADER)?;
        let header = bytes.split_off(..header_size)?;
        let payload = bytes.split_off(..number(header, 8, 8)?)?;
        let (name_at, name_length) = (number(header, 32, 4)?, number(header, 36, 4)?);
        let source = header.get(name_at..name_at + name_length).unwrap_or_default();
        Some(Self {
            header,
            payload,
            source,
            rank: (number(header, 0, 2)?, number(header, 28, 4)?),
        })
    }

    fn code(&self, budget: &mut usize) -> Option<Cow<'a, [u8]>> {
        let flags = number(self.header, 40, 8)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let packed = self.payload.get(..number(self.header, 16, 4)?)?;
        let size = number(self.header, 56, 8)?;
        *budget = budget.checked_sub(size)?;
        let code = if flags & ZSTD != 0 {
            zstd::bulk::decompress(packed, size).ok()
        } else {
            lz4_flex::block::decompress(packed, size).ok()
        };
        code.map(Cow::Owned)
    }
}

/// A little-endian number of `width` bytes.
fn number(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    let field = bytes.get(offset..offset + width)?;
    Some(field.iter().rev().fold(0, |high, &byte| high << 8 | usize::from(byte)))
}
