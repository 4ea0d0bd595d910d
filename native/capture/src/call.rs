//! One intercepted call: the handle through which a handler writes events.

use crate::annotations;
use crate::channel::Stamp;
use crate::cuda::abi::{Handle, SUCCESS, Status};
use crate::cuda::{capturing, contexts};
use crate::encoding::Operation;
use crate::generated::operations::{Frame, Note};
use crate::session::{Session, now, warn};
use crate::this_thread::this_thread;
use crate::timing::settings::{self, Wanted};
use crate::window::{self, Effect};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline]
pub fn thread_id() -> u32 {
    if this_thread().id.get() == 0 {
        // SAFETY: `gettid` takes nothing and cannot fail.
        this_thread().id.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
    }
    this_thread().id.get()
}

pub fn forget_thread() {
    this_thread().id.set(0);
    window::forget_thread();
}

#[derive(Clone, Copy)]
pub struct Call {
    pub session: &'static Session,
    /// Whether stream 0 means the thread's own stream.
    pub per_thread: bool,
    stamp: Stamp,
}

impl Call {
    /// Runs a shim's handler. The driver is called exactly once, even if the handler panics:
    /// `outcome` holds its answer once it has been.
    #[inline]
    pub fn intercept(
        id: u16,
        effect: Effect,
        per_thread: bool,
        outcome: &Cell<Option<Status>>,
        forward: impl Fn() -> Status,
        handler: impl FnOnce(Call) -> Status,
    ) -> Status {
        if this_thread().is_in_call.replace(true) {
            return forward();
        }
        let handled = Call::observe(id, |mut call| {
            let (_steady, is_wanted) = window::admit(call, effect);
            if !is_wanted {
                return forward();
            }
            call.per_thread = per_thread;
            // A graph is bound to the blocks that sidecars had declared by then.
            if window::is_open(call) || effect == Effect::Graph || capturing::any(call) {
                call.stamp.started = now();
            }
            // A copy waits too, if its host memory is pageable.
            if matches!(effect, Effect::Wait | Effect::Work) {
                window::waiting(call, || handler(call))
            } else {
                handler(call)
            }
        });
        this_thread().is_in_call.set(false);
        handled.or(outcome.get()).unwrap_or_else(forward)
    }

    /// Runs gtrace's own work, so that what other tools do because of it is not recorded.
    pub fn unobserved<T>(work: impl FnOnce() -> T) -> T {
        let was_inside = this_thread().is_in_call.replace(true);
        let result = work();
        this_thread().is_in_call.set(was_inside);
        result
    }

    /// Runs `handler` if the process is being recorded. No panic gets past it.
    #[inline(always)]
    pub fn observe<T>(id: u16, handler: impl FnOnce(Call) -> T) -> Option<T> {
        let session = Session::current()?;
        let stamp = Stamp { call: id, thread: thread_id(), ..Stamp::default() };
        let call = Call { session, per_thread: false, stamp };
        let result = catch_unwind(AssertUnwindSafe(|| handler(call)));
        if result.is_err() {
            give_up(session);
        }
        result.ok()
    }

    /// This call, with the driver's answer.
    pub fn ended(mut self, status: Status) -> Call {
        self.stamp.status = status;
        self
    }

    /// This call, with the caller's stack, and after the ranges and the test that it is in.
    pub fn located(mut self) -> Call {
        if !self.session.is_idle_fork() {
            annotations::catch_up(self);
            self.stamp.stack = gtrace_stacks::current(&mut self.aside());
        }
        self
    }

    /// For events that are gtrace's own remarks, and not the call itself.
    pub fn aside(self) -> Call {
        Call { stamp: Stamp { thread: self.stamp.thread, ..Stamp::default() }, ..self }
    }

    /// For the event of an earlier call, which could not be written when it was made.
    pub fn aside_as(self, id: u16) -> Call {
        Call { stamp: Stamp { call: id, ..self.aside().stamp }, ..self }
    }

    /// For an event that a timeline shows, and that the coarse clock would put milliseconds early.
    pub fn on_fine_clock(mut self) -> Call {
        if settings::get().wanted != Wanted::Nothing {
            self.stamp.started = now();
        }
        self
    }

    pub fn id(self) -> u16 {
        self.stamp.call
    }

    pub fn thread(self) -> u32 {
        self.stamp.thread
    }

    /// The number of the thread's current context, or 0.
    pub fn context(self) -> u16 {
        if self.stamp.context == 0 { contexts::current(self) } else { self.stamp.context }
    }

    /// This call, with its context looked up once and for all.
    pub fn in_context(mut self) -> Call {
        if !self.session.is_idle_fork() {
            self.stamp.context = self.context();
        }
        self
    }

    pub fn in_context_numbered(mut self, id: u16) -> Call {
        self.stamp.context = id;
        self
    }

    /// Writes an event in the thread's current context, and returns the call's status.
    pub fn emit(mut self, operation: &dyn Operation) -> Status {
        if !self.is_ignored() {
            self.stamp.context = self.context();
            self.emit_without_context(operation);
        }
        self.stamp.status
    }

    /// Calls nothing in the driver, so it is safe inside its callbacks.
    pub fn emit_without_context(self, operation: &dyn Operation) {
        if let Some(channel) = self.session.channel() {
            channel.write(&self.stamp, operation);
        }
    }

    pub fn note(self, text: &str) {
        self.aside().emit_without_context(&Note { text: text.as_bytes() });
    }

    pub fn record(self, forward: impl FnOnce() -> Status, operation: &dyn Operation) -> Status {
        self.ended(forward()).emit(operation)
    }

    /// For a call that returns a new handle through `out`.
    pub unsafe fn record_created<T: Operation>(
        self,
        forward: impl FnOnce() -> Status,
        out: *const Handle,
        operation: impl FnOnce(Handle) -> T,
    ) -> Status {
        let status = forward();
        self.ended(status).emit(&operation(unsafe { returned(status, out) }))
    }

    /// Writes the event first, since another thread may be handed the same handle or address as
    /// soon as the driver has it back. A failure is a second event.
    pub fn record_ending(
        self,
        forward: impl FnOnce() -> Status,
        operation: &dyn Operation,
    ) -> Status {
        if self.session.open_channel().is_none() {
            return forward();
        }
        self.emit(operation);
        match forward() {
            SUCCESS => SUCCESS,
            status => self.ended(status).emit(operation),
        }
    }

    fn is_ignored(self) -> bool {
        self.stamp.status != SUCCESS && self.session.is_idle_fork()
    }
}

#[cold]
fn give_up(session: &Session) {
    warn("capture failed; the program goes on unrecorded");
    session.channel().inspect(|channel| channel.abandon());
}

/// What a call stored through `out`, or 0 if it failed.
pub unsafe fn returned(status: Status, out: *const u64) -> u64 {
    if status == SUCCESS { unsafe { out.as_ref().copied().unwrap_or(0) } } else { 0 }
}

impl gtrace_stacks::Sink for Call {
    fn frame(&mut self, frame: &gtrace_stacks::Frame) {
        let gtrace_stacks::Frame { id, parent, file, function, line, offset } = *frame;
        self.emit_without_context(&Frame { id, parent, line, offset, file, name: function });
    }

    fn warning(&mut self, message: &str) {
        self.note(message);
    }
}
