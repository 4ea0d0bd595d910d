//! Work that waits for other processes. Replay has no peers, so it does not run such work: capture
//! copies out what the work left in memory, in stream order and with no wait on the host.

mod binding;
mod graph_taps;
mod groups;
mod kernels;
mod nccl;
mod sharing;
mod staging;
mod taps;

pub use binding::choose_dlsym;
pub use graph_taps::{GraphTaps, describe_copy_node, destroy_graph};
pub use groups::{is_called_by_library, is_launching, is_library_work};
pub use kernels::{Substitution, describe_library_node, describe_shared_node, meet_kernel};
pub use sharing::{after_transfer, forget};

use crate::call::Call;
use crate::session::lock;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

#[derive(Default)]
pub struct State {
    captured: graph_taps::Captured,
    kernels: kernels::CapturedKernels,
    unlaunched: groups::Unlaunched,
    /// By communicator.
    places: Mutex<FxHashMap<usize, binding::Place>>,
    staging: staging::Staging,
    tables: sharing::Tables,
    warned: Mutex<Vec<&'static str>>,
}

/// Warns of the first `what` that has this `problem`.
fn warn_once(call: Call, what: impl FnOnce() -> String, problem: &'static str) {
    let mut warned = lock(&call.session.collectives.warned);
    if !warned.contains(&problem) {
        warned.push(problem);
        drop(warned);
        call.note(&format!("{} {problem}", what()));
    }
}
