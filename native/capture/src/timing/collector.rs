//! A thread that collects times while the program runs, so that a crash loses only the last few,
//! and once more when the process ends.

use super::PATIENCE;
use crate::call::Call;
use crate::cuda::driver;
use crate::hook::Code;
use crate::symbols;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Collector {
    thread: OnceLock<Thread>,
    is_ending: AtomicBool,
    has_ended: AtomicBool,
}

/// The process whose collector this is. A child of `vfork` shares the memory, and not the thread.
static OWNER: AtomicU32 = AtomicU32::new(0);
static RUNNING: AtomicPtr<Collector> = AtomicPtr::new(std::ptr::null_mut());

pub fn start(call: Call) {
    let collector = &call.session.timing.collector;
    let builder = thread::Builder::new().name("gtrace-timing".into());
    let Ok(handle) = with_signals_blocked(|| builder.spawn(|| run(collector))) else {
        return call.note("cannot start the thread that collects GPU times, so most will be lost");
    };
    collector.thread.get_or_init(|| handle.thread().clone());
    RUNNING.store(std::ptr::from_ref(collector).cast_mut(), Ordering::Release);
    OWNER.store(std::process::id(), Ordering::Release);
    // SAFETY: the library is never unloaded. This handler is younger than those of the driver and
    // of CUPTI, so it runs before them.
    unsafe { libc::atexit(end) };
}

/// The buffers are filling up.
pub fn hurry(call: Call) {
    call.session.timing.collector.thread.get().inspect(|thread| thread.unpark());
}

/// A new thread inherits the mask, and must take none of the program's signals.
fn with_signals_blocked<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid set, and the pointers are to live locals.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

fn run(collector: &Collector) {
    // This thread's queries must not invalidate a capture of the program's.
    const RELAXED: u32 = 2;
    driver::exchange_capture_mode(&mut { RELAXED });
    while !collector.is_ending.load(Ordering::Acquire) && Call::observe(0, super::collect).is_some()
    {
        thread::park_timeout(PERIOD);
    }
    Call::observe(0, super::finish);
    collector.has_ended.store(true, Ordering::Release);
}

/// Takes no lock and gives up in the end, since a signal handler may be the caller.
extern "C" fn end() {
    if OWNER.load(Ordering::Acquire) != std::process::id() {
        return;
    }
    // SAFETY: it was set before `OWNER`, and sessions are leaked.
    let collector = unsafe { &*RUNNING.load(Ordering::Acquire) };
    collector.is_ending.store(true, Ordering::Release);
    collector.thread.get().inspect(|thread| thread.unpark());
    let deadline = Instant::now() + PATIENCE + Duration::from_secs(1);
    super::collect_until(deadline, || collector.has_ended.load(Ordering::Acquire));
}

static NEXT_EXIT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// Looked up now, because `_exit` may be called where the loader's locks cannot be taken.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        symbols::cached(&NEXT_EXIT, || symbols::next(c"_exit"));
    }
    at_load
};

/// Python's `multiprocessing` ends its workers this way, which runs no `atexit` handler.
#[unsafe(no_mangle)]
pub extern "C" fn _exit(status: c_int) -> ! {
    end();
    let next: Code = NEXT_EXIT.load(Ordering::Acquire);
    // SAFETY: this is the signature of `_exit`, and the system call is all that glibc's makes.
    unsafe {
        if !next.is_null() {
            std::mem::transmute::<Code, extern "C" fn(c_int) -> !>(next)(status);
        }
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}
