//! Tells gtrace about the pool's blocks, which no driver call shows, in a `.hrrr` sidecar.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

/// The magic number, version 1 and a reserved field.
const FILE_HEADER: &[u8] = b"HRRR\x01\0\0\0";
const BATCH_TYPE: u16 = 0xfffd;
const BATCH_HEADER_BYTES: u32 = 40;
const RECORD_BYTES: u32 = 32;

/// Declares blocks of device 0, each an address and a size. Does nothing unless being recorded.
pub fn declare_blocks(blocks: &[(u64, u64)]) -> io::Result<()> {
    let Some(output) = std::env::var_os("GTRACE_OUTPUT") else { return Ok(()) };
    let folder = Path::new(&output).join(format!("pid-{}/regions", std::process::id()));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let path = folder.join("demo.hrrr");
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    let header = if file.metadata()?.len() == 0 { FILE_HEADER } else { &[] };
    file.write_all(&[header, &batch(blocks, monotonic_nanoseconds())].concat())
}

fn batch(blocks: &[(u64, u64)], time: i64) -> Vec<u8> {
    let count = blocks.len() as u32;
    let mut bytes = Vec::new();
    bytes.extend(BATCH_TYPE.to_le_bytes());
    bytes.extend([0; 8]); // sequence
    bytes.extend(time.to_le_bytes());
    bytes.extend([0; 8]); // thread
    bytes.extend((BATCH_HEADER_BYTES + count * RECORD_BYTES).to_le_bytes());
    bytes.extend([0; 2]); // reserved
    bytes.extend(count.to_le_bytes());
    bytes.extend([0; 4]); // flags
    for (address, size) in blocks {
        bytes.extend([0; 8]); // add a block on device 0, with no flags or tag
        bytes.extend(address.to_le_bytes());
        bytes.extend(size.to_le_bytes());
        bytes.extend(time.to_le_bytes());
    }
    bytes
}

fn monotonic_nanoseconds() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: writes one timespec through a valid pointer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}
