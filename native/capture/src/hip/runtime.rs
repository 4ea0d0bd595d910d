//! gtrace's own calls into AMD's runtimes. They are never recorded, and leave no error behind.
#![allow(non_snake_case)]

use super::abi::*;
use crate::cuda::abi::*;
use std::cell::Cell;
use std::ffi::{CStr, c_char};

thread_local! {
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub fn is_own_call() -> bool {
    IS_OWN_CALL.get()
}

pub fn as_own_call(call: impl FnOnce() -> Status) -> Status {
    let before = IS_OWN_CALL.replace(true);
    let status = call();
    IS_OWN_CALL.set(before);
    status
}

/// Each function answers `NOT_FOUND` on a runtime that lacks it. Numbers stand for the pointers that
/// are only passed on. scripts/generate/hip_headers.ts holds each line against AMD's headers.
macro_rules! calls {
    ($around:path; $($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        pub fn $name($($parameter: $type),*) -> Status {
            use $crate::hip::{names, runtime};
            use std::ffi::{CString, c_void};
            use std::sync::atomic::AtomicPtr;
            static SLOT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            let find = || names::in_runtime(&CString::new(stringify!($name)).ok()?);
            let Some(code) = $crate::symbols::cached(&SLOT, find) else { return NOT_FOUND };
            // SAFETY: the signature is that of AMD's header.
            let function: extern "C" fn($($type),*) -> Status = unsafe { std::mem::transmute(code) };
            $around(|| runtime::as_own_call(|| function($($parameter),*)))
        }
    )*};
}
pub(super) use calls;

/// Those that may change the last error, or do not know of it.
pub mod bare {
    use super::*;

    fn directly(call: impl FnOnce() -> Status) -> Status {
        call()
    }

    calls! { directly;
        hipGetLastError();
        hipPeekAtLastError();
        hipDeviceGet(out: &mut i32, ordinal: i32);
        hsa_amd_pointer_info(address: u64, out: &mut HsaPointer, allocate: usize, count: usize, agents: usize);
        hsa_agent_get_info(agent: Handle, attribute: u32, out: &mut u32);
    }
}

calls! { super::last_error::preserve;
    hipGetDevice(out: &mut u32);
    hipSetDevice(ordinal: u32);
    hipGetDevicePropertiesR0600(out: &mut Properties, ordinal: u32);
    hipDeviceGetAttribute(out: &mut u32, attribute: u32, ordinal: u32);
    hipMalloc(out: &mut u64, bytes: u64);
    hipMemsetAsync(address: u64, value: i32, bytes: u64, stream: Handle);
    hipMemcpyDtoHAsync(target: u64, source: u64, bytes: u64, stream: Handle);
    hipPointerGetAttributes(out: &mut PointerAttributes, address: u64);
    hipMemGetAddressRange(start: &mut u64, bytes: &mut u64, address: u64);
    hipGetSymbolAddress(out: &mut u64, symbol: Handle);
    hipModuleGetGlobal(address: &mut u64, bytes: &mut u64, module: Handle, name: &c_char);
    hipKernelGetName(out: &mut *const c_char, kernel: Handle);
    hipStreamQuery(stream: Handle);
    hipStreamSynchronize(stream: Handle);
    hipLaunchHostFunc(stream: Handle, function: usize, data: usize);
    hipEventRecord(event: Handle, stream: Handle);
    hipStreamGetCaptureInfo_v2(stream: Handle, status: &mut u32, id: &mut u64, graph: &mut Handle, last: &mut *const Handle, count: &mut usize);
    hipGraphGetEdges(graph: Handle, from: usize, to: usize, count: usize);
    hipGraphNodeGetType(node: Handle, out: &mut u32);
    hipGraphKernelNodeGetParams(node: Handle, out: &mut KernelParameters);
    hipGraphMemsetNodeGetParams(node: Handle, out: &mut FillParameters);
    hipGraphClone(out: &mut Handle, graph: Handle);
    hipGraphDestroy(graph: Handle);
    hipGraphExecUpdate(executable: Handle, graph: Handle, failed: &mut Handle, result: &mut u32);
    hipGraphExecMemcpyNodeSetParams1D(executable: Handle, node: Handle, target: u64, source: u64, bytes: u64, kind: u32);
}

/// Empty if there is no such device.
pub fn target_of(ordinal: u32) -> String {
    let mut properties = Properties::EMPTY;
    hipGetDevicePropertiesR0600(&mut properties, ordinal);
    CStr::from_bytes_until_nul(&properties.target).unwrap_or_default().to_string_lossy().into()
}

/// HIP has one context for each device, so a context's handle is made up from its ordinal.
pub fn current_context() -> Handle {
    let mut ordinal = 0;
    if hipGetDevice(&mut ordinal) == SUCCESS { Handle::from(ordinal) + 1 } else { 0 }
}
