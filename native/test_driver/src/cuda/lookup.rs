//! `cuGetProcAddress`: from a plain name and a CUDA version to one ABI of a call.

use super::arguments::{In, Out};
use super::export::Call;
use super::{FAMILIES, VERSION};
use crate::machine::{Error, Result, require};
use std::ffi::c_char;

const PER_THREAD_DEFAULT_STREAM: u64 = 2;

#[repr(i32)]
#[derive(Clone, Copy)]
enum Outcome {
    Found = 0,
    NoSuchName = 1,
    VersionTooOld = 2,
}

fn plain_name(call: &Call) -> &str {
    call.symbol.split_once("_v").map_or(call.symbol, |(name, _)| name)
}

fn look_up(name: In<c_char>, version: i32, flags: u64) -> Result<(*const (), Outcome)> {
    require(version <= VERSION && flags <= PER_THREAD_DEFAULT_STREAM, Error::InvalidValue)?;
    let name = name.text()?.to_bytes();
    let calls = FAMILIES.iter().copied().flatten();
    let mut named = calls.filter(|call| plain_name(call).as_bytes() == name).peekable();
    let missing = if named.peek().is_some() { Outcome::VersionTooOld } else { Outcome::NoSuchName };
    let newest = named.filter(|call| call.since <= version).max_by_key(|call| call.since);
    let function = newest.and_then(|call| match flags {
        PER_THREAD_DEFAULT_STREAM => call.variants.last(),
        _ => call.variants.first(),
    });
    Ok(function.map_or((std::ptr::null(), missing), |&function| (function, Outcome::Found)))
}

/// For the stand-ins for AMD's libraries, whose calls gtrace must not see. Null if there is none.
#[unsafe(no_mangle)]
extern "C" fn gtraceTestFind(symbol: In<c_char>) -> *const () {
    let symbol = symbol.text().map_or("", |text| text.to_str().unwrap_or_default());
    let (plain, variant) = symbol.strip_suffix("_ptsz").map_or((symbol, 0), |plain| (plain, 1));
    let call = FAMILIES.iter().copied().flatten().find(|call| call.symbol == plain);
    call.and_then(|call| call.variants.get(variant).copied()).unwrap_or(std::ptr::null())
}

driver_calls!(
    #[since(11030)]
    fn cuGetProcAddress(
        name: In<c_char>,
        found: Out<*const ()>,
        version: i32,
        flags: u64,
    ) -> Result {
        let (function, _) = look_up(name, version, flags)?;
        found.set(function)?;
        require(!function.is_null(), Error::NotFound)
    }

    #[since(12000)]
    fn cuGetProcAddress_v2(
        name: In<c_char>,
        found: Out<*const ()>,
        version: i32,
        flags: u64,
        outcome: Out<Outcome>,
    ) -> Result {
        let (function, how) = look_up(name, version, flags)?;
        outcome.set_if_wanted(how);
        found.set(function)
    }
);
