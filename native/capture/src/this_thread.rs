//! What every call needs to know about its thread, in one cache line.
//!
//! In a shared library each use of a `thread_local!` calls the loader. This has a fixed distance
//! from the thread pointer instead, which a library that is preloaded can always have.

use crate::cuda::abi::Handle;
use std::arch::{asm, global_asm};
use std::cell::Cell;

/// It starts as zeros.
#[repr(C, align(64))]
pub struct ThisThread {
    /// The kernel's number for it, once asked for.
    pub id: Cell<u32>,
    /// Calls that the driver or a profiler makes inside a call belong to that call.
    pub is_in_call: Cell<bool>,
    /// The window that has been told of its open ranges, or 0.
    pub ranges_window: Cell<u32>,
    /// How many times over it is inside the windows' gate.
    pub gate_depth: Cell<u32>,
    /// The size that PyTorch's allocator is being asked for, or 0.
    pub requested_bytes: Cell<u64>,
    /// A handle, the generation of contexts in which it was looked up, and its number.
    pub last_context: Cell<(Handle, u64, u16)>,
}

global_asm!(
    ".pushsection .tbss.gtrace_this_thread, \"awT\", @nobits",
    ".globl gtrace_this_thread",
    ".hidden gtrace_this_thread",
    ".type gtrace_this_thread, @tls_object",
    ".balign {align}",
    "gtrace_this_thread: .zero {bytes}",
    ".popsection",
    align = const align_of::<ThisThread>(),
    bytes = const size_of::<ThisThread>(),
);

/// The cells keep the reference from reaching another thread, and so from outliving this one.
#[inline(always)]
pub fn this_thread() -> &'static ThisThread {
    let address: *const ThisThread;
    // SAFETY: this is the ABI's initial-exec access, and zeros are valid in every field.
    unsafe {
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + gtrace_this_thread@gottpoff]",
            out(reg) address,
            options(pure, nomem, nostack),
        );
        &*address
    }
}
