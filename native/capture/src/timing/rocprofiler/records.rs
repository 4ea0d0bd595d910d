//! What the SDK hands to a tool. api/hip_abi.ts has the layouts and the constants.

use crate::generated::hip_abi::*;
use std::ffi::c_char;

/// A callback's record. Version 1 of the SDK put a word before `rest`'s fields.
#[repr(C)]
pub struct Callback {
    context: u64,
    thread: u64,
    pub correlation: u64,
    external: u64,
    pub rest: [u64; 4],
}

pub struct Step {
    pub operation: u32,
    pub is_entering: bool,
    pub payload: usize,
}

impl Callback {
    /// `kind` is what the listener was registered for. The added word is a correlation id, which is
    /// never so large as to look like a kind with an operation above it.
    pub fn step(&self, kind: u32) -> Step {
        let is_short = self.rest[0] as u32 == kind && self.rest[0] >> 32 != 0;
        let [what, phase, payload] = [0, 1, 2].map(|at| self.rest[at + usize::from(!is_short)]);
        let operation = (what >> 32) as u32;
        Step { operation, is_entering: phase as u32 == ENTERING, payload: payload as usize }
    }
}

#[repr(C)]
pub struct KernelSymbol {
    size: u64,
    pub id: u64,
    code_object: u64,
    pub name: *const c_char,
}

#[repr(C)]
pub struct Header {
    pub category: u32,
    pub kind: u32,
    pub record: *const Record,
}

/// The start of a dispatch's or a copy's record.
#[repr(C)]
pub struct Record {
    size: u64,
    kind: [u32; 2],
    pub correlation: u64,
    external: u64,
    thread: u64,
    pub start: u64,
    pub end: u64,
}

#[repr(C)]
pub struct Dispatch {
    pub common: Record,
    size_agent_and_queue: [u64; 3],
    pub kernel: u64,
}

#[repr(C)]
pub struct Tool {
    pub size: usize,
    pub initialize: extern "C" fn() -> i32,
    pub finalize: extern "C" fn(),
    pub data: usize,
}
