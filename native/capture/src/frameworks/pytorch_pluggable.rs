//! The blocks of an allocator that a program has put in place of PyTorch's, as RMM does. Such an
//! allocator reports nothing to the profiler, so this library stands in front of the exported
//! methods that call it. A `MemPool`'s allocator has the same class, but what it hands out are
//! segments, whose blocks PyTorch's own allocator reports.

use super::pytorch::allocator_variable;
use super::pytorch_allocators::{ALLOCATE_CALL, FREE_CALL};
use super::pytorch_tensors;
use crate::call::Call;
use crate::generated::operations::{AllocateBlock, SharePool};
use crate::os::original::Original;
use crate::os::symbols::{self, Code};
use crate::session::PerProcess;
use crate::tracking::quarantine::room::{self, Gap};
use crate::tracking::{addresses, blocks};
use std::ffi::c_void;
use std::mem::transmute;
use std::sync::Once;
use std::sync::atomic::AtomicPtr;

/// Exports `$handler` under a mangled name. It is given the function that it stands in front of.
macro_rules! stand_before {
    ($member:literal, $handler:ident($($name:ident: $type:ty),*) -> $result:ty) => {
        const _: () = {
            #[unsafe(export_name = concat!("_ZN5torch4cuda22CUDAPluggableAllocator", $member))]
            unsafe extern "C-unwind" fn enter($($name: $type),*) -> $result {
                static REAL: Original =
                    Original::new(concat!("_ZN5torch4cuda22CUDAPluggableAllocator", $member, "\0"));
                type Real = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: the mangled name fixes the signature, and these are the caller's words.
                unsafe { $handler($($name,)* || transmute::<Code, Real>(REAL.get())($($name),*)) }
            }
        };
    };
}

stand_before!(
    "22CUDAPluggableAllocator6mallocEmaP11CUstream_st",
    malloc(this: usize, bytes: u64, device: i8, stream: usize) -> u64
);
stand_before!(
    "22CUDAPluggableAllocator6mallocEmaP12ihipStream_t",
    malloc(this: usize, bytes: u64, device: i8, stream: usize) -> u64
);
stand_before!("22CUDAPluggableAllocator10raw_deleteEPv", delete(this: usize, address: u64) -> ());
// Some versions, such as 2.7, free a tensor through this.
stand_before!("36CUDAPluggableAllocatorDeleterContext4freeEv", free(context: *const Deleter) -> ());

/// How a `CUDAPluggableAllocatorDeleterContext` begins.
#[repr(C)]
struct Deleter {
    function: [usize; 4],
    address: u64,
}

/// Runs before the allocator's first block.
struct Start(Once);

impl Default for Start {
    fn default() -> Start {
        Start(Once::new())
    }
}

unsafe fn malloc(this: usize, bytes: u64, _: i8, _: usize, real: impl FnOnce() -> u64) -> u64 {
    if !is_current(this) {
        return real();
    }
    let was_recording = describe_pool_once(|call| addresses::of(call).has_device_memory());
    let address = real();
    if !was_recording {
        // The allocator may have made the process's first driver call, so it had no memory before.
        describe_pool_once(|_| false);
    }
    if address != 0 && bytes > 0 {
        let tensor = pytorch_tensors::being_allocated(bytes);
        let block = AllocateBlock { address, bytes, exact: 1, tensor };
        if !blocks::try_defer(&block) {
            observe(ALLOCATE_CALL, |call| blocks::allocated(call, block));
        }
    }
    address
}

unsafe fn delete(this: usize, address: u64, real: impl FnOnce()) {
    if is_current(this) {
        freed(address);
    }
    real()
}

/// # Safety
/// `context` is live.
unsafe fn free(context: *const Deleter, real: impl FnOnce()) {
    freed(unsafe { (*context).address });
    real()
}

/// Before the allocator has it back, since another thread may then be given the same address.
fn freed(address: u64) {
    if address != 0 {
        observe(FREE_CALL, |call| blocks::freed(call, address));
    }
}

/// Returns whether `record` was called, which it is only during a recording.
fn observe(id: u16, record: impl FnOnce(Call)) -> bool {
    Call::observe(id, |call| call.session.open_channel().map(|_| record(call))).flatten().is_some()
}

/// Whether this is the allocator that tensors come from.
fn is_current(allocator: usize) -> bool {
    static VARIABLE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: the variable is a pointer, in a library that stays loaded.
    symbols::cached(&VARIABLE, allocator_variable)
        .is_some_and(|variable| unsafe { *variable.cast::<usize>() } == allocator)
}

/// Does nothing until the recording has begun, and returns whether it has.
fn describe_pool_once(had_device_memory: impl FnOnce(Call) -> bool) -> bool {
    static START: PerProcess<Start> = PerProcess::new();
    observe(ALLOCATE_CALL, |call| {
        START.get(call.session).0.call_once(|| describe_pool(call, had_device_memory(call)));
    })
}

/// A pool that was there before PyTorch asked for anything may serve other libraries, whose blocks
/// are not seen. RMM is made for that, and may start empty.
fn describe_pool(call: Call, had_device_memory: bool) {
    if had_device_memory || symbols::loaded(b"librmm").is_some() {
        call.emit_without_context(&SharePool {});
    }
    if room::limit() > 0 {
        room::report(call, Gap::UnknownPool);
    }
}
