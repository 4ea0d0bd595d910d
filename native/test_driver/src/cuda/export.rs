//! Turns plain functions into exported driver calls.

use super::status;
use crate::machine::{Error, Result};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// One ABI of a call, as `cuGetProcAddress` finds it.
pub struct Call {
    pub symbol: &'static str,
    /// The first CUDA version in which the call's plain name means this symbol.
    pub since: i32,
    /// The function, then its per-thread default stream variant if it has one.
    pub variants: &'static [*const ()],
}

thread_local!(static IN_PER_THREAD_VARIANT: Cell<bool> = const { Cell::new(false) });

/// Whether the null stream means the thread's own in the call that is running.
pub fn in_per_thread_variant() -> bool {
    IN_PER_THREAD_VARIANT.get()
}

/// Runs a call's body. No panic leaves it.
pub fn enter(per_thread: bool, body: impl FnOnce() -> Result) -> i32 {
    IN_PER_THREAD_VARIANT.set(per_thread);
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or(Err(Error::Unknown))
        .map_or_else(status::code, |()| 0)
}

/// Exports each function and lists them all in `CALLS`. `#[since(VERSION, NAME)]` also exports
/// the body as NAME, the per-thread default stream variant. A function may leave out trailing
/// parameters that it ignores, since the caller cleans them up.
macro_rules! driver_calls {
    ($(
        #[since($since:literal $(, $per_thread:ident)?)]
        fn $name:ident $parameters:tt -> $result:ty $body:block
    )*) => {
        $(
            driver_calls!(@export $name, false, $parameters, $result, $body);
            $(driver_calls!(@export $per_thread, true, $parameters, $result, $body);)?
        )*
        pub const CALLS: &[super::export::Call] = &[$(super::export::Call {
            symbol: stringify!($name),
            since: $since,
            variants: &[$name as *const () $(, $per_thread as *const ())?],
        }),*];
    };
    (@export $name:ident, $per_thread:literal, $parameters:tt, $result:ty, $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters -> i32 {
            super::export::enter($per_thread, || -> $result { $body })
        }
    };
}
