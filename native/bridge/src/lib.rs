//! What gtrace's TypeScript cannot do itself, or not fast enough: rings, hashing and compression in
//! bulk, exact process control, and symbols. ffi/bridge.ts is the typed face of these calls.
//!
//! deno_bindgen has no strings or results. A call that can fail returns -1 and leaves a message as
//! its reply; a call with a result of unknown size returns the size and leaves that as its reply.

// deno_bindgen's wrappers follow the pointers of the buffers that Deno passes.
#![allow(clippy::not_unsafe_ptr_arg_deref)]

mod amd_aborts;
mod amd_code;
mod bindings;
mod drain;
mod frame;
mod program;
mod reply;
mod rings;
mod store;
mod symbols;
