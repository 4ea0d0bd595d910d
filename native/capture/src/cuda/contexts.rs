//! Contexts get small numbers, which every event carries.

use super::abi::*;
use super::{code, driver, in_flight};
use crate::call::{Call, returned};
use crate::generated::operations::{CreateContext, DestroyContext, Device};
use crate::hip::vendor;
use crate::pytorch;
use crate::session::lock;
use crate::this_thread::this_thread;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub struct Contexts {
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    ids: FxHashMap<Handle, u16>,
    primaries: FxHashMap<i32, Handle>,
    described: Vec<u32>,
    last_id: u16,
}

/// Rises when a context ends, since its handle may come back.
static GENERATION: AtomicU64 = AtomicU64::new(1);

/// The number of the thread's current context, or 0.
pub fn current(call: Call) -> u16 {
    let mut handle = 0;
    if driver::current_context(&mut handle) != SUCCESS || handle == 0 {
        return 0;
    }
    let generation = GENERATION.load(Ordering::Acquire);
    match this_thread().last_context.get() {
        (last, seen, id) if last == handle && seen == generation => id,
        _ => {
            let id = number(call, handle);
            this_thread().last_context.set((handle, if id == 0 { 0 } else { generation }, id));
            id
        }
    }
}

pub fn known(call: Call, handle: Handle) -> Option<u16> {
    lock(&call.session.cuda.contexts.table).ids.get(&handle).copied()
}

/// The live contexts, with their numbers.
pub fn all(call: Call) -> Vec<(u16, Handle)> {
    let table = lock(&call.session.cuda.contexts.table);
    table.ids.iter().map(|(handle, id)| (*id, *handle)).collect()
}

fn number(call: Call, handle: Handle) -> u16 {
    let mut table = lock(&call.session.cuda.contexts.table);
    if let Some(id) = table.ids.get(&handle) {
        return *id;
    }
    let mut device = 0;
    if driver::current_device(&mut device) != SUCCESS {
        return 0;
    }
    if !table.described.contains(&device) {
        table.described.push(device);
        describe_device(call.aside(), device);
    }
    let id = table.last_id.checked_add(1).expect("fewer than 65,536 contexts");
    table.last_id = id;
    table.ids.insert(handle, id);
    call.aside().emit_without_context(&CreateContext { id: id.into(), device });
    id
}

fn describe_device(call: Call, ordinal: u32) {
    const MULTIPROCESSORS: u32 = 16;
    const MAJOR: u32 = 75;
    const MINOR: u32 = 76;
    let attribute = |attribute| {
        let mut value = 0;
        driver::device_attribute(&mut value, attribute, ordinal);
        value
    };
    let (mut name, mut bytes, mut version) = ([0u8; 256], 0, 0);
    // SAFETY: the buffer is longer than the length given.
    unsafe { driver::device_name(name.as_mut_ptr(), 255, ordinal) };
    driver::device_bytes(&mut bytes, ordinal);
    driver::version(&mut version);
    let architecture = vendor::architecture(ordinal)
        .unwrap_or_else(|| format!("sm_{}{}", attribute(MAJOR), attribute(MINOR)));
    call.emit_without_context(&Device {
        ordinal,
        name: name.split(|byte| *byte == 0).next().unwrap_or_default(),
        architecture: architecture.as_bytes(),
        multiprocessors: attribute(MULTIPROCESSORS),
        bytes,
        driver: version,
    });
}

pub fn start(forward: impl FnOnce() -> Status) -> Status {
    pytorch::watch_allocator();
    vendor::meet_cuda(forward())
}

pub unsafe fn retain_primary(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    device: i32,
) -> Status {
    // PyTorch may have been loaded after the driver was started.
    let status = start(forward);
    if status == SUCCESS {
        let handle = unsafe { returned(status, out) };
        lock(&call.session.cuda.contexts.table).primaries.insert(device, handle);
    }
    status
}

/// A primary context ends when it is reset, or when its last user releases it.
pub fn release_primary(call: Call, forward: impl FnOnce() -> Status, device: i32) -> Status {
    in_flight::settle(call);
    in_flight::look_at_all_sources(call);
    let status = forward();
    let (mut flags, mut active) = (0, 1);
    driver::primary_state(device, &mut flags, &mut active);
    let primary = lock(&call.session.cuda.contexts.table).primaries.get(&device).copied();
    if let Some(handle) = primary.filter(|_| status == SUCCESS && active == 0) {
        forget(call, handle);
    }
    status
}

pub fn destroy(call: Call, forward: impl FnOnce() -> Status, handle: Handle) -> Status {
    in_flight::settle(call);
    in_flight::look_at_all_sources(call);
    let status = forward();
    if status == SUCCESS {
        forget(call, handle);
    }
    status
}

fn forget(call: Call, handle: Handle) {
    let Some(id) = lock(&call.session.cuda.contexts.table).ids.remove(&handle) else { return };
    GENERATION.fetch_add(1, Ordering::AcqRel);
    for entry in call.session.cuda.addresses.remove_context(id) {
        in_flight::forget(call, entry.span);
    }
    in_flight::forget_context(call, id);
    code::forget_globals(call, id);
    call.emit_without_context(&DestroyContext { id: id.into() });
}
