//! What the driver knows about an address.

use super::arguments::{In, Out};
use crate::machine::memory::{Allocation, Kind, Memory};
use crate::machine::{Error, Result, machine, require};

const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const MAPPED: u32 = 13;
const ACCESS: u32 = 16;
const POOL: u32 = 17;

const READ_WRITE: u64 = 3;

pub const HOST_MEMORY: u32 = 1;
pub const DEVICE_MEMORY: u32 = 2;

fn attribute_value(memory: &Memory, found: Allocation, address: u64, attribute: u32) -> u64 {
    // The range of mapped memory is its whole reservation.
    let reservation = memory.reservation_at(address).map(|it| (it.start, it.bytes));
    let (start, bytes) = reservation.unwrap_or((found.start, found.bytes));
    match (attribute, found.kind) {
        (CONTEXT, _) => found.context.bits(),
        // As with driver 580, a host pool's memory is not reported as the host's.
        (MEMORY_TYPE, Kind::Pooled(..)) => DEVICE_MEMORY.into(),
        (MEMORY_TYPE, _) if found.is_on_host() => HOST_MEMORY.into(),
        (MEMORY_TYPE, _) => DEVICE_MEMORY.into(),
        (DEVICE_POINTER, _) => address,
        (HOST_POINTER, _) if found.is_on_host() || found.is_managed() => address,
        (SYNC_MEMOPS, _) => found.synchronizes.into(),
        (BUFFER_ID, _) => found.id,
        (IS_MANAGED, _) => found.is_managed().into(),
        (MAPPED, _) => 1,
        (DEVICE_ORDINAL, _) => found.device as u64,
        (RANGE_START, _) => start,
        (RANGE_SIZE, _) => bytes,
        (ACCESS, Kind::Mapped | Kind::MappedHost) => {
            READ_WRITE * u64::from(memory.is_accessible(found.start, found.start + 1))
        }
        (ACCESS, _) => READ_WRITE,
        (POOL, Kind::Pooled(pool, _)) => pool.bits(),
        _ => 0,
    }
}

fn store(output: Out<u64>, attribute: u32, value: u64) -> Result {
    match attribute {
        MEMORY_TYPE | SYNC_MEMOPS | IS_MANAGED | DEVICE_ORDINAL | MAPPED | ACCESS => {
            output.cast().set(value as u32)
        }
        CONTEXT | DEVICE_POINTER | HOST_POINTER | BUFFER_ID | RANGE_START | RANGE_SIZE | POOL => {
            output.set(value)
        }
        _ => Err(Error::InvalidValue),
    }
}

driver_calls!(
    #[since(4000)]
    fn cuPointerGetAttribute(output: Out<u64>, attribute: u32, address: u64) -> Result {
        let memory = &machine()?.memory;
        let found = memory.find(address).ok_or(Error::InvalidValue)?;
        match attribute_value(memory, found, address, attribute) {
            0 if attribute == HOST_POINTER => Err(Error::InvalidValue),
            value => store(output, attribute, value),
        }
    }

    #[since(7000)]
    fn cuPointerGetAttributes(
        count: u32,
        attributes: In<u32>,
        outputs: In<Out<u64>>,
        address: u64,
    ) -> Result {
        let memory = &machine()?.memory;
        let found = memory.find(address);
        (0..count as usize).try_for_each(|index| {
            let attribute = attributes.at(index)?;
            let value = found.map_or(0, |found| attribute_value(memory, found, address, attribute));
            store(outputs.at(index)?, attribute, value)
        })
    }

    #[since(3020)]
    fn cuMemGetAddressRange_v2(start: Out<u64>, bytes: Out<u64>, address: u64) -> Result {
        let found = machine()?.memory.find(address).ok_or(Error::NotFound)?;
        start.set_if_wanted(found.start);
        bytes.set_if_wanted(found.bytes);
        Ok(())
    }

    #[since(6000)]
    fn cuPointerSetAttribute(value: In<u32>, attribute: u32, address: u64) -> Result {
        require(attribute == SYNC_MEMOPS, Error::InvalidValue)?;
        let memory = &mut machine()?.memory;
        let found = memory.find(address).ok_or(Error::InvalidValue)?;
        memory.remember(Allocation { synchronizes: value.get()? != 0, ..found });
        Ok(())
    }
);
