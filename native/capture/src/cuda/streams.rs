//! Streams, events and the host's waits.

use super::abi::*;
use super::{capturing, contexts, in_flight};
use crate::call::Call;
use crate::generated::operations::*;

/// The handle that means this stream in gtrace's own driver calls.
pub fn explicit(call: Call, stream: Handle) -> Handle {
    match stream {
        0 if call.per_thread => PER_THREAD_STREAM,
        0 => LEGACY_STREAM,
        _ => stream,
    }
}

/// The stream's id in the trace. Default streams share their handles, so theirs are made up from
/// the context and the thread; the low bits tell them from real handles, which are aligned.
pub fn identify(call: Call, stream: Handle) -> Handle {
    let context = || u64::from(call.context()) << 8;
    match explicit(call, stream) {
        LEGACY_STREAM => context() | LEGACY_STREAM,
        PER_THREAD_STREAM => u64::from(call.thread()) << 24 | context() | PER_THREAD_STREAM,
        _ => stream,
    }
}

pub unsafe fn create(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    flags: u32,
    priority: i32,
) -> Status {
    let blocking = u8::from(flags & NON_BLOCKING == 0);
    unsafe {
        call.record_created(forward, out, |stream| CreateStream { stream, blocking, priority })
    }
}

pub fn record_event(
    call: Call,
    forward: impl FnOnce() -> Status,
    handle: Handle,
    marker: Handle,
) -> Status {
    link(call, forward, handle, marker, in_flight::on_record, |stream| RecordEvent {
        stream,
        marker,
    })
}

pub fn wait_event(
    call: Call,
    forward: impl FnOnce() -> Status,
    handle: Handle,
    marker: Handle,
) -> Status {
    link(call, forward, handle, marker, in_flight::on_wait, |stream| WaitEvent { stream, marker })
}

fn link<T: crate::encoding::Operation>(
    call: Call,
    forward: impl FnOnce() -> Status,
    handle: Handle,
    marker: Handle,
    track: fn(Call, Handle, Handle),
    operation: impl FnOnce(Handle) -> T,
) -> Status {
    let (stream, order) = (identify(call, handle), &call.session.cuda.order);
    let _turns = (order.of_stream(stream), order.of_event(marker));
    let status = forward();
    if status == SUCCESS {
        // Asked afterwards, because a wait is what draws a stream into a capture.
        if capturing::is_active(call, handle) {
            return status;
        }
        track(call, stream, marker);
    }
    call.ended(status).emit(&operation(stream))
}

pub fn sync_stream(call: Call, forward: impl FnOnce() -> Status, stream: Handle) -> Status {
    waited(call, forward(), || SyncStream { stream: identify(call, stream) })
}

pub fn sync_event(call: Call, forward: impl FnOnce() -> Status, marker: Handle) -> Status {
    waited(call, forward(), || SyncEvent { marker })
}

/// The driver gives a time only when both events have been reached, so a program can wait this way.
pub fn time_events(call: Call, forward: impl FnOnce() -> Status, markers: [Handle; 2]) -> Status {
    let status = forward();
    if status == SUCCESS {
        for marker in markers {
            waited(call, status, || SyncEvent { marker });
        }
    }
    status
}

/// A null context is the current one.
pub fn sync_context(call: Call, forward: impl FnOnce() -> Status, context: Handle) -> Status {
    let id = || contexts::known(call, context).unwrap_or_else(|| contexts::current(call));
    waited(call, forward(), || SyncContext { id: id().into() })
}

/// A query that succeeds is a wait like any other; one that finds work running says nothing.
fn waited<T: crate::encoding::Operation>(
    call: Call,
    status: Status,
    operation: impl FnOnce() -> T,
) -> Status {
    if status != NOT_READY {
        call.ended(status).located().emit(&operation());
    }
    match status {
        SUCCESS => in_flight::settle(call),
        NOT_READY => {}
        _ => in_flight::look_at_all_sources(call),
    }
    status
}
