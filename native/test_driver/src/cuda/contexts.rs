//! Primary and created contexts, the current-context stack, limits and peers.

use super::arguments::{In, Out};
use crate::machine::contexts::Context;
use crate::machine::{Error, Handle, Result, machine, require, wait_for};

/// Stack, printf buffer, heap, synchronisation depth, pending launches, L2 fetch, persisting L2.
const DEFAULT_LIMITS: [u64; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];

fn synchronize(context: Handle<Context>) -> Result {
    wait_for(|machine| {
        let context = machine.context_or_current(context)?;
        machine.outstanding_in_context(context)
    })
}

fn device_of(context: Handle<Context>) -> Result<i32> {
    let mut machine = machine()?;
    let context = machine.context_or_current(context)?;
    Ok(machine.context(context)?.device as i32)
}

fn reset_primary(ordinal: i32) -> Result {
    let context = machine()?.device(ordinal)?.primary_context;
    synchronize(context)?;
    machine()?.reset_context(context)
}

driver_calls!(
    #[since(7000)]
    fn cuDevicePrimaryCtxRetain(context: Out<Handle<Context>>, ordinal: i32) -> Result {
        context.set(machine()?.retain_primary_context(ordinal)?)
    }

    #[since(11000)]
    fn cuDevicePrimaryCtxRelease_v2(ordinal: i32) -> Result {
        let was_last = machine()?.release_primary_context(ordinal)?;
        if was_last { reset_primary(ordinal) } else { Ok(()) }
    }

    #[since(11000)]
    fn cuDevicePrimaryCtxReset_v2(ordinal: i32) -> Result {
        reset_primary(ordinal)
    }

    #[since(11000)]
    fn cuDevicePrimaryCtxSetFlags_v2(ordinal: i32, flags: u32) -> Result {
        let mut machine = machine()?;
        let context = machine.device(ordinal)?.primary_context;
        machine.context(context).map(|context| context.flags = flags)
    }

    #[since(7000)]
    fn cuDevicePrimaryCtxGetState(ordinal: i32, flags: Out<u32>, active: Out<i32>) -> Result {
        let mut machine = machine()?;
        let context = machine.device(ordinal)?.primary_context;
        let context = machine.context(context)?;
        flags.set(context.flags)?;
        active.set(context.active.into())
    }

    #[since(3020)]
    fn cuCtxCreate_v2(context: Out<Handle<Context>>, flags: u32, ordinal: i32) -> Result {
        context.set(machine()?.create_context(ordinal, flags)?)
    }

    #[since(11040)]
    fn cuCtxCreate_v3(
        context: Out<Handle<Context>>,
        _affinities: In<u8>,
        _affinity_count: i32,
        flags: u32,
        ordinal: i32,
    ) -> Result {
        context.set(machine()?.create_context(ordinal, flags)?)
    }

    #[since(12050)]
    fn cuCtxCreate_v4(
        context: Out<Handle<Context>>,
        _parameters: In<u8>,
        flags: u32,
        ordinal: i32,
    ) -> Result {
        context.set(machine()?.create_context(ordinal, flags)?)
    }

    #[since(4000)]
    fn cuCtxDestroy_v2(context: Handle<Context>) -> Result {
        synchronize(context.non_null().ok_or(Error::InvalidValue)?)?;
        machine()?.destroy_context(context)
    }

    #[since(4000)]
    fn cuCtxPushCurrent_v2(context: Handle<Context>) -> Result {
        let mut machine = machine()?;
        machine.context(context)?;
        machine.thread().context_stack.push(context);
        Ok(())
    }

    #[since(4000)]
    fn cuCtxPopCurrent_v2(popped: Out<Handle<Context>>) -> Result {
        popped.set_if_wanted(machine()?.thread().context_stack.pop().ok_or(Error::InvalidContext)?);
        Ok(())
    }

    #[since(4000)]
    fn cuCtxSetCurrent(context: Handle<Context>) -> Result {
        let mut machine = machine()?;
        context.non_null().map(|context| machine.context(context)).transpose()?;
        let stack = &mut machine.thread().context_stack;
        stack.pop();
        stack.extend(context.non_null());
        Ok(())
    }

    #[since(4000)]
    fn cuCtxGetCurrent(context: Out<Handle<Context>>) -> Result {
        context.set(machine()?.thread().context_stack.last().copied().unwrap_or(Handle::NULL))
    }

    #[since(2000)]
    fn cuCtxGetDevice(device: Out<i32>) -> Result {
        device.set(device_of(Handle::NULL)?)
    }

    #[since(13000)]
    fn cuCtxGetDevice_v2(device: Out<i32>, context: Handle<Context>) -> Result {
        device.set(device_of(context)?)
    }

    #[since(7000)]
    fn cuCtxGetFlags(flags: Out<u32>) -> Result {
        flags.set(machine()?.current()?.flags)
    }

    #[since(2000)]
    fn cuCtxSynchronize() -> Result {
        synchronize(Handle::NULL)
    }

    #[since(13000)]
    fn cuCtxSynchronize_v2(context: Handle<Context>) -> Result {
        synchronize(context)
    }

    #[since(3010)]
    fn cuCtxSetLimit(limit: u32, value: u64) -> Result {
        require((limit as usize) < DEFAULT_LIMITS.len(), Error::InvalidValue)?;
        machine()?.current()?.limits.insert(limit, value);
        Ok(())
    }

    #[since(3010)]
    fn cuCtxGetLimit(value: Out<u64>, limit: u32) -> Result {
        let default = DEFAULT_LIMITS.get(limit as usize).ok_or(Error::InvalidValue)?;
        value.set(*machine()?.current()?.limits.get(&limit).unwrap_or(default))
    }

    #[since(4000)]
    fn cuCtxEnablePeerAccess(peer: Handle<Context>, flags: u32) -> Result {
        let mut machine = machine()?;
        require(flags == 0, Error::InvalidValue)?;
        require(machine.context(peer)?.device != machine.current()?.device, Error::InvalidDevice)?;
        require(machine.current()?.peers.insert(peer), Error::PeerAccessAlreadyEnabled)
    }

    #[since(4000)]
    fn cuCtxDisablePeerAccess(peer: Handle<Context>) -> Result {
        require(machine()?.current()?.peers.remove(&peer), Error::PeerAccessNotEnabled)
    }
);
