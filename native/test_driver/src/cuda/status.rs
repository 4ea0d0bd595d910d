//! CUDA's numbers and names for errors.

use super::arguments::Out;
use crate::machine::{Error, Result};
use std::ffi::{CStr, c_char};

const UNKNOWN: i32 = 999;

#[rustfmt::skip]
const ERRORS: &[(Error, i32, &CStr, &CStr)] = &[
    (Error::InvalidValue, 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
    (Error::OutOfMemory, 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
    (Error::NotInitialized, 3, c"CUDA_ERROR_NOT_INITIALIZED", c"the driver is not initialised"),
    (Error::NoDevice, 100, c"CUDA_ERROR_NO_DEVICE", c"no device"),
    (Error::InvalidDevice, 101, c"CUDA_ERROR_INVALID_DEVICE", c"no such device"),
    (Error::InvalidImage, 200, c"CUDA_ERROR_INVALID_IMAGE", c"invalid code image"),
    (Error::InvalidContext, 201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid context"),
    (Error::NoBinaryForDevice, 209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no code for this device"),
    (Error::FileNotFound, 301, c"CUDA_ERROR_FILE_NOT_FOUND", c"file not found"),
    (Error::OperatingSystem, 304, c"CUDA_ERROR_OPERATING_SYSTEM", c"a system call failed"),
    (Error::InvalidHandle, 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid handle"),
    (Error::IllegalState, 401, c"CUDA_ERROR_ILLEGAL_STATE", c"not allowed in this state"),
    (Error::LossyQuery, 402, c"CUDA_ERROR_LOSSY_QUERY", c"the answer would be incomplete"),
    (Error::NotFound, 500, c"CUDA_ERROR_NOT_FOUND", c"name not found"),
    (Error::NotReady, 600, c"CUDA_ERROR_NOT_READY", c"not ready"),
    (Error::IllegalAddress, 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"illegal memory access"),
    (Error::PeerAccessAlreadyEnabled, 704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", c"already a peer"),
    (Error::PeerAccessNotEnabled, 705, c"CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", c"not a peer"),
    (Error::ContextDestroyed, 709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"destroyed context"),
    (Error::AssertionFailed, 710, c"CUDA_ERROR_ASSERT", c"device-side assertion failed"),
    (Error::AlreadyRegistered, 712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", c"already registered"),
    (Error::NotRegistered, 713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"not registered"),
    (Error::MisalignedAddress, 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned address"),
    (Error::NotPermitted, 800, c"CUDA_ERROR_NOT_PERMITTED", c"not permitted"),
    (Error::NotSupported, 801, c"CUDA_ERROR_NOT_SUPPORTED", c"not supported"),
    (Error::CaptureUnsupported, 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", c"not while capturing"),
    (Error::CaptureInvalidated, 901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", c"the capture failed"),
    (Error::CaptureMerge, 902, c"CUDA_ERROR_STREAM_CAPTURE_MERGE", c"would merge two captures"),
    (Error::CaptureUnmatched, 903, c"CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", c"begun on another stream"),
    (Error::CaptureUnjoined, 904, c"CUDA_ERROR_STREAM_CAPTURE_UNJOINED", c"a fork was not joined"),
    (Error::CaptureIsolation, 905, c"CUDA_ERROR_STREAM_CAPTURE_ISOLATION", c"waits for outside work"),
    (Error::CaptureImplicit, 906, c"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", c"involves the legacy stream"),
    (Error::CapturedEvent, 907, c"CUDA_ERROR_CAPTURED_EVENT", c"the event belongs to a capture"),
    (Error::CaptureWrongThread, 908, c"CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", c"begun by another thread"),
    (Error::UpdateFailed, 910, c"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", c"the graphs differ"),
    (Error::Unknown, 999, c"CUDA_ERROR_UNKNOWN", c"unknown error"),
];

pub fn code(error: Error) -> i32 {
    ERRORS.iter().find(|row| row.0 == error).map_or(UNKNOWN, |row| row.1)
}

fn name_and_meaning(code: i32) -> Option<[&'static CStr; 2]> {
    let error = ERRORS.iter().find(|row| row.1 == code).map(|row| [row.2, row.3]);
    error.or((code == 0).then_some([c"CUDA_SUCCESS", c"no error"]))
}

fn answer(output: Out<*const c_char>, text: Option<&'static CStr>) -> Result {
    output.set(text.map_or(std::ptr::null(), CStr::as_ptr))?;
    text.map(drop).ok_or(Error::InvalidValue)
}

driver_calls!(
    #[since(6000)]
    fn cuGetErrorName(code: i32, name: Out<*const c_char>) -> Result {
        answer(name, name_and_meaning(code).map(|[name, _]| name))
    }

    #[since(6000)]
    fn cuGetErrorString(code: i32, meaning: Out<*const c_char>) -> Result {
        answer(meaning, name_and_meaning(code).map(|[_, meaning]| meaning))
    }
);
