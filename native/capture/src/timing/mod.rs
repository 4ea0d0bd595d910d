//! Times of work on the device. CUPTI or rocprofiler-sdk gives them where it can, and pairs of
//! events do otherwise. Either way the work gets a ticket when it is queued, and its time is a
//! later event that names the ticket.

pub mod claims;
pub mod collector;
mod cupti;
mod events;
pub mod graphs;
pub mod rocprofiler;
pub mod settings;

use crate::call::Call;
use crate::cuda::abi::{Handle, SUCCESS, Status};
use crate::cuda::{capturing, driver, streams};
use crate::generated::operations::ClockSample;
use crate::session::{lock, now};
use crate::window;
use collector::{PATIENCE, Source};
use settings::Wanted;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

#[derive(Default)]
pub struct State {
    method: AtomicU8,
    /// Held while the method is chosen or changed.
    choice: Mutex<()>,
    collector: collector::Collector,
    cupti: cupti::State,
    events: events::State,
    graphs: graphs::State,
}

impl State {
    #[inline(always)]
    pub fn is_off(&self) -> bool {
        self.method.load(Ordering::Acquire) == OFF
    }
}

const UNCHOSEN: u8 = 0;
const CUPTI: u8 = 1;
const EVENTS: u8 = 2;
const OFF: u8 = 3;
const ROCPROFILER: u8 = 4;

/// Chosen at the first work, by when a framework has loaded its own CUPTI.
#[inline]
fn method(call: Call) -> u8 {
    match call.session.timing.method.load(Ordering::Acquire) {
        UNCHOSEN => choose(call),
        method => method,
    }
}

fn chosen(call: Call) -> u8 {
    call.session.timing.method.load(Ordering::Acquire)
}

#[cold]
fn choose(call: Call) -> u8 {
    let state = &call.session.timing;
    let _choice = lock(&state.choice);
    if chosen(call) != UNCHOSEN {
        return chosen(call);
    }
    let _relaxed = capturing::relax(call);
    let method = match settings::get().wanted {
        _ if call.session.is_idle_fork() => OFF,
        Wanted::Nothing => OFF,
        Wanted::Events => EVENTS,
        Wanted::Best => start_profiler(call).unwrap_or_else(|reason| {
            announce_fallback(call, reason);
            EVENTS
        }),
    };
    state.method.store(method, Ordering::Release);
    if method != OFF {
        collector::add(call, Source { collect, finish });
    }
    method
}

/// Fails with the reason, for the user.
fn start_profiler(call: Call) -> Result<u8, &'static str> {
    if crate::hip::vendor::is_hip() {
        rocprofiler::start(call).map(|()| ROCPROFILER)
    } else {
        cupti::start(call).map(|()| CUPTI)
    }
}

/// Ties a profiler's clock, which `read` reads, to the host's.
fn write_clock_sample(call: Call, clock: u32, method: &[u8], read: impl Fn(&mut u64) -> bool) {
    let sample = |_| {
        let (before, mut device) = (now(), 0);
        let is_read = read(&mut device);
        let error = (now() - before) / 2;
        is_read.then_some(ClockSample { clock, device, host: before + error, error, method })
    };
    if let Some(best) = (0..3).filter_map(sample).min_by_key(|it| it.error) {
        call.emit_without_context(&best);
    }
}

fn announce_fallback(call: Call, reason: &str) {
    call.note(&format!("{reason}, so GPU times come from event pairs, which are less exact"));
}

/// The method for work that is about to be queued on `stream`.
#[inline]
fn method_for(call: Call, stream: Handle) -> u8 {
    if chosen(call) == OFF || capturing::is_active(call, stream) {
        OFF
    } else if window::is_open(call) || settings::get().wanted == Wanted::Nothing {
        method(call)
    } else {
        cupti::pause(call);
        rocprofiler::pause();
        OFF
    }
}

/// Before a kernel's first launch.
#[cold]
pub fn meet_kernel(call: Call, kernel: Handle) {
    if !capturing::any(call) && window::is_open(call) && method(call) == EVENTS {
        events::load(kernel);
    }
}

/// Makes a call that queues kernels, copies or fills on `stream`.
#[inline(always)]
pub fn work(call: Call, forward: impl FnOnce() -> Status, stream: Handle) -> Status {
    if call.session.timing.is_off() { forward() } else { time_work(call, forward, stream) }
}

#[cold]
fn time_work(call: Call, forward: impl FnOnce() -> Status, stream: Handle) -> Status {
    match method_for(call, stream) {
        CUPTI => cupti::time(call, forward),
        ROCPROFILER => rocprofiler::time(call, forward, false),
        EVENTS => events::time(call, forward, streams::explicit(call, stream)),
        _ => forward(),
    }
}

fn collect(call: Call) -> bool {
    if chosen(call) == OFF {
        return true;
    }
    // These queries must not invalidate a capture, even one that another thread begins meanwhile.
    const RELAXED: u32 = 2;
    let mut mode = RELAXED;
    let is_relaxed = driver::exchange_capture_mode(&mut mode) == SUCCESS;
    let is_done = cupti::collect(call) & rocprofiler::collect(call) & events::collect(call);
    if is_relaxed {
        driver::exchange_capture_mode(&mut mode);
    }
    is_done
}

/// Writes what is still owed about finished work. The device is idle, and a window is about to end.
pub fn flush(call: Call) {
    collector::drain(call, PATIENCE / 5);
}

/// Makes a call that may end a context, and its events with it.
pub fn end_context(call: Call, forward: impl FnOnce() -> Status) -> Status {
    if !matches!(chosen(call), CUPTI | ROCPROFILER | EVENTS) {
        return forward();
    }
    collector::drain(call, PATIENCE);
    events::end_context(call, || {
        let status = forward();
        graphs::forget_ended_contexts(call);
        status
    })
}

/// The process is ending. Nothing may call into the driver while it is taken down.
fn finish(call: Call) {
    call.session.timing.method.store(OFF, Ordering::Release);
    cupti::take_rest(call);
}

/// The program's own profiler is about to use `function`, which belongs to some copy of CUPTI.
fn give_way(call: Call, function: Option<crate::hook::Code>) {
    let state = &call.session.timing;
    let _choice = lock(&state.choice);
    if chosen(call) == CUPTI {
        state.method.store(EVENTS, Ordering::Release);
        let _relaxed = capturing::relax(call);
        collector::repeat_until(PATIENCE, || cupti::collect(call));
        cupti::stop(call, function);
        announce_fallback(call, cupti::CLAIMED);
    }
}
