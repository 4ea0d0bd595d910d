//! Address space: reserving it, and putting pages into it.

use crate::machine::handles::random;
use crate::machine::{Error, Result, require};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub const PAGE_BYTES: u64 = 2 << 20;
pub const RESERVATION_ALIGNMENT: u64 = 32 << 20;

/// Neither Linux nor V8 places anything here unasked, so a replay finds the recorded addresses
/// free and the space around a reservation stays unmapped.
const QUIET_START: u64 = 0x6600_0000_0000;
const QUIET_BYTES: u64 = 8 << 40;
const PLACEMENT_ATTEMPTS: usize = 16;

const PLACEHOLDER: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    ReadWrite,
}

impl Access {
    fn protection(self) -> i32 {
        match self {
            Self::None => libc::PROT_NONE,
            Self::Read => libc::PROT_READ,
            Self::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        }
    }
}

/// An owned range of addresses. Touching it faults, except where pages are mapped.
pub struct Reservation {
    pub start: u64,
    pub bytes: u64,
}

impl Reservation {
    pub fn at(start: u64, bytes: u64) -> Option<Self> {
        // SAFETY: without MAP_FIXED the address is a hint, and nothing existing is replaced.
        let placed =
            unsafe { libc::mmap(start as _, bytes as _, libc::PROT_NONE, PLACEHOLDER, -1, 0) };
        let reservation =
            (placed != libc::MAP_FAILED).then(|| Self { start: placed as u64, bytes });
        reservation.filter(|reservation| reservation.start == start)
    }

    /// Addresses differ from run to run, so a replay never gets the recorded ones by luck.
    pub fn anywhere(bytes: u64, alignment: u64) -> Result<Self> {
        static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(random()));
        require(bytes <= QUIET_BYTES && alignment <= QUIET_BYTES, Error::OutOfMemory)?;
        let alignment = alignment.max(RESERVATION_ALIGNMENT);
        for _ in 0..PLACEMENT_ATTEMPTS {
            let offset = NEXT.fetch_add(bytes + 2 * alignment, Ordering::Relaxed) % QUIET_BYTES;
            match Self::at((QUIET_START + offset).next_multiple_of(alignment), bytes) {
                Some(reservation) => return Ok(reservation),
                None => NEXT.store(random(), Ordering::Relaxed),
            }
        }
        Err(Error::OutOfMemory)
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes
    }

    pub fn holds(&self, start: u64, bytes: u64) -> bool {
        start >= self.start && start.saturating_add(bytes) <= self.end()
    }

    pub fn map(&self, start: u64, bytes: u64, file: &File, offset: u64, access: Access) -> Result {
        self.replace(start, bytes, access, libc::MAP_SHARED, file.as_raw_fd(), offset)
    }

    pub fn unmap(&self, start: u64, bytes: u64) -> Result {
        self.replace(start, bytes, Access::None, PLACEHOLDER, -1, 0)
    }

    pub fn protect(&self, start: u64, bytes: u64, access: Access) -> Result {
        require(self.holds(start, bytes), Error::InvalidValue)?;
        // SAFETY: the range is ours, and no Rust reference points into it.
        let status = unsafe { libc::mprotect(start as _, bytes as _, access.protection()) };
        require(status == 0, Error::OutOfMemory)
    }

    fn replace(
        &self,
        start: u64,
        bytes: u64,
        access: Access,
        flags: i32,
        descriptor: i32,
        offset: u64,
    ) -> Result {
        require(self.holds(start, bytes), Error::InvalidValue)?;
        let (protection, flags) = (access.protection(), flags | libc::MAP_FIXED);
        // SAFETY: the range is ours, and no Rust reference points into it.
        let placed = unsafe {
            libc::mmap(start as _, bytes as _, protection, flags, descriptor, offset as _)
        };
        require(placed != libc::MAP_FAILED, Error::OutOfMemory)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no Rust reference points into it.
        unsafe { libc::munmap(self.start as _, self.bytes as _) };
    }
}

pub fn anonymous_file(name: &std::ffi::CStr) -> Result<File> {
    // SAFETY: the name is terminated.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    require(descriptor >= 0, Error::OperatingSystem)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}
