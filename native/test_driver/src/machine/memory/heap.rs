//! Places allocations as a real driver does: small ones side by side in a 2 MiB page, and pages
//! side by side in 32 MiB-aligned reservations. So a small overrun hits a neighbour, not a fault.

use super::pages::{Access, PAGE_BYTES, RESERVATION_ALIGNMENT, Reservation};
use super::physical::{MAX_BYTES, Physical, Store};
use crate::machine::{Error, Result, require};
use std::collections::BTreeMap;
use std::sync::Arc;

pub const BLOCK_ALIGNMENT: u64 = 512;
const LARGEST_PACKED: u64 = PAGE_BYTES / 2;

pub struct Heap {
    device: Option<usize>,
    arenas: Vec<Arena>,
}

/// A reservation is kept when it empties, so that its addresses come back.
struct Arena {
    reservation: Reservation,
    runs: BTreeMap<u64, Run>,
}

/// Mapped pages: one that small blocks share, or all those of one large block.
struct Run {
    physical: Physical,
    blocks: BTreeMap<u64, u64>,
    spare_bytes: u64,
}

impl Heap {
    pub fn new(device: Option<usize>) -> Self {
        Self { device, arenas: Vec::new() }
    }

    pub fn allocate(&mut self, store: &Arc<Store>, bytes: u64) -> Result<u64> {
        require(bytes <= MAX_BYTES, Error::OutOfMemory)?;
        if bytes > LARGEST_PACKED {
            return self.start_run(store, bytes.next_multiple_of(PAGE_BYTES));
        }
        let bytes = bytes.next_multiple_of(BLOCK_ALIGNMENT);
        self.pack(bytes).map_or_else(|| self.start_run(store, bytes), Ok)
    }

    pub fn free(&mut self, address: u64) -> Result {
        let arena = self.arenas.iter_mut().find(|arena| arena.reservation.holds(address, 1));
        let arena = arena.ok_or(Error::InvalidValue)?;
        let (&start, run) =
            arena.runs.range_mut(..=address).next_back().ok_or(Error::InvalidValue)?;
        run.spare_bytes += run.blocks.remove(&address).ok_or(Error::InvalidValue)?;
        if run.blocks.is_empty() {
            arena.reservation.unmap(start, run.physical.bytes)?;
            arena.runs.remove(&start);
        }
        Ok(())
    }

    pub fn reserves(&self, address: u64) -> bool {
        self.arenas.iter().any(|arena| arena.reservation.holds(address, 1))
    }

    /// Where in the store's file a live address is kept.
    pub fn file_offset(&self, address: u64) -> Option<u64> {
        let arena = self.arenas.iter().find(|arena| arena.reservation.holds(address, 1))?;
        let (start, run) = arena.runs.range(..=address).next_back()?;
        Some(run.physical.offset + (address - start))
    }

    fn pack(&mut self, bytes: u64) -> Option<u64> {
        let runs = self.arenas.iter_mut().flat_map(|arena| &mut arena.runs);
        runs.filter(|(_, run)| run.spare_bytes >= bytes).find_map(|(&start, run)| {
            let taken = run.blocks.iter().map(|(&address, &bytes)| (address, bytes));
            let address = first_gap(start, start + PAGE_BYTES, taken, bytes)?;
            run.blocks.insert(address, bytes);
            run.spare_bytes -= bytes;
            Some(address)
        })
    }

    fn start_run(&mut self, store: &Arc<Store>, block_bytes: u64) -> Result<u64> {
        let bytes = block_bytes.next_multiple_of(PAGE_BYTES);
        let physical = store.take(bytes, self.device)?;
        let (index, start) = self.find_room(bytes)?;
        let arena = &mut self.arenas[index];
        arena.reservation.map(start, bytes, &store.file, physical.offset, Access::ReadWrite)?;
        let blocks = BTreeMap::from([(start, block_bytes)]);
        arena.runs.insert(start, Run { physical, blocks, spare_bytes: bytes - block_bytes });
        Ok(start)
    }

    fn find_room(&mut self, bytes: u64) -> Result<(usize, u64)> {
        for (index, Arena { reservation, runs }) in self.arenas.iter().enumerate() {
            let taken = runs.iter().map(|(&start, run)| (start, run.physical.bytes));
            if let Some(start) = first_gap(reservation.start, reservation.end(), taken, bytes) {
                return Ok((index, start));
            }
        }
        let reservation = Reservation::anywhere(bytes.next_multiple_of(RESERVATION_ALIGNMENT), 0)?;
        let start = reservation.start;
        self.arenas.push(Arena { reservation, runs: BTreeMap::new() });
        Ok((self.arenas.len() - 1, start))
    }
}

/// The lowest address in `start..end` with `bytes` free, given the taken ranges in order.
fn first_gap(
    mut start: u64,
    end: u64,
    taken: impl Iterator<Item = (u64, u64)>,
    bytes: u64,
) -> Option<u64> {
    for (taken_start, taken_bytes) in taken {
        if taken_start - start >= bytes {
            break;
        }
        start = taken_start + taken_bytes;
    }
    (end - start >= bytes).then_some(start)
}
