//! Host functions. Replay cannot run them, so each is wrapped to record what it changes in memory
//! that the device is using.

use super::abi::*;
use super::{capturing, in_flight, streams};
use crate::call::Call;
use crate::generated::operations::HostCall;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

#[derive(Default)]
pub struct Callbacks {
    pending: AtomicUsize,
}

#[derive(Clone, Copy)]
enum Function {
    Plain(HostFunction),
    WithStream(StreamCallback),
}

struct Wrapped {
    function: Function,
    data: Opaque,
    ticket: u32,
    runs: AtomicU32,
    earlier_readbacks: Vec<u32>,
    /// A graph may run it any number of times, so it is never freed.
    in_graph: bool,
}

impl Wrapped {
    fn leak(call: Call, function: Function, data: Opaque, stream: Option<Handle>) -> *mut Wrapped {
        Box::into_raw(Box::new(Wrapped {
            function,
            data,
            ticket: in_flight::next_ticket(call),
            runs: AtomicU32::new(0),
            earlier_readbacks: stream
                .map_or(Vec::new(), |it| in_flight::readbacks_before(call, it)),
            in_graph: stream.is_none(),
        }))
    }
}

pub fn any_pending(call: Call) -> bool {
    call.session.cuda.callbacks.pending.load(Ordering::Acquire) > 0
}

pub fn launch(
    call: Call,
    forward: impl FnOnce(Option<HostFunction>, Opaque) -> Status,
    stream: Handle,
    function: Option<HostFunction>,
    data: Opaque,
) -> Status {
    let Some(function) = function else { return forward(None, data) };
    enqueue(
        call,
        |wrapped| forward(Some(run_plain), wrapped),
        stream,
        Function::Plain(function),
        data,
    )
}

pub fn add(
    call: Call,
    forward: impl FnOnce(Option<StreamCallback>, Opaque) -> Status,
    stream: Handle,
    function: Option<StreamCallback>,
    data: Opaque,
) -> Status {
    let Some(function) = function else { return forward(None, data) };
    enqueue(
        call,
        |wrapped| forward(Some(run), wrapped),
        stream,
        Function::WithStream(function),
        data,
    )
}

fn enqueue(
    call: Call,
    forward: impl FnOnce(Opaque) -> Status,
    handle: Handle,
    function: Function,
    data: Opaque,
) -> Status {
    if capturing::is_active(call, handle) {
        return forward(Wrapped::leak(call, function, data, None).cast());
    }
    let (stream, pending) = (streams::identify(call, handle), &call.session.cuda.callbacks.pending);
    let wrapped = Wrapped::leak(call, function, data, Some(stream));
    // SAFETY: nothing else has the pointer yet.
    let operation = HostCall { stream, ticket: unsafe { (*wrapped).ticket } };
    pending.fetch_add(1, Ordering::AcqRel);
    // The function may run, and write events, before the call returns.
    call.session.channel();
    let status = call.located().record_ending(|| forward(wrapped.cast()), &operation);
    if status != SUCCESS {
        pending.fetch_sub(1, Ordering::AcqRel);
        // SAFETY: the driver refused it, so it will never run.
        drop(unsafe { Box::from_raw(wrapped) });
    }
    status
}

pub unsafe fn wrap_node(
    call: Call,
    forward: impl FnOnce(*const HostNode) -> Status,
    node: *const HostNode,
) -> Status {
    match unsafe { node.as_ref() } {
        Some(&HostNode { function: Some(function), data })
            if ticket(unsafe { &*node }).is_none() =>
        {
            let data = Wrapped::leak(call, Function::Plain(function), data, None).cast();
            forward(&HostNode { function: Some(run_plain), data })
        }
        _ => forward(node),
    }
}

/// The ticket of a node's function, if it is one of ours.
pub fn ticket(node: &HostNode) -> Option<u32> {
    let is_ours =
        node.function.is_some_and(|it| std::ptr::fn_addr_eq(it, run_plain as HostFunction));
    // SAFETY: our function always comes with a `Wrapped`, and those of graphs are never freed.
    is_ours.then(|| unsafe { (*node.data.cast::<Wrapped>()).ticket })
}

unsafe extern "C" fn run_plain(wrapped: Opaque) {
    unsafe { run(0, SUCCESS, wrapped) }
}

unsafe extern "C" fn run(stream: Handle, status: Status, pointer: Opaque) {
    // SAFETY: the driver passes back what `Wrapped::leak` returned.
    let wrapped = unsafe { &*pointer.cast::<Wrapped>() };
    let author = (wrapped.ticket, wrapped.runs.fetch_add(1, Ordering::Relaxed));
    let finished = if status == SUCCESS { &wrapped.earlier_readbacks[..] } else { &[] };
    Call::observe(0, |call| in_flight::around_host_function(call, finished, author));
    // SAFETY: the program's own function, with its own argument.
    match wrapped.function {
        Function::Plain(function) => unsafe { function(wrapped.data) },
        Function::WithStream(function) => unsafe { function(stream, status, wrapped.data) },
    }
    Call::observe(0, |call| in_flight::around_host_function(call, &[], author));
    if !wrapped.in_graph {
        Call::observe(0, |call| call.session.cuda.callbacks.pending.fetch_sub(1, Ordering::AcqRel));
        // SAFETY: a stream runs it once.
        drop(unsafe { Box::from_raw(pointer.cast::<Wrapped>()) });
    }
}
