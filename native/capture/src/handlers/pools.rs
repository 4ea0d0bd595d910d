//! Which stream-ordered pools hold host memory. CUDA's pointer attributes do not tell.

use crate::call::Call;
use crate::driver::abi::*;
use crate::os::locks::lock;
use crate::session::PerProcess;
use rustc_hash::FxHashSet;
use std::mem::offset_of;
use std::sync::Mutex;

static ON_HOST: PerProcess<Mutex<FxHashSet<Handle>>> = PerProcess::new();

pub unsafe fn create(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    properties: *const PhysicalProperties,
) -> Status {
    let location = properties.wrapping_byte_add(offset_of!(PhysicalProperties, location));
    unsafe { of_location(call, forward, out, location.cast()) }
}

/// For a call that gives the pool of a `CUmemLocation`, whose first word is its type.
pub unsafe fn of_location(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    location: *const u32,
) -> Status {
    const HOST_LOCATIONS: [u32; 3] = [2, 3, 4];
    let status = forward();
    if status == SUCCESS {
        let (pool, location) = unsafe { (*out, *location) };
        let mut pools = lock(ON_HOST.get(call.session));
        // A new pool may have the handle of one that was destroyed.
        _ = if HOST_LOCATIONS.contains(&location) {
            pools.insert(pool)
        } else {
            pools.remove(&pool)
        };
    }
    status
}

pub fn is_on_host(call: Call, pool: Handle) -> bool {
    ON_HOST.get_if_created(call.session).is_some_and(|pools| lock(pools).contains(&pool))
}
