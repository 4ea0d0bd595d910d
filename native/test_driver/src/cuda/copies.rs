//! Copies.

use super::arguments::In;
use super::copy_layouts::{Copy2D, Copy3D};
use super::streams::StreamName;
use crate::machine::Result;
use crate::machine::execution::copy::Space::{Device, Host, Unified};
use crate::machine::execution::copy::{Blocking, Transfer, copy};

fn synchronous(transfer: Transfer) -> Result {
    copy(transfer, StreamName::DEFAULT.handle()?, Blocking::Synchronous)
}

fn asynchronous(transfer: Transfer, stream: StreamName) -> Result {
    copy(transfer, stream.handle()?, Blocking::Asynchronous)
}

driver_calls!(
    #[since(4000, cuMemcpy_ptds)]
    fn cuMemcpy(target: u64, source: u64, bytes: u64) -> Result {
        synchronous(Transfer::linear((Unified, target), (Unified, source), bytes))
    }

    #[since(4000, cuMemcpyAsync_ptsz)]
    fn cuMemcpyAsync(target: u64, source: u64, bytes: u64, stream: StreamName) -> Result {
        asynchronous(Transfer::linear((Unified, target), (Unified, source), bytes), stream)
    }

    #[since(3020, cuMemcpyHtoD_v2_ptds)]
    fn cuMemcpyHtoD_v2(target: u64, source: u64, bytes: u64) -> Result {
        synchronous(Transfer::linear((Device, target), (Host, source), bytes))
    }

    #[since(3020, cuMemcpyHtoDAsync_v2_ptsz)]
    fn cuMemcpyHtoDAsync_v2(target: u64, source: u64, bytes: u64, stream: StreamName) -> Result {
        asynchronous(Transfer::linear((Device, target), (Host, source), bytes), stream)
    }

    #[since(3020, cuMemcpyDtoH_v2_ptds)]
    fn cuMemcpyDtoH_v2(target: u64, source: u64, bytes: u64) -> Result {
        synchronous(Transfer::linear((Host, target), (Device, source), bytes))
    }

    #[since(3020, cuMemcpyDtoHAsync_v2_ptsz)]
    fn cuMemcpyDtoHAsync_v2(target: u64, source: u64, bytes: u64, stream: StreamName) -> Result {
        asynchronous(Transfer::linear((Host, target), (Device, source), bytes), stream)
    }

    #[since(3020, cuMemcpyDtoD_v2_ptds)]
    fn cuMemcpyDtoD_v2(target: u64, source: u64, bytes: u64) -> Result {
        synchronous(Transfer::linear((Device, target), (Device, source), bytes))
    }

    #[since(3020, cuMemcpyDtoDAsync_v2_ptsz)]
    fn cuMemcpyDtoDAsync_v2(target: u64, source: u64, bytes: u64, stream: StreamName) -> Result {
        asynchronous(Transfer::linear((Device, target), (Device, source), bytes), stream)
    }

    #[since(4000, cuMemcpyPeer_ptds)]
    fn cuMemcpyPeer(
        target: u64,
        _target_context: u64,
        source: u64,
        _source_context: u64,
        bytes: u64,
    ) -> Result {
        synchronous(Transfer::linear((Device, target), (Device, source), bytes))
    }

    #[since(4000, cuMemcpyPeerAsync_ptsz)]
    fn cuMemcpyPeerAsync(
        target: u64,
        _target_context: u64,
        source: u64,
        _source_context: u64,
        bytes: u64,
        stream: StreamName,
    ) -> Result {
        asynchronous(Transfer::linear((Device, target), (Device, source), bytes), stream)
    }

    #[since(3020, cuMemcpy2D_v2_ptds)]
    fn cuMemcpy2D_v2(copy: In<Copy2D>) -> Result {
        synchronous(copy.get()?.transfer()?)
    }

    #[since(3020, cuMemcpy2DAsync_v2_ptsz)]
    fn cuMemcpy2DAsync_v2(copy: In<Copy2D>, stream: StreamName) -> Result {
        asynchronous(copy.get()?.transfer()?, stream)
    }

    #[since(3020, cuMemcpy2DUnaligned_v2_ptds)]
    fn cuMemcpy2DUnaligned_v2(copy: In<Copy2D>) -> Result {
        synchronous(copy.get()?.transfer()?)
    }

    #[since(3020, cuMemcpy3D_v2_ptds)]
    fn cuMemcpy3D_v2(copy: In<Copy3D>) -> Result {
        synchronous(copy.get()?.transfer()?)
    }

    #[since(3020, cuMemcpy3DAsync_v2_ptsz)]
    fn cuMemcpy3DAsync_v2(copy: In<Copy3D>, stream: StreamName) -> Result {
        asynchronous(copy.get()?.transfer()?, stream)
    }

    #[since(13000, cuMemcpyBatchAsync_v2_ptsz)]
    fn cuMemcpyBatchAsync_v2(
        targets: In<u64>,
        sources: In<u64>,
        sizes: In<u64>,
        count: usize,
        _attributes: In<u8>,
        _attribute_starts: In<usize>,
        _attribute_count: usize,
        stream: StreamName,
    ) -> Result {
        // Each source order that the attributes can ask for allows a plain asynchronous copy.
        (0..count).try_for_each(|index| {
            let (target, source) = ((Unified, targets.at(index)?), (Unified, sources.at(index)?));
            asynchronous(Transfer::linear(target, source, sizes.at(index)?), stream)
        })
    }
);
