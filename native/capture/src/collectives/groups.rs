//! When NCCL's operations reach their streams: at once, at the end of the outermost group, or for a
//! communicator that does not block, once it has said that it is no longer in progress.

use super::binding::{self, Binding, Place};
use super::nccl::{self, Share};
use super::taps::{self, Purpose, Tap, current_context};
use crate::call::Call;
use crate::cuda::abi::{Handle, NOT_FOUND, SUCCESS, Status};
use crate::cuda::capturing;
use crate::cuda::driver::functions;
use crate::cuda::span::Span;
use crate::generated::operations::{Nothing, Unsupported};
use crate::session::lock;
use crate::symbols;
use crate::window::{self, Steady};
use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

const IN_PROGRESS: Status = 7;

pub struct Request {
    pub source: (u64, Share),
    pub target: (u64, Share),
    pub count: u64,
    pub element: u32,
    pub communicator: usize,
    pub stream: Handle,
}

struct Operation {
    call: Call,
    communicator: usize,
    stream: Handle,
    context: Handle,
    /// None outside a window.
    tap: Option<Tap>,
}

#[derive(Default)]
struct Group {
    depth: u32,
    operations: Vec<Operation>,
    steady: Option<Steady>,
}

/// Operations that a thread of NCCL's is launching.
#[derive(Default)]
pub struct Unlaunched {
    operations: Mutex<Vec<Operation>>,
    /// Of those, and of calls that may add to them: the thread can launch before its call returns.
    count: AtomicUsize,
}

