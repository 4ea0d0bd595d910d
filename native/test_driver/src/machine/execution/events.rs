//! Events: a place in a stream, or in a capture, that others can wait for.

use super::queue::Ticket;
use super::streams::Stream;
use crate::machine::contexts::Context;
use crate::machine::graphs::capture::CapturePoint;
use crate::machine::{Error, Handle, Machine, Result, require};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub struct Event {
    pub context: Handle<Context>,
    timed: bool,
    mark: Mark,
}

#[derive(Clone)]
enum Mark {
    Unrecorded,
    Recorded { ticket: Ticket, reached: Arc<OnceLock<Instant>> },
    Captured(CapturePoint),
}

impl Machine {
    pub fn create_event(&mut self, timed: bool) -> Result<Handle<Event>> {
        let context = self.current_context()?;
        Ok(self.events.insert(Event { context, timed, mark: Mark::Unrecorded }))
    }

    pub fn record_event(&mut self, event: Handle<Event>, stream: Handle<Stream>) -> Result {
        let same_context = self.events.get(event)?.context == self.streams.get(stream)?.context;
        require(same_context, Error::InvalidHandle)?;
        self.events.get_mut(event)?.mark = match self.capture_of(stream)? {
            Some(point) => Mark::Captured(point),
            None => {
                let reached = Arc::new(OnceLock::new());
                let stamp = reached.clone();
                let ticket = self.enqueue(stream, None, move || _ = stamp.set(Instant::now()))?;
                Mark::Recorded { ticket, reached }
            }
        };
        Ok(())
    }

    pub fn wait_for_event(&mut self, stream: Handle<Stream>, event: Handle<Event>) -> Result {
        match self.events.get(event)?.mark.clone() {
            Mark::Unrecorded => Ok(()),
            Mark::Captured(point) => self.join_capture(stream, point),
            Mark::Recorded { ticket, .. } => {
                require(self.capture_of(stream)?.is_none(), Error::CaptureIsolation)?;
                self.enqueue(stream, Some(ticket), || {}).map(drop)
            }
        }
    }

    /// What synchronising the event waits for.
    pub fn outstanding_before_event(&mut self, event: Handle<Event>) -> Result<Option<Ticket>> {
        let ticket = match &self.events.get(event)?.mark {
            Mark::Unrecorded => None,
            Mark::Captured(_) => return Err(Error::CapturedEvent),
            Mark::Recorded { ticket, .. } => Some(ticket.clone()),
        };
        self.forbid_during_capture()?;
        Ok(ticket.filter(|ticket| !ticket.is_done()))
    }

    /// Negative when `end` was reached first.
    pub fn elapsed_seconds(&self, start: Handle<Event>, end: Handle<Event>) -> Result<f64> {
        let (start, end) = (self.time_of(start)?, self.time_of(end)?);
        let (start, end) = start.zip(end).ok_or(Error::NotReady)?;
        Ok((end - start).as_secs_f64() - (start - end).as_secs_f64())
    }

    fn time_of(&self, event: Handle<Event>) -> Result<Option<Instant>> {
        match self.events.get(event)? {
            Event { timed: true, mark: Mark::Recorded { reached, .. }, .. } => {
                Ok(reached.get().copied())
            }
            Event { mark: Mark::Captured(_), .. } => Err(Error::CapturedEvent),
            _ => Err(Error::InvalidHandle),
        }
    }
}
