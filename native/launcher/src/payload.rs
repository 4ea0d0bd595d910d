//! Reads the files that scripts/executable.ts appends to the launcher.
//!
//! ```text
//! launcher | one zstd frame a file | index | the index's length (u64, little-endian) | MAGIC
//! ```
//!
//! The index is text: the commit, what `--version` prints, then one line a file, with the fields
//! of [`Member`] in order.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

const MAGIC: &[u8; 8] = b"gtrace\0\x01";
const TRAILER_BYTES: u64 = 16;

/// One appended file.
pub struct Member {
    /// What the file is for, such as `deno`, `bundle` or `preload`.
    pub role: String,
    pub file_name: String,
    /// Tells this content from any other, so that builds share the files they have in common.
    pub digest: String,
    pub bytes: u64,
    frame_offset: u64,
    frame_bytes: u64,
}

pub struct Payload {
    executable: File,
    pub commit: String,
    pub version_line: String,
    pub members: Vec<Member>,
}

impl Payload {
    pub fn of_this_executable() -> io::Result<Self> {
        let executable = File::open("/proc/self/exe").map_err(|error| {
            io::Error::other(format!("cannot read itself through /proc/self/exe: {error}"))
        })?;
        let index = read_index(&executable).ok_or_else(|| damage("its index is missing"))?;
        let mut lines = index.lines();
        let commit = lines.next().unwrap_or_default().to_owned();
        let version_line = lines.next().unwrap_or_default().to_owned();
        let members = lines.map(parse_member).collect::<Option<_>>();
        let members = members.ok_or_else(|| damage("its index is malformed"))?;
        Ok(Self { executable, commit, version_line, members })
    }

    /// Decompresses a member. The frame's checksum vouches for the content.
    pub fn unpack(&self, member: &Member, target: &mut File) -> io::Result<()> {
        let mut source = &self.executable;
        source.seek(SeekFrom::Start(member.frame_offset))?;
        let mut decoder = zstd::Decoder::new(source.take(member.frame_bytes))?;
        let mut buffer = vec![0; 1 << 20];
        loop {
            match decoder.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(count) => target.write_all(&buffer[..count])?,
                Err(error) => return Err(damage(format!("{}: {error}", member.file_name))),
            }
        }
    }
}

/// Whether the executable itself is at fault, so that trying another folder is pointless.
pub fn is_damage(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

pub fn damage(detail: impl Display) -> io::Error {
    let message =
        format!("this executable is damaged ({detail}); copy it again, and do not strip it");
    io::Error::new(io::ErrorKind::InvalidData, message)
}

fn read_index(executable: &File) -> Option<String> {
    let trailer_offset = executable.metadata().ok()?.len().checked_sub(TRAILER_BYTES)?;
    let mut trailer = [0; TRAILER_BYTES as usize];
    executable.read_exact_at(&mut trailer, trailer_offset).ok()?;
    let index_bytes = u64::from_le_bytes(trailer.strip_suffix(MAGIC)?.try_into().ok()?);
    let index_offset = trailer_offset.checked_sub(index_bytes)?;
    let mut index = vec![0; usize::try_from(index_bytes).ok()?];
    executable.read_exact_at(&mut index, index_offset).ok()?;
    String::from_utf8(index).ok()
}

fn parse_member(line: &str) -> Option<Member> {
    let mut fields = line.split(' ');
    Some(Member {
        role: fields.next()?.to_owned(),
        file_name: fields.next()?.to_owned(),
        digest: fields.next()?.to_owned(),
        bytes: fields.next()?.parse().ok()?,
        frame_offset: fields.next()?.parse().ok()?,
        frame_bytes: fields.next()?.parse().ok()?,
    })
}