thread_local! {
    static GROUP: RefCell<Group> = RefCell::default();
    /// NCCL calls its own exported functions.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether the driver call that is in progress is NCCL's. It walks the stack, so it is for rare calls.
pub fn is_called_by_library() -> bool {
    let mut frames = [std::ptr::null_mut(); 32];
    INSIDE.get() || {
        // SAFETY: the array is as long as is said.
        let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
        let libraries = frames[..depth as usize].iter().filter_map(|at| symbols::library_of(*at));
        libraries.into_iter().any(binding::is_library)
    }
}

/// Whether NCCL has operations yet to launch, so that no window may open or end.
pub fn is_launching(call: Call) -> bool {
    !lock(&call.session.collectives.unlaunched.operations).is_empty()
}

/// Whether the work that is being queued belongs to one of NCCL's operations.
#[inline]
pub fn is_library_work(call: Call) -> bool {
    // The count is not 0 inside a call, so other programs are spared the look at their thread.
    call.session.collectives.unlaunched.count.load(Ordering::Acquire) > 0
        && (INSIDE.get() || is_library_thread())
}

/// A thread that has once queued the program's work is none of NCCL's, and needs no second look.
fn is_library_thread() -> bool {
    thread_local!(static IS_PROGRAMS: Cell<bool> = const { Cell::new(false) });
    IS_PROGRAMS.set(IS_PROGRAMS.get() || !is_called_by_library());
    !IS_PROGRAMS.get()
}

fn with_group<T>(change: impl FnOnce(&mut Group) -> T) -> Option<T> {
    GROUP.try_with(|group| change(&mut group.borrow_mut())).ok()
}

/// Makes a call in which NCCL may launch, and then does what must follow before it counts as over.
fn inside(forward: impl FnOnce() -> Status, after: impl FnOnce(Status)) -> Status {
    let count = Call::observe(0, |call| &call.session.collectives.unlaunched.count);
    count.map(|count| count.fetch_add(1, Ordering::AcqRel));
    INSIDE.set(true);
    let status = forward();
    INSIDE.set(false);
    after(status);
    count.map(|count| count.fetch_sub(1, Ordering::AcqRel));
    status
}

pub fn operate(
    id: u16,
    binding: &'static Binding,
    forward: impl FnOnce() -> Status,
    request: Request,
) -> Status {
    if INSIDE.get() {
        return forward();
    }
    let steady = Call::observe(id, window::steady);
    // NCCL answers no question while it has an operation in progress.
    let place = Call::observe(id, |call| place_in(call, binding, request.communicator)).flatten();
    inside(forward, |status| {
        Call::observe(id, |call| {
            if status != SUCCESS && status != IN_PROGRESS {
                call.ended(status).located().emit(&Nothing {});
                return;
            }
            let Request { communicator, stream, .. } = request;
            let is_wanted = window::is_open(call) || capturing::is_active(call, stream);
            let call = if is_wanted { call.located().in_context() } else { call };
            let context = current_context();
            let tap = is_wanted.then(|| describe(call, binding, &request, place)).flatten();
            let operation = Operation { call, communicator, stream, context, tap };
            let due = with_group(|group| {
                group.operations.push(operation);
                group.steady = steady;
                (group.depth == 0).then(|| std::mem::take(group))
            });
            due.flatten().into_iter().for_each(|group| finish(call, group, status));
        });
    })
}

/// It is asked for once, since NCCL wraps each question in an NVTX range.
fn place_in(call: Call, binding: &Binding, communicator: usize) -> Option<Place> {
    let places = &call.session.collectives.places;
    let known = lock(places).get(&communicator).copied();
    known.or_else(|| {
        // SAFETY: the program is about to give it to the same library, which checks it alike.
        let place = unsafe { binding.place_in(communicator) }?;
        lock(places).insert(communicator, place);
        Some(place)
    })
}

fn describe(
    call: Call,
    binding: &'static Binding,
    request: &Request,
    place: Option<Place>,
) -> Option<Tap> {
    let name = binding.symbol.to_bytes();
    let (Some((ranks, rank)), Some(element)) = (place, nccl::element_bytes(request.element)) else {
        call.emit(&Unsupported { name: &[name, b" of an unknown size"].concat() });
        return None;
    };
    let [source, target] = [request.source, request.target].map(|(start, share)| {
        let bytes = request.count.saturating_mul(element * share.parts(ranks, rank));
        Span { start: if bytes == 0 { 0 } else { start }, bytes }
    });
    // The root of a broadcast in place keeps what it had.
    let is_unchanged = matches!(request.source.1, Share::OneAt(_)) && source == target;
    let span = if is_unchanged { Span { bytes: 0, ..target } } else { target };
    let purpose = Purpose::Collective { name, source, target };
    (source.bytes > 0 || target.bytes > 0).then_some(Tap { span, purpose })
}

pub fn start(forward: impl FnOnce() -> Status) -> Status {
    let status = forward();
    if status == SUCCESS && !INSIDE.get() {
        with_group(|group| group.depth += 1);
    }
    status
}

/// A group that is only simulated `launches` nothing.
pub fn end(forward: impl FnOnce() -> Status, launches: bool) -> Status {
    if INSIDE.get() {
        return forward();
    }
    let due = with_group(|group| {
        group.depth = group.depth.saturating_sub(1);
        (group.depth == 0).then(|| std::mem::take(group))
    });
    inside(forward, |status| {
        if let Some(group) = due.flatten().filter(|_| launches) {
            Call::observe(0, |call| finish(call, group, status));
        }
    })
}

fn finish(call: Call, Group { operations, steady: _steady, .. }: Group, status: Status) {
    if status != IN_PROGRESS {
        return operations.into_iter().for_each(|operation| operation.record(status));
    }
    let unlaunched = &call.session.collectives.unlaunched;
    unlaunched.count.fetch_add(operations.len(), Ordering::AcqRel);
    lock(&unlaunched.operations).extend(operations);
}

/// `state` reads the communicator's state, once the call has succeeded.
pub fn poll(
    forward: impl FnOnce() -> Status,
    communicator: usize,
    state: impl FnOnce() -> Status,
) -> Status {
    // A watchdog's answer may be older than an operation that is added meanwhile.
    let waiting = Call::observe(0, |call| {
        let unlaunched = &call.session.collectives.unlaunched;
        (!INSIDE.get()).then(|| (unlaunched, lock(&unlaunched.operations)))
    });
    let was_inside = INSIDE.replace(true);
    let status = forward();
    INSIDE.set(was_inside);
    if let Some((unlaunched, mut operations)) = waiting.flatten()
        && let Some(state) = (status == SUCCESS).then(state).filter(|it| *it != IN_PROGRESS)
    {
        // Under the lock, so that no thread goes on to use the streams before the copies are queued.
        for operation in operations.extract_if(.., |it| it.communicator == communicator) {
            Call::observe(0, |_| operation.record(state));
            unlaunched.count.fetch_sub(1, Ordering::AcqRel);
        }
    }
    status
}

/// The communicator is about to end.
pub fn abandon(communicator: usize) {
    Call::observe(0, |call| {
        let unlaunched = &call.session.collectives.unlaunched;
        lock(&call.session.collectives.places).remove(&communicator);
        let mut operations = lock(&unlaunched.operations);
        for operation in operations.extract_if(.., |it| it.communicator == communicator) {
            operation.record(IN_PROGRESS);
            unlaunched.count.fetch_sub(1, Ordering::AcqRel);
        }
    });
}

impl Operation {
    fn record(self, status: Status) {
        if status != SUCCESS {
            self.call.ended(status).emit(&Nothing {});
        } else if let Some(tap) = self.tap {
            // A watchdog's thread may be the one that sees the launch end.
            let is_pushed = self.context != current_context() && push(self.context) == SUCCESS;
            taps::queue(self.call, self.stream, tap);
            is_pushed.then(|| pop(&mut 0));
        }
    }
}

functions! {
    cuCtxPushCurrent_v2 as (push)(context: Handle);
    cuCtxPopCurrent_v2 as (pop)(out: &mut Handle);
}
