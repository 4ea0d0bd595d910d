//! Named ranges. NVTX nests a thread's ranges separately in each domain; a trace has one stack for
//! each thread.

use super::shared;
use crate::call::Call;
use crate::encoding::Operation;
use crate::generated::operations::{EndRange, PopRange, PushRange, StartRange};
use crate::this_thread::this_thread;
use crate::window;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

const PUSH_CALL: u16 = 910;
const POP_CALL: u16 = 911;
pub const START_CALL: u16 = 912;
const END_CALL: u16 = 913;

/// NVTX's answers in place of a level.
const NOTHING_TO_POP: i32 = -1;
const NOT_TRACKED: i32 = -2;

struct Pushed {
    domain: usize,
    /// Counts from 0 within the domain.
    level: i32,
    name: Vec<u8>,
}

thread_local! {
    static STACK: RefCell<Vec<Pushed>> = const { RefCell::new(Vec::new()) };
}

/// Returns the new range's level.
pub fn push(domain: usize, name: Vec<u8>) -> i32 {
    Call::observe(PUSH_CALL, |call| window::enter_range(call, &name));
    with_stack(|stack| {
        let outer = stack.iter().rfind(|range| range.domain == domain);
        let level = outer.map_or(0, |outer| outer.level.saturating_add(1));
        record_change(PUSH_CALL, stack, |call| {
            call.emit_without_context(&PushRange { name: &name });
        });
        stack.push(Pushed { domain, level, name });
        level
    })
    .unwrap_or(NOT_TRACKED)
}

/// Returns the closed range's level.
pub fn pop(domain: usize) -> i32 {
    with_stack(|stack| {
        let Some(index) = stack.iter().rposition(|range| range.domain == domain) else {
            return NOTHING_TO_POP;
        };
        record_change(POP_CALL, stack, |call| {
            // Other domains' ranges above it are closed with it, and opened again.
            stack[index..].iter().for_each(|_| call.emit_without_context(&PopRange {}));
            write_pushes(call, &stack[index + 1..]);
        });
        stack.remove(index).level
    })
    .unwrap_or(NOT_TRACKED)
}

/// Returns the new range's id.
pub fn start(name: Vec<u8>) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let range = NEXT.fetch_add(1, Ordering::Relaxed);
    Call::observe(START_CALL, |call| {
        window::enter_range(call, &name);
        if call.session.open_channel().is_none() {
            return shared::change(|shared| _ = shared.early_ranges.insert(range, name));
        }
        write_after_earlier(call, &StartRange { range, name: &name });
    });
    range
}

pub fn end(range: u64) {
    Call::observe(END_CALL, |call| {
        let was_unwritten = shared::get().early_ranges.remove(&range).is_some();
        if !was_unwritten && call.session.open_channel().is_some() {
            write_after_earlier(call, &EndRange { range });
        }
    });
}

fn write_after_earlier(call: Call, operation: &dyn Operation) {
    super::catch_up(call);
    call.on_fine_clock().emit_without_context(operation);
}

#[inline]
pub fn catch_up(call: Call) {
    if this_thread().ranges_window.get() != window::number(call) && window::is_open(call) {
        write_stack(call);
    }
}

#[cold]
fn write_stack(call: Call) {
    this_thread().ranges_window.set(window::number(call));
    with_stack(|stack| write_pushes(call, stack));
}

pub fn after_fork() {
    this_thread().ranges_window.set(0);
}

/// `stack` is as it was before the change.
fn record_change(id: u16, stack: &[Pushed], write: impl FnOnce(Call)) {
    Call::observe(id, |call| {
        let told = &this_thread().ranges_window;
        if call.session.open_channel().is_none() || !window::is_open(call) {
            return told.set(0);
        }
        shared::catch_up(call);
        if told.replace(window::number(call)) != window::number(call) {
            write_pushes(call, stack);
        }
        write(call.on_fine_clock());
    });
}

fn write_pushes(call: Call, ranges: &[Pushed]) {
    for range in ranges {
        call.aside_as(PUSH_CALL).emit_without_context(&PushRange { name: &range.name });
    }
}

/// `None` while the thread is ending, or in a signal handler that has interrupted a change.
fn with_stack<T>(action: impl FnOnce(&mut Vec<Pushed>) -> T) -> Option<T> {
    STACK.try_with(|stack| Some(action(&mut *stack.try_borrow_mut().ok()?))).ok()?
}
