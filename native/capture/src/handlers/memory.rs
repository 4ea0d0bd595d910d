//! Allocations that come with their address.

use super::pools;
use crate::call::{Call, contexts};
use crate::driver::abi::*;
use crate::driver::transfer::linear_upload;
use crate::generated::operations::{Allocate, Free, MemoryKind, Unsupported, Upload};
use crate::os::span::Span;
use crate::trace::encoding::Content;
use crate::tracking::addresses::{self, MemoryType};
use crate::tracking::quarantine::driver_memory;
use crate::tracking::{capturing, host_watch, in_flight, pointer_tables};
use crate::{collectives, driver};

pub use host_watch::padded;

pub unsafe fn allocate(
    call: Call,
    forward: impl Fn() -> Status,
    out: *const u64,
    bytes: u64,
    memory: MemoryKind,
    stream: Option<Handle>,
) -> Status {
    let status = driver_memory::with_room(call, forward);
    let span = Span { start: unsafe { returned(status, out) }, bytes };
    allocated(call.with_status(status), status, span, memory, stream)
}

pub unsafe fn allocate_from_pool(
    call: Call,
    forward: impl Fn() -> Status,
    out: *const u64,
    bytes: u64,
    pool: Handle,
    stream: Handle,
) -> Status {
    let memory =
        if pools::is_on_host(call, pool) { MemoryKind::Pinned } else { MemoryKind::Pooled };
    unsafe { allocate(call, forward, out, bytes, memory, Some(stream)) }
}

pub unsafe fn allocate_pitched(
    call: Call,
    forward: impl Fn() -> Status,
    out: *const u64,
    pitch: *const u64,
    rows: u64,
) -> Status {
    let status = driver_memory::with_room(call, forward);
    let span =
        unsafe { Span { start: returned(status, out), bytes: returned(status, pitch) * rows } };
    allocated(call.with_status(status), status, span, MemoryKind::Device, None)
}

fn allocated(
    call: Call,
    status: Status,
    span: Span,
    mut memory: MemoryKind,
    stream: Option<Handle>,
) -> Status {
    let mut device = 0;
    driver::current_device(&mut device);
    if span.start != 0 {
        let is_pooled = stream.is_some();
        if is_pooled && let Some(found) = driver::describe_pointer(span.start) {
            // A pool need not be on the current device, or on any.
            if driver::is_managed(span.start) {
                memory = MemoryKind::Managed;
            } else if found.on_host {
                memory = MemoryKind::Pinned;
            } else {
                device = found.device;
            }
        }
        let memory_type = match memory {
            MemoryKind::Managed => MemoryType::Managed,
            MemoryKind::Pinned | MemoryKind::Registered => MemoryType::Pinned,
            _ => MemoryType::Device,
        };
        let context = if is_pooled { 0 } else { contexts::current(call.session) };
        addresses::of(call).add_on(device, span, memory_type, context);
    }
    if stream.is_some_and(|stream| capturing::is_active(call, stream)) {
        return status;
    }
    match memory {
        _ if span.start == 0 => {}
        MemoryKind::Device => driver_memory::on_allocated(call, span, false),
        MemoryKind::Pooled => driver_memory::on_allocated(call, span, true),
        // A pool's allocations are not padded, and share their pages.
        MemoryKind::Pinned => host_watch::on_pinned(call, span.start, stream.is_none()),
        MemoryKind::Registered => host_watch::on_pinned(call, span.start, false),
        MemoryKind::Managed | MemoryKind::Imported | MemoryKind::Array => {}
    }
    let stream = stream.map_or(0, |stream| call.stream_id(stream));
    call.with_stack().emit(&Allocate {
        stream,
        address: span.start,
        bytes: span.bytes,
        memory,
        device,
    })
}

/// For device memory, which the quarantine may hold back.
pub fn free_on_device(
    call: Call,
    forward: impl FnOnce() -> Status,
    address: u64,
    stream: Option<Handle>,
) -> Status {
    let is_shared = addresses::of(call).entry_at(address).is_some_and(|entry| entry.is_shared);
    let is_held = || driver_memory::hold(call, address, stream, is_shared);
    free(call, || if is_held() { SUCCESS } else { forward() }, address, stream)
}

pub fn free(
    call: Call,
    forward: impl FnOnce() -> Status,
    address: u64,
    stream: Option<Handle>,
) -> Status {
    let unrecorded = call.session.open_channel().is_none();
    if address == 0 || unrecorded || stream.is_some_and(|stream| capturing::is_active(call, stream))
    {
        return forward();
    }
    if stream.is_none() {
        in_flight::collect_finished(call);
    }
    let removed = addresses::of(call).remove(Span { start: address, bytes: 1 });
    for entry in &removed {
        in_flight::check_sources_in(call, entry.span);
        in_flight::forget(call, entry.span);
        pointer_tables::forget(call, entry.span);
    }
    let id = stream.map_or(0, |stream| call.stream_id(stream));
    let status = call.with_stack().record_ending(forward, &Free { stream: id, address });
    if status != SUCCESS {
        addresses::of(call).restore(removed);
    } else if stream.is_none() {
        // Freeing waits for the device, and programs rely on that.
        in_flight::collect_finished(call);
    }
    status
}

/// Another process's memory, with the contents that it has now.
pub unsafe fn import(call: Call, forward: impl FnOnce() -> Status, out: *const u64) -> Status {
    let status = forward();
    let start = unsafe { returned(status, out) };
    let bytes =
        driver::describe_pointer(start).map_or(0, |found| found.start + found.bytes - start);
    allocated(call.with_status(status), status, Span { start, bytes }, MemoryKind::Imported, None);
    if status == SUCCESS && !collectives::is_called_by_nccl() {
        addresses::of(call).share(start);
        snapshot(call, Span { start, bytes });
    }
    status
}

/// NCCL exports the program's buffers too, but peers write to them only during a collective.
pub fn export(call: Call, forward: impl FnOnce() -> Status, address: u64) -> Status {
    let status = forward();
    if status == SUCCESS && !collectives::is_called_by_nccl() {
        addresses::of(call).share(address);
    }
    status
}

/// Records device memory as uploads. A stream of its own keeps it from waiting for the program's.
pub fn snapshot(call: Call, span: Span) {
    const STEP: u64 = 32 << 20;
    let _relaxed = capturing::relax(call);
    let mut stream = 0;
    let mut whole = driver::create_stream(&mut stream, NON_BLOCKING) == SUCCESS;
    let mut buffer = vec![0; span.bytes.min(STEP) as usize];
    for target in (span.start..span.end()).step_by(STEP as usize) {
        let width = (span.end() - target).min(STEP);
        // SAFETY: the buffer holds `width` bytes, and is not touched until the stream is done.
        whole = whole
            && unsafe { driver::read(buffer.as_mut_ptr(), target, width, stream) } == SUCCESS
            && driver::sync_stream(stream) == SUCCESS;
        if whole {
            let content = Content::stored(&buffer[..width as usize]);
            let stream = call.stream_id(LEGACY_STREAM);
            call.emit(&Upload { blocking: 1, ..linear_upload(stream, target, content) });
        }
    }
    driver::destroy_stream(stream);
    if !whole {
        call.emit(&Unsupported { name: b"imported memory that could not be read" });
    }
}
