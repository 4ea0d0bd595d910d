//! Clang's offload bundles, which hold one code object for each target.
//!
//! A plain bundle is its magic, a u64 count, and for each entry a u64 offset, size and length of id,
//! and the id. A compressed one is `CCOB`, a u16 version and method, sizes, a hash, and a plain
//! bundle compressed.

use std::borrow::Cow;
use std::io::Read;

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ZLIB: usize = 0;
const ZSTD: usize = 1;
/// What follows it in an id is an environment, which is empty, and the target.
const GPU_TRIPLE: &str = "amdgcn-amd-amdhsa-";
const MAX_ENTRIES: usize = 4096;
const MAX_PLAIN_BYTES: usize = 8 << 30;

/// Gives `length` bytes at `offset`, if the image has them.
trait Source<'a>: Fn(usize, usize) -> Option<&'a [u8]> {}
impl<'a, T: Fn(usize, usize) -> Option<&'a [u8]>> Source<'a> for T {}

fn number<'a>(read: &impl Source<'a>, offset: usize, width: usize) -> Option<usize> {
    Some(read(offset, width)?.iter().rev().fold(0, |high, byte| high << 8 | usize::from(*byte)))
}

struct Entry<'a> {
    id: &'a [u8],
    offset: usize,
    bytes: usize,
}

fn entries<'a>(read: &impl Source<'a>) -> Option<Vec<Entry<'a>>> {
    let count = number(read, PLAIN.len(), 8).filter(|count| *count <= MAX_ENTRIES)?;
    let mut at = PLAIN.len() + 8;
    let next = |_| {
        let [offset, bytes, id_bytes] = [0, 8, 16].map(|field| number(read, at + field, 8));
        let id = read(at + 24, id_bytes?)?;
        at += 24 + id.len();
        Some(Entry { id, offset: offset?, bytes: bytes? })
    };
    (0..count).map(next).collect()
}

struct Compression {
    method: usize,
    header_bytes: usize,
    /// With the header. The first version does not say.
    total_bytes: Option<usize>,
    plain_bytes: usize,
}

fn compression<'a>(read: &impl Source<'a>) -> Option<Compression> {
    let (header_bytes, total_bytes, plain_bytes) = match number(read, 4, 2)? {
        1 => (20, None, number(read, 8, 4)?),
        2 => (24, number(read, 8, 4), number(read, 12, 4)?),
        3 => (32, number(read, 8, 8), number(read, 16, 8)?),
        _ => return None,
    };
    Some(Compression { method: number(read, 6, 2)?, header_bytes, total_bytes, plain_bytes })
}

pub fn is_bundle(image: &[u8]) -> bool {
    image.starts_with(PLAIN) || image.starts_with(COMPRESSED)
}

/// None if there is no bundle at `start`, or one that does not give its length.
///
/// # Safety
/// `start` must point to four bytes or more, and to a whole bundle if they begin one.
pub unsafe fn length_of_bundle(start: *const u8) -> Option<usize> {
    // SAFETY: each range is one that the bundle's own header describes.
    let read =
        |offset, length| Some(unsafe { std::slice::from_raw_parts(start.add(offset), length) });
    match read(0, 4)? {
        COMPRESSED => compression(&read)?.total_bytes,
        first if PLAIN.starts_with(first) && read(0, PLAIN.len())? == PLAIN => {
            entries(&read)?.iter().map(|entry| entry.offset.saturating_add(entry.bytes)).max()
        }
        _ => None,
    }
}

/// The code object for a target such as `gfx942:xnack-`, or else for the first GPU target. An image
/// that is no bundle is its own code object. None if the bundle is malformed or has no GPU code.
pub fn code_object<'a>(image: &'a [u8], target: &str) -> Option<Cow<'a, [u8]>> {
    if image.starts_with(COMPRESSED) {
        Some(Cow::Owned(member(&decompress(image)?, target)?.to_vec()))
    } else if image.starts_with(PLAIN) {
        member(image, target).map(Cow::Borrowed)
    } else {
        Some(Cow::Borrowed(image))
    }
}

fn reader<'a>(image: &'a [u8]) -> impl Source<'a> {
    |offset: usize, length: usize| image.get(offset..)?.get(..length)
}

