//! Sharing an allocation with another process, which maps the exporter's store through `/proc`.

use super::pages::{Access, PAGE_BYTES, Reservation};
use super::{Allocation, Kind};
use crate::machine::{Error, Machine, Result, require};
use std::fs::File;
use std::os::fd::AsRawFd;

const MAGIC: u64 = u64::from_le_bytes(*b"gtrc-ipc");

/// The 64 opaque bytes that travel between the processes.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SharedAllocation {
    magic: u64,
    pid: u32,
    descriptor: i32,
    file_offset: u64,
    bytes: u64,
    unused: [u64; 4],
}

pub struct Import {
    _pages: Reservation,
    source: SharedAllocation,
    opened: u32,
}

impl Machine {
    pub fn export_allocation(&self, address: u64) -> Result<SharedAllocation> {
        let allocation = self.memory.find(address).filter(|found| found.kind == Kind::Device);
        let Allocation { start, bytes, kind, device, .. } =
            allocation.ok_or(Error::InvalidValue)?;
        let offset =
            self.memory.heaps.get(&(kind, device)).and_then(|heap| heap.file_offset(start));
        Ok(SharedAllocation {
            magic: MAGIC,
            pid: std::process::id(),
            descriptor: self.memory.store.file.as_raw_fd(),
            file_offset: offset.ok_or(Error::InvalidValue)?,
            bytes,
            unused: [0; 4],
        })
    }

    pub fn import_allocation(&mut self, source: SharedAllocation) -> Result<u64> {
        let (context, device) = (self.current_context()?, self.current()?.device);
        require(source.magic == MAGIC, Error::InvalidValue)?;
        require(source.pid != std::process::id(), Error::InvalidContext)?;
        let mut imports = self.memory.imports.iter_mut();
        if let Some((&start, import)) = imports.find(|(_, import)| import.source == source) {
            import.opened += 1;
            return Ok(start);
        }

        let path = format!("/proc/{}/fd/{}", source.pid, source.descriptor);
        let file = File::options().read(true).write(true).open(path);
        let file = file.map_err(|_| Error::InvalidHandle)?;
        let lead = source.file_offset % PAGE_BYTES;
        let pages = Reservation::anywhere((lead + source.bytes).next_multiple_of(PAGE_BYTES), 0)?;
        pages.map(pages.start, pages.bytes, &file, source.file_offset - lead, Access::ReadWrite)?;

        let start = pages.start + lead;
        self.memory.remember(Allocation::new(start, source.bytes, Kind::Imported, device, context));
        self.memory.imports.insert(start, Import { _pages: pages, source, opened: 1 });
        Ok(start)
    }

    /// No queued work may still use the memory.
    pub fn close_import(&mut self, start: u64) -> Result {
        let import = self.memory.imports.get_mut(&start).ok_or(Error::InvalidValue)?;
        import.opened -= 1;
        if import.opened == 0 {
            self.memory.imports.remove(&start);
            self.memory.forget(start);
        }
        Ok(())
    }
}
