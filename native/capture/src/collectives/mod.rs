//! Work that waits for other processes.

use crate::call::Call;

#[derive(Default)]
pub struct State {}

/// Writes what is still owed about finished work. The device is idle, and a window is about to end.
pub fn flush(_call: Call) {}
