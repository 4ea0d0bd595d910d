//! The frameworks' live blocks, which bound what is copied out for a kernel's argument.

use super::sharing;
use crate::call::Call;
use crate::cuda::addresses::Span;
use crate::spin::SpinLock;
use rustc_hash::FxHashMap;

/// Sizes by address. Every program pays for adding and removing, and few ever search.
pub struct Blocks(SpinLock<FxHashMap<u64, u64>>);

impl Default for Blocks {
    fn default() -> Blocks {
        Blocks(SpinLock::new(FxHashMap::default()))
    }
}

pub fn allocate_block(call: Call, start: u64, bytes: u64) {
    call.session.collectives.blocks.0.with(|blocks| _ = blocks.insert(start, bytes));
}

pub fn free_block(call: Call, start: u64) {
    let mut freed = None;
    call.session.collectives.blocks.0.with(|blocks| freed = blocks.remove(&start));
    freed.into_iter().for_each(|bytes| sharing::forget(call, Span { start, bytes }));
}

pub enum Owner {
    Block(Span),
    /// The allocation has blocks, and the address is in none of them.
    Nobody,
    Allocation,
}

pub fn owner_of(call: Call, address: u64, allocation: Span) -> Owner {
    let mut owner = Owner::Allocation;
    call.session.collectives.blocks.0.with(|blocks| {
        if let Some(&bytes) = blocks.get(&address) {
            owner = Owner::Block(Span { start: address, bytes });
            return;
        }
        for block in blocks.iter().map(|(&start, &bytes)| Span { start, bytes }) {
            if block.overlaps(Span { start: address, bytes: 1 }) {
                owner = Owner::Block(block);
                return;
            } else if block.overlaps(allocation) {
                owner = Owner::Nobody;
            }
        }
    });
    owner
}
