//! The host twin of `gtrace_jobs`, the kernel with which replay copies, fills, compares and scans.
//!
//! Every address here is a device address from a job. A bad one is a device fault, as on a GPU.

use super::Invocation;
use std::sync::atomic::{AtomicU64, Ordering};

/// The source is not an address: its low byte is repeated.
const REPEATED_SOURCE: u16 = 1;
/// Compare the target with the source instead of writing it.
const COMPARE: u16 = 2;
/// Look for source words that lie in one of the batch's ranges.
const SCAN: u16 = 4;

const CHUNK_BYTES: usize = 4096;

#[repr(C)]
pub struct Batch {
    count: u32,
    /// For each result index, how far the marks reach from the job's start and from its end.
    results: u64,
    ranges: [[u64; 2]; 4],
    jobs: [Job; 96],
}

#[repr(C)]
struct Job {
    source: u64,
    target: u64,
    second_target: u64,
    bytes: u64,
    _first_tile: u32,
    kind: u16,
    result_index: u16,
}

const _: () = assert!(size_of::<Batch>() == 3920 && std::mem::offset_of!(Batch, jobs) == 80);

/// Runs all jobs once, whatever the grid.
pub(super) extern "C" fn run(invocation: &Invocation) {
    // SAFETY: the entry declares one parameter of this size, and any bytes make a batch.
    let batch = unsafe { invocation.arguments.cast::<Batch>().read_unaligned() };
    for job in batch.jobs.iter().take(batch.count as usize) {
        for start in (0..job.bytes).step_by(CHUNK_BYTES) {
            job.run_chunk(&batch, start);
        }
    }
}

impl Job {
    fn run_chunk(&self, batch: &Batch, start: u64) {
        let length = CHUNK_BYTES.min((self.bytes - start) as usize);
        let source = &mut [self.source as u8; CHUNK_BYTES][..length];
        if self.kind & REPEATED_SOURCE == 0 {
            read(self.source.wrapping_add(start), source);
            if self.kind & SCAN != 0 && self.source.is_multiple_of(8) {
                self.scan(batch, start, source);
            }
        }
        if self.target == 0 && self.kind & SCAN != 0 {
            return;
        }
        if self.kind & COMPARE != 0 {
            return self.compare(batch, start, source);
        }
        write(self.target.wrapping_add(start), source);
        if self.second_target != 0 {
            write(self.second_target.wrapping_add(start), source);
        }
    }

    fn scan(&self, batch: &Batch, start: u64, source: &[u8]) {
        for (offset, word) in (start..).step_by(8).zip(source.as_chunks().0) {
            let word = u64::from_le_bytes(*word);
            if batch.ranges.iter().any(|&[low, high]| (low..high).contains(&word)) {
                self.mark(batch, offset, offset + 8);
            }
        }
    }

    fn compare(&self, batch: &Batch, start: u64, source: &[u8]) {
        let target = &mut [0; CHUNK_BYTES][..source.len()];
        read(self.target.wrapping_add(start), target);
        if source == target {
            return;
        }
        let differs = |index: &usize| source[*index] != target[*index];
        let ends = (0..source.len()).find(differs).zip((0..source.len()).rfind(differs));
        if let Some((first, last)) = ends {
            self.mark(batch, start + first as u64, start + last as u64 + 1);
        }
    }

    fn mark(&self, batch: &Batch, start: u64, end: u64) {
        let result = batch.results.wrapping_add(16 * u64::from(self.result_index));
        raise_to(result, end);
        raise_to(result.wrapping_add(8), self.bytes - start);
    }
}

fn read(address: u64, into: &mut [u8]) {
    // SAFETY: see the module's comment; `into` is a local buffer.
    unsafe { std::ptr::copy(address as *const u8, into.as_mut_ptr(), into.len()) };
}

fn write(address: u64, from: &[u8]) {
    // SAFETY: see the module's comment; `from` is a local buffer.
    unsafe { std::ptr::copy(from.as_ptr(), address as *mut u8, from.len()) };
}

fn raise_to(address: u64, value: u64) {
    if !address.is_multiple_of(8) {
        super::launch::fail_alignment();
    }
    // SAFETY: see the module's comment; the alignment was just checked.
    unsafe { AtomicU64::from_ptr(address as _) }.fetch_max(value, Ordering::Relaxed);
}
