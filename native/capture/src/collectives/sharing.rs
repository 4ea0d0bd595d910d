//! Memory that another process can write to: what this one has imported or exported. Nothing tells a
//! kernel that waits on it from one that only reads it, and replay could reproduce neither.

use super::taps::{self, Purpose, Tap};
use super::{groups, staging, warn_once};
use crate::blocks::{self, Owner};
use crate::call::Call;
use crate::cuda::abi::Handle;
use crate::cuda::addresses::{Entry, Place};
use crate::cuda::span::Span;
use crate::cuda::transfer::Transfer;
use crate::cuda::{copies, in_flight, streams};
use crate::encoding::Content;
use crate::generated::operations::Receive;
use crate::session::lock;
use crate::window;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// Larger uploads are data, and are not searched for pointers.
const TABLE_BYTES: u64 = 64 << 10;

const UNFOLLOWED: &str = "points to memory that is shared with another process. Kernels that get \
                          there only this way are replayed as they are, and one that waits there ends \
                          in the watchdog; pass the pointer as an argument, or use NCCL";

/// Device memory into which the host has put pointers to shared memory.
#[derive(Default)]
pub struct Tables {
    tables: Mutex<Vec<Table>>,
    any: AtomicBool,
}

struct Table {
    span: Span,
    content: Vec<u8>,
}

/// The device memory that some words lead to.
pub struct Reach {
    pointers: Vec<(u64, Entry)>,
}

/// None unless the words lead to shared memory, themselves or through tables.
pub fn reach(call: Call, words: &[u8]) -> Option<Reach> {
    let addresses = &call.session.cuda.addresses;
    let mut pointers = addresses.any_shared().then(|| addresses.pointers_in(words))?;
    let tables = lock(&call.session.collectives.tables.tables);
    let (mut unvisited, mut next): (Vec<_>, _) = (tables.iter().collect(), 0);
    while let Some(&(start, _)) = pointers.get(next) {
        for table in unvisited.extract_if(.., |it| it.span.overlaps(Span { start, bytes: 1 })) {
            pointers.extend(addresses.pointers_in(&table.content));
        }
        next += 1;
    }
    pointers.iter().any(|(_, entry)| entry.is_shared).then_some(Reach { pointers })
}

impl Reach {
    /// What a kernel may have written. A shared allocation is left out, since whatever reads it
    /// later gets results of its own.
    pub fn outputs(&self, call: Call) -> Vec<Span> {
        let output =
            |&(address, entry): &(u64, Entry)| match blocks::owner_of(call, address, entry.span) {
                Owner::Block(block) => Some(block),
                Owner::Nobody => None,
                Owner::Allocation if entry.is_shared => None,
                Owner::Allocation => {
                    let onwards = Span::between(entry.span.start, u64::MAX);
                    Some(call.session.cuda.addresses.readable(onwards))
                }
            };
        let mut outputs: Vec<Span> = self.pointers.iter().filter_map(output).collect();
        outputs.sort_unstable();
        outputs.dedup_by(|later, earlier| later.end() <= earlier.end());
        outputs
    }

    /// The pointers, as a kernel's parameters would hold them.
    pub fn words(&self) -> Vec<u8> {
        self.pointers.iter().flat_map(|(address, _)| address.to_le_bytes()).collect()
    }
}

/// This memory is about to be freed or overwritten.
pub fn forget(call: Call, span: Span) {
    let tables = &call.session.collectives.tables;
    if tables.any.load(Ordering::Acquire) {
        lock(&tables.tables).retain(|table| table.span.intersection(span) != table.span);
    }
}

