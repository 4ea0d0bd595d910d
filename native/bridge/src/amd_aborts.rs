//! AMD's runtimes answer a device's fault by aborting the process, from a thread of their own. That
//! thread is held here, so that the replay can notice the fault and say what it was running.

use deno_bindgen::deno_bindgen;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

/// A replay that is stuck in a call behind the fault never notices, and then the abort goes on.
const PATIENCE: Duration = Duration::from_secs(2);
/// In the order of `amd_held_abort`'s answers.
const RUNTIMES: [&str; 2] = ["libhsa-runtime64", "libamdhip64"];

static HELD: AtomicI32 = AtomicI32::new(0);
static IS_NOTICED: AtomicBool = AtomicBool::new(false);

/// The innermost of the runtimes on this thread's stack, counted from 1.
fn calling_runtime() -> Option<i32> {
    let mut frames = [std::ptr::null_mut(); 16];
    // SAFETY: the buffer has that length, zeros are a valid `Dl_info`, and a loaded library's name
    // is a string.
    unsafe {
        let count = libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) as usize;
        frames[..count].iter().find_map(|frame| {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(*frame, &mut info) == 0 || info.dli_fname.is_null() {
                return None;
            }
            let file = CStr::from_ptr(info.dli_fname).to_str().ok()?.rsplit('/').next()?;
            RUNTIMES.iter().position(|name| file.starts_with(name)).map(|at| at as i32 + 1)
        })
    }
}

extern "C" fn on_abort(signal: i32) {
    // SAFETY: these calls only ask for ids, and pass the signal on.
    unsafe {
        // On the replay's own thread it is a failed check of the runtime's, and no fault.
        let is_main = libc::syscall(libc::SYS_gettid) == i64::from(libc::getpid());
        if let Some(runtime) = calling_runtime().filter(|_| !is_main) {
            HELD.store(runtime, Ordering::Release);
            std::thread::sleep(PATIENCE);
            while IS_NOTICED.load(Ordering::Acquire) {
                std::thread::sleep(PATIENCE);
            }
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

#[deno_bindgen]
fn amd_hold_aborts() {
    // The first walk of a stack loads the unwinder, which a handler must not do.
    calling_runtime();
    // SAFETY: the handler has the type that a signal's needs, and this library is never unloaded.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as usize) };
}

#[deno_bindgen]
fn amd_held_abort() -> i32 {
    let held = HELD.load(Ordering::Acquire);
    if held != 0 {
        IS_NOTICED.store(true, Ordering::Release);
    }
    held
}
