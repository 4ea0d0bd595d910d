//! Recognising a code image, and taking a copy of it: the program may free its own.

use super::{Code, builtin, elf, shared_object};
use crate::machine::{Error, Result, require};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const FAT_BINARY_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const FAT_BINARY_HEADER_BYTES: usize = 16;
const MAX_IMAGE_BYTES: usize = 1 << 30;

pub enum Image {
    SharedObject(Vec<u8>),
    Ptx(String),
}

impl Image {
    pub fn from_file(path: &CStr) -> Result<Self> {
        let bytes = std::fs::read(OsStr::from_bytes(path.to_bytes()));
        Self::from_bytes(&bytes.map_err(|_| Error::FileNotFound)?)
    }

    /// # Safety
    /// `start` points to a whole image or wrapper, or to terminated text.
    pub unsafe fn from_memory(start: *const u8) -> Result<Self> {
        require(!start.is_null(), Error::InvalidValue)?;
        // SAFETY: each length comes from the image's own header. No magic holds a zero byte, so
        // reading up to the first one is safe whatever the image is.
        unsafe {
            let prefix = |length| std::slice::from_raw_parts(start, length);
            let text = CStr::from_ptr(start.cast()).to_bytes();
            let length = match text.first_chunk() {
                Some(&WRAPPER_MAGIC) => {
                    return Self::from_memory(start.add(8).cast::<*const u8>().read_unaligned());
                }
                Some(&elf::MAGIC) => elf::length(prefix(elf::HEADER_BYTES)),
                Some(&FAT_BINARY_MAGIC) => fat_binary_length(prefix(FAT_BINARY_HEADER_BYTES)),
                _ => Some(text.len()),
            };
            let length = length.filter(|&length| length <= MAX_IMAGE_BYTES);
            Self::from_bytes(prefix(length.ok_or(Error::InvalidImage)?))
        }
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match bytes.first_chunk() {
            Some(&elf::MAGIC) => {
                let file = elf::length(bytes).and_then(|length| bytes.get(..length));
                let file = file.ok_or(Error::InvalidImage)?;
                require(elf::is_shared_object(file), Error::NoBinaryForDevice)?;
                Ok(Self::SharedObject(file.to_vec()))
            }
            Some(&FAT_BINARY_MAGIC) => {
                let member = bytes.windows(4).position(|window| window == elf::MAGIC);
                Self::from_bytes(&bytes[member.ok_or(Error::NoBinaryForDevice)?..])
            }
            _ => {
                let text = str::from_utf8(bytes).ok().filter(|text| text.contains(".version"));
                Ok(Self::Ptx(text.ok_or(Error::InvalidImage)?.to_owned()))
            }
        }
    }

    /// Each load has globals of its own.
    pub fn load(&self) -> Result<Code> {
        match self {
            Self::SharedObject(file) => shared_object::load(file),
            Self::Ptx(text) => Ok(builtin::load(text)),
        }
    }
}

fn fat_binary_length(header: &[u8]) -> Option<usize> {
    elf::field(header, 6, 2)?.checked_add(elf::field(header, 8, 8)?)
}
