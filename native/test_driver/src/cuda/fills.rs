//! The `cuMemset` family.

use super::streams::StreamName;
use crate::machine::Result;
use crate::machine::execution::copy::Blocking;
use crate::machine::execution::fill::{Fill, fill};

fn rows<T: Into<u32>>(target: u64, pitch: u64, value: T, width: u64, rows: u64) -> Fill {
    Fill { target, pitch, value: value.into(), element_bytes: size_of::<T>() as u32, width, rows }
}

fn synchronous(rows: Fill) -> Result {
    fill(rows, StreamName::DEFAULT.handle()?, Blocking::Synchronous)
}

fn asynchronous(rows: Fill, stream: StreamName) -> Result {
    fill(rows, stream.handle()?, Blocking::Asynchronous)
}

driver_calls!(
    #[since(3020, cuMemsetD8_v2_ptds)]
    fn cuMemsetD8_v2(target: u64, value: u8, count: u64) -> Result {
        synchronous(rows(target, 0, value, count, 1))
    }

    #[since(3020, cuMemsetD8Async_ptsz)]
    fn cuMemsetD8Async(target: u64, value: u8, count: u64, stream: StreamName) -> Result {
        asynchronous(rows(target, 0, value, count, 1), stream)
    }

    #[since(3020, cuMemsetD16_v2_ptds)]
    fn cuMemsetD16_v2(target: u64, value: u16, count: u64) -> Result {
        synchronous(rows(target, 0, value, count, 1))
    }

    #[since(3020, cuMemsetD16Async_ptsz)]
    fn cuMemsetD16Async(target: u64, value: u16, count: u64, stream: StreamName) -> Result {
        asynchronous(rows(target, 0, value, count, 1), stream)
    }

    #[since(3020, cuMemsetD32_v2_ptds)]
    fn cuMemsetD32_v2(target: u64, value: u32, count: u64) -> Result {
        synchronous(rows(target, 0, value, count, 1))
    }

    #[since(3020, cuMemsetD32Async_ptsz)]
    fn cuMemsetD32Async(target: u64, value: u32, count: u64, stream: StreamName) -> Result {
        asynchronous(rows(target, 0, value, count, 1), stream)
    }

    #[since(3020, cuMemsetD2D8_v2_ptds)]
    fn cuMemsetD2D8_v2(target: u64, pitch: u64, value: u8, width: u64, height: u64) -> Result {
        synchronous(rows(target, pitch, value, width, height))
    }

    #[since(3020, cuMemsetD2D8Async_ptsz)]
    fn cuMemsetD2D8Async(
        target: u64,
        pitch: u64,
        value: u8,
        width: u64,
        height: u64,
        stream: StreamName,
    ) -> Result {
        asynchronous(rows(target, pitch, value, width, height), stream)
    }

    #[since(3020, cuMemsetD2D16_v2_ptds)]
    fn cuMemsetD2D16_v2(target: u64, pitch: u64, value: u16, width: u64, height: u64) -> Result {
        synchronous(rows(target, pitch, value, width, height))
    }

    #[since(3020, cuMemsetD2D16Async_ptsz)]
    fn cuMemsetD2D16Async(
        target: u64,
        pitch: u64,
        value: u16,
        width: u64,
        height: u64,
        stream: StreamName,
    ) -> Result {
        asynchronous(rows(target, pitch, value, width, height), stream)
    }

    #[since(3020, cuMemsetD2D32_v2_ptds)]
    fn cuMemsetD2D32_v2(target: u64, pitch: u64, value: u32, width: u64, height: u64) -> Result {
        synchronous(rows(target, pitch, value, width, height))
    }

    #[since(3020, cuMemsetD2D32Async_ptsz)]
    fn cuMemsetD2D32Async(
        target: u64,
        pitch: u64,
        value: u32,
        width: u64,
        height: u64,
        stream: StreamName,
    ) -> Result {
        asynchronous(rows(target, pitch, value, width, height), stream)
    }
);