/// After a copy has been queued, and before its event. `queued_on` is None for a call that blocks.
///
/// # Safety
/// The driver must have accepted the copy.
#[inline]
pub unsafe fn after_transfer(call: Call, queued_on: Option<Handle>, transfer: &Transfer) {
    let addresses = &call.session.cuda.addresses;
    if !addresses.any_shared() || transfer.is_empty() || transfer.uses_array {
        return;
    }
    if groups::is_library_work(call) {
        return;
    }
    let (source, target) = (transfer.span(transfer.source), transfer.span(transfer.target));
    if addresses.entry_at(source.start).is_some_and(|entry| entry.is_shared) {
        if window::is_open(call) {
            unsafe { refresh_source(call, queued_on, transfer) };
        }
    } else if source.bytes == transfer.width && source.bytes <= TABLE_BYTES {
        match addresses.place(call, source.start) {
            Place::Device => note_copy(call, source, target),
            _ => note_upload(call, target, unsafe { source.read() }),
        }
    }
}

/// Gives replay's copy of the source what this transfer found there. That is taken from the target,
/// since a program that polls a flag may see it change at any moment.
unsafe fn refresh_source(call: Call, queued_on: Option<Handle>, transfer: &Transfer) {
    let (source, target) = (transfer.span(transfer.source), transfer.span(transfer.target));
    let handle = streams::explicit(call, queued_on.unwrap_or(0));
    let (call, stream) = (call.aside(), streams::identify(call, handle));
    let purpose = Purpose::Receive { target: source.start, parameters: Vec::new() };
    let is_linear = source.bytes == transfer.width;
    match call.session.cuda.addresses.place(call, target.start) {
        Place::Device if is_linear => taps::queue(call, handle, Tap { span: target, purpose }),
        Place::Pinned if is_linear && queued_on.is_some() => {
            let ticket = in_flight::next_ticket(call);
            call.emit(&Receive { stream, target: source.start, ticket, parameters: &[] });
            unsafe { staging::send_in_place(call, handle, ticket, target) };
        }
        // The copy has finished.
        Place::Pinned | Place::Pageable if is_linear => {
            let content = Content::stored(unsafe { target.read() });
            call.emit(&copies::linear_upload(stream, source.start, content));
        }
        _ => taps::queue(call, handle, Tap { span: source, purpose }),
    }
}

fn note_copy(call: Call, source: Span, target: Span) {
    let tables = lock(&call.session.collectives.tables.tables);
    let copy_of = |table: &Table| {
        let part = table.span.intersection(source);
        let content = &table.content[(part.start - table.span.start) as usize..];
        let start = target.start + (part.start - source.start);
        (Span { start, ..part }, content[..part.bytes as usize].to_vec())
    };
    let copies: Vec<_> = tables.iter().filter(|it| it.span.overlaps(source)).map(copy_of).collect();
    drop(tables);
    copies.into_iter().for_each(|(span, content)| note_upload(call, span, &content));
}

/// What a substituted kernel left in a block. It comes too late to be followed.
pub fn note_result(call: Call, span: Span, content: &[u8]) {
    let is_known = || {
        let tables = lock(&call.session.collectives.tables.tables);
        tables.iter().any(|table| table.span.overlaps(span))
    };
    if span.bytes <= TABLE_BYTES && !is_known() && reach(call, content).is_some() {
        warn_once(call, || "a kernel's result".to_owned(), UNFOLLOWED);
    }
}

fn note_upload(call: Call, target: Span, content: &[u8]) {
    let Some(entry) = call.session.cuda.addresses.entry_at(target.start) else { return };
    let leads_to_shared = entry.place == Place::Device && reach(call, content).is_some();
    forget(call, target);
    if !leads_to_shared {
        return;
    }
    if entry.device.is_none() {
        warn_once(call, || "a module's variable".to_owned(), UNFOLLOWED);
    }
    let tables = &call.session.collectives.tables;
    lock(&tables.tables).push(Table { span: target, content: content.to_vec() });
    tables.any.store(true, Ordering::Release);
}

pub fn warn_of_copy_node(call: Call, copy: &Transfer) {
    let source = call.session.cuda.addresses.entry_at(copy.source.address);
    if source.is_some_and(|entry| entry.is_shared) {
        let problem = "reads memory that is shared with another process, whose writes replay lacks; \
                       copy it outside the graph, or with a kernel";
        warn_once(call, || "a graph's copy".to_owned(), problem);
    }
}
