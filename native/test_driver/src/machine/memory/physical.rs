//! Physical memory: slices of one sparse file, so that any number of them cost one descriptor
//! and each can be mapped twice, or by another process.

use super::pages::anonymous_file;
use crate::machine::config::Config;
use crate::machine::{Error, Result, lock, require};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};

/// Keeps absurd sizes away from the address arithmetic.
pub const MAX_BYTES: u64 = 1 << 42;

pub struct Store {
    pub file: File,
    device_bytes: u64,
    usage: Mutex<Usage>,
}

struct Usage {
    /// Offsets are never reused, which is why fresh pages are zero.
    file_end: u64,
    by_device: Vec<u64>,
}

pub struct Physical {
    store: Arc<Store>,
    pub offset: u64,
    pub bytes: u64,
    /// The device whose capacity this counts against; none for host memory.
    pub device: Option<usize>,
}

impl Store {
    pub fn new(config: &Config) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            file: anonymous_file(c"gtrace-test-memory")?,
            device_bytes: config.device_bytes,
            usage: Mutex::new(Usage { file_end: 0, by_device: vec![0; config.device_count] }),
        }))
    }

    pub fn free_bytes(&self, device: usize) -> u64 {
        self.device_bytes - lock(&self.usage).by_device[device]
    }

    pub fn take(self: &Arc<Self>, bytes: u64, device: Option<usize>) -> Result<Physical> {
        let available = device.map_or(MAX_BYTES, |device| self.free_bytes(device));
        require(bytes <= available, Error::OutOfMemory)?;
        let mut usage = lock(&self.usage);
        let offset = usage.file_end;
        self.file.set_len(offset + bytes).map_err(|_| Error::OutOfMemory)?;
        usage.file_end += bytes;
        if let Some(device) = device {
            usage.by_device[device] += bytes;
        }
        Ok(Physical { store: self.clone(), offset, bytes, device })
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        if let Some(device) = self.device {
            lock(&self.store.usage).by_device[device] -= self.bytes;
        }
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let descriptor = self.store.file.as_raw_fd();
        // SAFETY: only discards this slice of our own file. A failure merely keeps the pages.
        unsafe { libc::fallocate(descriptor, mode, self.offset as _, self.bytes as _) };
    }
}
