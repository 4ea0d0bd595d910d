//! Events.

use super::arguments::Out;
use super::streams::StreamName;
use crate::machine::execution::events::Event;
use crate::machine::execution::work::Work;
use crate::machine::{Error, Handle, Result, machine, require, wait_for};

const DISABLE_TIMING: u32 = 2;
const ALL_CREATION_FLAGS: u32 = 7;
/// In a capture, makes a node of the record or wait, rather than an edge.
const EXTERNAL: u32 = 1;

fn record(event: Handle<Event>, stream: StreamName, flags: u32) -> Result {
    let (mut machine, stream) = stream.lock()?;
    require(flags <= EXTERNAL, Error::InvalidValue)?;
    machine.events.get(event)?;
    if flags == EXTERNAL && machine.capture_of(stream)?.is_some() {
        return machine.capture_work(stream, Work::RecordEvent(event));
    }
    machine.record_event(event, stream)
}

fn elapsed_milliseconds(start: Handle<Event>, end: Handle<Event>) -> Result<f32> {
    Ok((machine()?.elapsed_seconds(start, end)? * 1e3) as f32)
}

driver_calls!(
    #[since(2000)]
    fn cuEventCreate(event: Out<Handle<Event>>, flags: u32) -> Result {
        require(flags <= ALL_CREATION_FLAGS, Error::InvalidValue)?;
        event.set(machine()?.create_event(flags & DISABLE_TIMING == 0)?)
    }

    #[since(4000)]
    fn cuEventDestroy_v2(event: Handle<Event>) -> Result {
        machine()?.events.remove(event).map(drop)
    }

    #[since(2000, cuEventRecord_ptsz)]
    fn cuEventRecord(event: Handle<Event>, stream: StreamName) -> Result {
        record(event, stream, 0)
    }

    #[since(11010, cuEventRecordWithFlags_ptsz)]
    fn cuEventRecordWithFlags(event: Handle<Event>, stream: StreamName, flags: u32) -> Result {
        record(event, stream, flags)
    }

    #[since(3020, cuStreamWaitEvent_ptsz)]
    fn cuStreamWaitEvent(stream: StreamName, event: Handle<Event>, flags: u32) -> Result {
        let (mut machine, stream) = stream.lock()?;
        require(flags <= EXTERNAL, Error::InvalidValue)?;
        machine.events.get(event)?;
        if flags == EXTERNAL && machine.capture_of(stream)?.is_some() {
            return machine.capture_work(stream, Work::WaitEvent(event));
        }
        machine.wait_for_event(stream, event)
    }

    #[since(2000)]
    fn cuEventQuery(event: Handle<Event>) -> Result {
        require(machine()?.outstanding_before_event(event)?.is_none(), Error::NotReady)
    }

    #[since(2000)]
    fn cuEventSynchronize(event: Handle<Event>) -> Result {
        wait_for(|machine| machine.outstanding_before_event(event))
    }

    #[since(2000)]
    fn cuEventElapsedTime(elapsed: Out<f32>, start: Handle<Event>, end: Handle<Event>) -> Result {
        elapsed.set(elapsed_milliseconds(start, end)?)
    }

    #[since(12080)]
    fn cuEventElapsedTime_v2(
        elapsed: Out<f32>,
        start: Handle<Event>,
        end: Handle<Event>,
    ) -> Result {
        elapsed.set(elapsed_milliseconds(start, end)?)
    }
);
