//! Windows: the stretches of a run whose work is recorded. Outside them only state is.

use crate::call::Call;
use crate::cuda::abi::Status;

/// What a call does, as far as windows care.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Runs a kernel or a graph.
    Launch,
    /// Queues other work. Outside a window its handler is skipped.
    Work,
    /// Waits for work. Outside a window its handler is skipped.
    Wait,
    /// Changes what a later window needs to know.
    State,
}

#[derive(Default)]
pub struct State {}

/// Whether work is being recorded. It cannot change during an intercepted call.
pub fn is_open(_call: Call) -> bool {
    true
}

/// While this lives, no window opens or ends. It is for work that takes several calls.
pub struct Steady(());

/// A window that is due opens or ends first, as before a launch.
pub fn steady(_call: Call) -> Steady {
    Steady(())
}

pub fn profiler_api(_call: Call, forward: impl FnOnce() -> Status, _starts: bool) -> Status {
    forward()
}
