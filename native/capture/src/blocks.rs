//! The frameworks' live blocks. Outside a window most of them come and go unseen by anything, so
//! there they are written only when something depends on them.

use crate::call::Call;
use crate::collectives;
use crate::cuda::addresses::Span;
use crate::cuda::capturing;
use crate::encoding::Operation;
use crate::generated::operations::{AllocateBlock, FreeBlock};
use crate::session::Session;
use crate::spin::SpinLock;
use crate::window;
use rustc_hash::FxHashMap;

/// A pool that grows is making blocks that will last, such as weights. This many reports after each
/// growth are written at once, and so have their stacks.
const PROMPT_REPORTS: u32 = 256;
/// Reports wait for this many others, since the table is then quick to change and slow one by one.
const BATCH_REPORTS: usize = 256;

#[derive(Default)]
#[repr(align(64))]
pub struct Blocks(SpinLock<Table>);

#[derive(Default)]
#[repr(C)]
struct Table {
    has_deferred: bool,
    prompt: u32,
    /// Those that `live` does not show yet. A block of no bytes is a free.
    reports: Vec<(u64, Block)>,
    /// By address.
    live: FxHashMap<u64, Block>,
    /// Blocks that the recorder takes to be live, and that are not.
    unwritten_frees: Vec<u64>,
}

struct Block {
    bytes: u64,
    exact: u8,
    is_written: bool,
}

#[inline(always)]
pub fn allocated(call: Call, block: AllocateBlock) {
    if report(call, block.address, block.bytes, block.exact) {
        write(call, &block);
    }
}

#[inline(always)]
pub fn freed(call: Call, address: u64) {
    if call.session.cuda.addresses.any_shared() {
        forget_contents(call, address);
    }
    if report(call, address, 0, 0) {
        write(call, &FreeBlock { address });
    }
}

/// The short way to report a block, or with no `bytes` its end. It mostly works outside a window.
#[inline(always)]
pub fn try_defer(address: u64, bytes: u64, exact: u8) -> bool {
    let is_plain = |it: &&Session| !it.window.is_open() && !it.cuda.addresses.any_shared();
    let Some(session) = Session::started().filter(is_plain) else { return false };
    session.blocks.0.with(|table| {
        // Whatever makes reports prompt again first writes those that were deferred.
        let has_room = table.has_deferred && table.reports.len() < BATCH_REPORTS;
        if has_room {
            table.reports.push((address, Block { bytes, exact, is_written: false }));
        }
        has_room
    })
}

/// Returns whether it is to be written now.
#[inline(always)]
fn report(call: Call, address: u64, bytes: u64, exact: u8) -> bool {
    call.session.blocks.0.with(|table| {
        let is_written = table.is_prompt(call);
        if table.reports.len() == BATCH_REPORTS {
            table.apply_reports();
        }
        table.reports.push((address, Block { bytes, exact, is_written }));
        is_written
    })
}

#[inline(never)]
fn write(call: Call, operation: &dyn Operation) {
    call.located().emit_without_context(operation);
}

#[cold]
fn forget_contents(call: Call, address: u64) {
    let bytes = call.session.blocks.0.with(|table| {
        table.apply_reports();
        table.live.get(&address).map(|block| block.bytes)
    });
    if let Some(bytes) = bytes {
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
        table.apply_reports();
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
    #[inline(always)]
    fn is_prompt(&mut self, call: Call) -> bool {
        if window::is_open(call) || capturing::any(call) {
            if self.has_deferred {
                self.write_deferred(call);
            }
        } else if self.prompt > 0 {
            self.prompt -= 1;
        } else {
            self.has_deferred = true;
        }
        !self.has_deferred
    }

    #[cold]
    fn apply_reports(&mut self) {
        for (address, block) in self.reports.drain(..) {
            if block.bytes > 0 {
                self.live.insert(address, block);
            } else if self
                .live
                .remove(&address)
                .is_some_and(|it| it.is_written && !block.is_written)
            {
                self.unwritten_frees.push(address);
            }
        }
    }

    #[cold]
    fn write_deferred(&mut self, call: Call) {
        if !std::mem::take(&mut self.has_deferred) {
            return;
        }
        self.apply_reports();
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
