//! Virtual memory management: physical memory, and the addresses that a program gives it.

use super::abi::*;
use super::addresses::{Place, Span};
use super::{driver, in_flight, memory};
use crate::call::{Call, returned};
use crate::generated::operations::{CreatePhysical, Map, Unmap};
use crate::session::lock;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Host,
    Imported,
}

/// The physical memory that is not simply this process's device memory.
#[derive(Default)]
pub struct Imports {
    origins: Mutex<FxHashMap<Handle, Origin>>,
    /// Mapped imports, which can be read only once access is granted.
    unread: Mutex<Vec<Span>>,
}

pub unsafe fn create(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    bytes: u64,
    properties: *const PhysicalProperties,
) -> Status {
    const ON_DEVICE: u32 = 1;
    let status = forward();
    let properties = unsafe { properties.as_ref() }.filter(|found| found.location == ON_DEVICE);
    let physical = unsafe { returned(status, out) };
    let origin = properties.is_none().then_some(Origin::Host);
    created(call.ended(status), physical, bytes, properties.map(|found| found.ordinal), origin)
}

pub unsafe fn import(call: Call, forward: impl FnOnce() -> Status, out: *const Handle) -> Status {
    let status = forward();
    created(call.ended(status), unsafe { returned(status, out) }, 0, None, Some(Origin::Imported))
}

fn created(
    call: Call,
    physical: Handle,
    bytes: u64,
    device: Option<u32>,
    origin: Option<Origin>,
) -> Status {
    let mut origins = lock(&call.session.cuda.imports.origins);
    match origin {
        Some(origin) => origins.insert(physical, origin),
        None => origins.remove(&physical),
    };
    drop(origins);
    let mut current = 0;
    driver::current_device(&mut current);
    call.emit(&CreatePhysical { physical, bytes, device: device.unwrap_or(current) })
}

pub fn map(
    call: Call,
    forward: impl FnOnce() -> Status,
    address: u64,
    bytes: u64,
    physical: Handle,
) -> Status {
    let status = forward();
    if status == SUCCESS {
        let (cuda, span) = (&call.session.cuda, Span { start: address, bytes });
        let origin = lock(&cuda.imports.origins).get(&physical).copied();
        if origin == Some(Origin::Host) {
            // The host may have no access to it, so it cannot be read as pinned memory is.
            call.note("host memory from cuMemCreate is replayed without the host's writes to it");
        }
        cuda.addresses.add(span, Place::Device, 0);
        if origin == Some(Origin::Imported) {
            lock(&cuda.imports.unread).push(span);
        }
    }
    call.ended(status).located().emit(&Map { address, bytes, physical })
}

pub fn set_access(call: Call, forward: impl FnOnce() -> Status, start: u64, bytes: u64) -> Status {
    let status = forward();
    if status == SUCCESS {
        for span in take_unread(call, Span { start, bytes }) {
            memory::snapshot(call, span);
        }
    }
    status
}

pub fn unmap(call: Call, forward: impl FnOnce() -> Status, address: u64, bytes: u64) -> Status {
    let span = Span { start: address, bytes };
    take_unread(call, span);
    let removed = call.session.cuda.addresses.remove(span);
    in_flight::forget(call, span);
    let status = call.located().record_ending(forward, &Unmap { address, bytes });
    if status != SUCCESS {
        call.session.cuda.addresses.restore(removed);
    }
    status
}

fn take_unread(call: Call, within: Span) -> Vec<Span> {
    lock(&call.session.cuda.imports.unread).extract_if(.., |span| span.overlaps(within)).collect()
}
