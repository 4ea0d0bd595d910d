//! The bytes that the last call left for its caller.

use deno_bindgen::deno_bindgen;
use std::cell::RefCell;
use std::io::Result;

thread_local! {
    static REPLY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Leaves a reply, and returns its size.
pub fn reply(bytes: impl Into<Vec<u8>>) -> i32 {
    REPLY.set(bytes.into());
    reply_size_of_last() as i32
}

/// Runs a call that can fail.
pub fn attempt(call: impl FnOnce() -> Result<i32>) -> i32 {
    call().unwrap_or_else(|error| {
        reply(error.to_string());
        -1
    })
}

fn reply_size_of_last() -> u32 {
    REPLY.with_borrow(|reply| reply.len() as u32)
}

#[deno_bindgen]
fn reply_size() -> u32 {
    reply_size_of_last()
}

#[deno_bindgen]
fn reply_take(out: &mut [u8]) {
    out.copy_from_slice(&REPLY.take());
}