fn decompress(image: &[u8]) -> Option<Vec<u8>> {
    let Compression { method, header_bytes, plain_bytes, .. } = compression(&reader(image))?;
    let body = image.get(header_bytes..).filter(|_| plain_bytes <= MAX_PLAIN_BYTES)?;
    let plain = match method {
        ZLIB => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(body, plain_bytes).ok()?,
        ZSTD => {
            let (mut plain, decoder) = (Vec::new(), ruzstd::decoding::StreamingDecoder::new(body));
            decoder.ok()?.take(plain_bytes as u64).read_to_end(&mut plain).ok()?;
            plain
        }
        _ => return None,
    };
    (plain.len() == plain_bytes && plain.starts_with(PLAIN)).then_some(plain)
}

fn member<'a>(bundle: &'a [u8], target: &str) -> Option<&'a [u8]> {
    let read = reader(bundle);
    let fit = |entry: &Entry| {
        let (_, built_for) = str::from_utf8(entry.id).ok()?.split_once(GPU_TRIPLE)?;
        let mut parts = built_for.rsplit_once("-gfx").map(|(_, rest)| rest)?.split(':');
        let mut wanted = target.trim_start_matches("gfx").split(':');
        let is_same_processor = parts.next() == wanted.next();
        let has_features = parts.all(|feature| wanted.clone().any(|it| it == feature));
        Some((is_same_processor, is_same_processor && has_features))
    };
    // Reversed, since the last of equals wins.
    let candidates = entries(&read)?.into_iter().rev().filter_map(|it| Some((fit(&it)?, it)));
    let (_, best) = candidates.max_by_key(|(fit, _)| *fit)?;
    read(best.offset, best.bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(members: &[(&str, &[u8])]) -> Vec<u8> {
        let mut offset = 32 + members.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
        let mut image = [PLAIN, &members.len().to_le_bytes()].concat();
        for (id, code) in members {
            image.extend([offset, code.len(), id.len()].into_iter().flat_map(usize::to_le_bytes));
            image.extend(id.bytes());
            offset += code.len();
        }
        image.extend(members.iter().flat_map(|(_, code)| *code));
        image
    }

    fn sample() -> Vec<u8> {
        bundle(&[
            ("host-x86_64-unknown-linux--", b""),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a", b"first"),
            ("hipv4-amdgcn-amd-amdhsa--gfx942:xnack+", b"on"),
            ("hip-amdgcn-amd-amdhsa-unknown-gfx942:xnack-", b"off"),
        ])
    }

    fn compressed(version: u8, plain: &[u8]) -> Vec<u8> {
        let body = miniz_oxide::deflate::compress_to_vec_zlib(plain, 6);
        let width = if version == 3 { 8 } else { 4 };
        let sizes = [16 + 2 * width + body.len(), plain.len()];
        let sizes = sizes[usize::from(version == 1)..].iter();
        let sizes: Vec<u8> = sizes.flat_map(|size| size.to_le_bytes()[..width].to_vec()).collect();
        [COMPRESSED, &[version, 0, 0, 0], &sizes, &[0; 8], &body].concat()
    }

    #[test]
    fn the_target_chooses_the_member() {
        let image = sample();
        let chosen = |target| code_object(&image, target).unwrap().into_owned();
        assert_eq!(chosen("gfx942:sramecc+:xnack-"), b"off");
        assert_eq!(chosen("gfx942:sramecc+:xnack+"), b"on");
        assert_eq!(chosen("gfx942"), b"on");
        assert_eq!(chosen("gfx1100"), b"first");
        assert_eq!(chosen(""), b"first");
    }

    #[test]
    fn every_version_of_compression_opens() {
        for version in 1..=3 {
            let image = compressed(version, &sample());
            assert_eq!(code_object(&image, "gfx90a").unwrap().as_ref(), b"first");
            let length = unsafe { length_of_bundle(image.as_ptr()) };
            assert_eq!(length, (version > 1).then_some(image.len()));
        }
        assert_eq!(unsafe { length_of_bundle(sample().as_ptr()) }, Some(sample().len()));
    }

    #[test]
    fn a_bundle_that_is_cut_off_has_no_code() {
        for image in [sample(), compressed(2, &sample())] {
            for length in PLAIN.len()..image.len() {
                assert_eq!(code_object(&image[..length], "gfx942:xnack-"), None, "{length}");
            }
        }
    }
}
