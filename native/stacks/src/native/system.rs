//! The unwinder that C++ exceptions use: slow, but it knows every kind of frame.

use std::ffi::{c_int, c_void};

const NO_REASON: c_int = 0;
const END_OF_STACK: c_int = 5;

type Step = unsafe extern "C" fn(context: *mut c_void, visit: *mut c_void) -> c_int;
type Visitor<'a> = &'a mut dyn FnMut(usize) -> bool;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: Step, visit: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, interrupted: *mut c_int) -> usize;
}

/// Visits return addresses, innermost first, until `visit` returns false.
pub fn backtrace(mut visit: Visitor) {
    // SAFETY: `visit` outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

unsafe extern "C" fn step(context: *mut c_void, visit: *mut c_void) -> c_int {
    let mut interrupted = 0;
    // SAFETY: the unwinder passes a valid context, and the pointer that `backtrace` gave it.
    let go_on = unsafe {
        let address = _Unwind_GetIPInfo(context, &mut interrupted);
        // A frame that a signal interrupted is at its instruction, not after it.
        (*visit.cast::<Visitor>())(address.wrapping_add(usize::from(interrupted != 0)))
    };
    if go_on { NO_REASON } else { END_OF_STACK }
}
