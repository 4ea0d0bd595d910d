//! HIP, as a thin layer over CUDA's handlers. A program's calls arrive through [`tables`] or this
//! library's exports and are put in CUDA's terms; the handlers' own calls leave through
//! [`stand_ins`]. docs/hip.md has the runtime's habits that matter here.

pub mod abi;
pub mod aborts;
pub mod code;
pub mod copies;
pub mod graphs;
pub mod last_error;
pub mod launches;
pub mod names;
mod pointers;
pub mod runtime;
pub mod stand_ins;
pub mod tables;
pub mod vendor;

use crate::call::Call;
use crate::cuda::abi::{Handle, Status};
use crate::generated::operations::Unsupported;
use crate::hook::{EXPORTED, PER_THREAD};
use crate::session::Session;
use crate::timing;
use crate::window::Effect;
use std::cell::Cell;
use tables::Table;

/// Makes the program's call. One type serves all shims, so each handler is compiled once for HIP.
pub type Forward<'a> = &'a dyn Fn() -> Status;

/// Those of api/hip_recorded.ts.
const CALL_IDS: std::ops::Range<u16> = 3000..4000;

pub const MASKED_WAIT: Unsupported<'static> = Unsupported { name: b"a wait for a masked value" };

/// Whether this is the one place at which a call is seen. An export leads on to the table.
pub fn is_seen_here(route: usize, table: Table) -> bool {
    !runtime::is_own_call()
        && Session::current().is_some()
        && !(route & EXPORTED != 0 && table.is_taken())
}

/// Runs a shim's handler, as [`Call::intercept`] does.
pub fn intercept(
    id: u16,
    effect: Effect,
    route: usize,
    outcome: &Cell<Option<Status>>,
    forward: Forward,
    handler: &dyn Fn(Call) -> Status,
) -> Status {
    if !is_seen_here(route, Table::Runtime) || !vendor::claim() {
        return forward();
    }
    Call::intercept(id, effect, route & PER_THREAD != 0, outcome, forward, |call| {
        code::introduce(call);
        handler(call)
    })
}

/// Whether a call that cannot be replayed is to be counted here. Any that is not HIP's is.
pub fn is_counted_here(symbol: &str, is_exported: bool) -> bool {
    !symbol.starts_with("hip")
        || is_seen_here(if is_exported { EXPORTED } else { 0 }, Table::Runtime) && vendor::claim()
}

pub fn timed(call: Call, forward: Forward, stream: Handle) -> impl FnOnce() -> Status {
    move || timing::work(call, forward, stream)
}
