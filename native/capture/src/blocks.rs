//! The frameworks' live blocks. Outside a window most of them come and go unseen by anything, so
//! there they are written only when something depends on them.

use crate::call::Call;
use crate::collectives;
use crate::cuda::addresses::Span;
use crate::cuda::capturing;
use crate::generated::operations::{AllocateBlock, FreeBlock};
use crate::spin::SpinLock;
use crate::window;
use rustc_hash::FxHashMap;

/// A pool that grows is making blocks that will last, such as weights. This many reports after each
/// growth are written at once, and so have their stacks.
const PROMPT_REPORTS: u32 = 256;

#[derive(Default)]
pub struct Blocks(SpinLock<Table>);

#[derive(Default)]
struct Table {
    /// By address.
    live: FxHashMap<u64, Block>,
    /// Blocks that the recorder takes to be live, and that are not.
    unwritten_frees: Vec<u64>,
    has_deferred: bool,
    prompt: u32,
}

struct Block {
    bytes: u64,
    exact: u8,
    is_written: bool,
}

#[inline]
pub fn allocated(call: Call, block: AllocateBlock) {
    let AllocateBlock { address, bytes, exact } = block;
    let is_written = call.session.blocks.0.with(|table| {
        let is_written = table.is_prompt(call);
        table.live.insert(address, Block { bytes, exact, is_written });
        is_written
    });
    if is_written {
        call.located().emit_without_context(&block);
    }
}

#[inline]
pub fn freed(call: Call, address: u64) {
    let (is_prompt, block) = call.session.blocks.0.with(|table| {
        let (is_prompt, block) = (table.is_prompt(call), table.live.remove(&address));
        if !is_prompt && block.as_ref().is_some_and(|block| block.is_written) {
            table.unwritten_frees.push(address);
        }
        (is_prompt, block)
    });
    if is_prompt {
        call.located().emit_without_context(&FreeBlock { address });
    }
    if let Some(Block { bytes, .. }) = block {
        collectives::forget(call, Span { start: address, bytes });
    }
}

/// Writes what has been deferred, and defers nothing for a while.
pub fn catch_up(call: Call) {
    call.session.blocks.0.with(|table| {
        table.write_deferred(call);
        table.prompt = PROMPT_REPORTS;
    });
}

/// Writes what has been deferred. No report comes between that and `open`.
pub fn stop_deferring(call: Call, open: impl FnOnce()) {
    call.session.blocks.0.with(|table| {
        table.write_deferred(call);
        open();
    });
}

pub enum Owner {
    Block(Span),
    /// The allocation has blocks, and the address is in none of them.
    Nobody,
    Allocation,
}

pub fn owner_of(call: Call, address: u64, allocation: Span) -> Owner {
    call.session.blocks.0.with(|table| {
        if let Some(block) = table.live.get(&address) {
            return Owner::Block(Span { start: address, bytes: block.bytes });
        }
        let mut owner = Owner::Allocation;
        for block in table.live.iter().map(|(&start, it)| Span { start, bytes: it.bytes }) {
            if block.overlaps(Span { start: address, bytes: 1 }) {
                return Owner::Block(block);
            } else if block.overlaps(allocation) {
                owner = Owner::Nobody;
            }
        }
        owner
    })
}

impl Table {
    /// Whether the next report is to be written at once. If so, all earlier ones have been.
    #[inline]
    fn is_prompt(&mut self, call: Call) -> bool {
        if window::is_open(call) || capturing::any(call) {
            self.write_deferred(call);
        } else if self.prompt > 0 {
            self.prompt -= 1;
        } else {
            self.has_deferred = true;
        }
        !self.has_deferred
    }

    #[inline]
    fn write_deferred(&mut self, call: Call) {
        if !std::mem::take(&mut self.has_deferred) {
            return;
        }
        let call = call.aside();
        for address in self.unwritten_frees.drain(..) {
            call.emit_without_context(&FreeBlock { address });
        }
        for (&address, block) in self.live.iter_mut().filter(|(_, block)| !block.is_written) {
            block.is_written = true;
            let Block { bytes, exact, .. } = *block;
            call.emit_without_context(&AllocateBlock { address, bytes, exact });
        }
    }
}
