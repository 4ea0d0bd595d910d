//! Streams, and the implicit order between the legacy default stream and the blocking ones.

use super::queue::{Queue, Ticket};
use super::work::Work;
use crate::machine::contexts::{Context, ThreadNumber};
use crate::machine::graphs::capture::CapturePoint;
use crate::machine::handles::serial_number;
use crate::machine::{Error, Handle, Machine, Result, require};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Legacy,
    PerThread(ThreadNumber),
    Blocking,
    NonBlocking,
}

impl Role {
    pub fn is_ordered_with(self, other: Self) -> bool {
        let either = |role| self == role || other == role;
        either(Self::Legacy) && !either(Self::NonBlocking) && self != other
    }
}

pub struct Stream {
    pub context: Handle<Context>,
    pub role: Role,
    /// Only reported: every stream has a thread of its own.
    pub priority: i32,
    pub id: u64,
    pub capture: Option<CapturePoint>,
    queue: Arc<Queue>,
}

impl Machine {
    pub fn create_stream(&mut self, role: Role, priority: i32) -> Result<Handle<Stream>> {
        let (context, id) = (self.current_context()?, serial_number());
        let queue = Arc::default();
        Ok(self.streams.insert(Stream { context, role, priority, id, capture: None, queue }))
    }

    /// The current context's legacy or per-thread stream, made on first use.
    pub fn default_stream(&mut self, role: Role) -> Result<Handle<Stream>> {
        let context = self.current_context()?;
        let existing = self.streams.find(|stream| stream.context == context && stream.role == role);
        existing.map_or_else(|| self.create_stream(role, 0), Ok)
    }

    /// Returns at once; the stream's work still runs.
    pub fn destroy_stream(&mut self, stream: Handle<Stream>) -> Result {
        self.abandon_capture_begun_on(stream)?;
        let stream = self.streams.remove(stream)?;
        let orphaned = &mut self.context(stream.context)?.orphaned_work;
        orphaned.retain(|(_, ticket)| !ticket.is_done());
        orphaned.extend(stream.queue.outstanding().map(|ticket| (stream.role, ticket)));
        Ok(())
    }

    pub fn device_of(&self, stream: Handle<Stream>) -> Result<usize> {
        Ok(self.contexts.get(self.streams.get(stream)?.context)?.device)
    }

    /// Queues work, or makes it a node (with no ticket) if the stream is capturing.
    pub fn submit(&mut self, stream: Handle<Stream>, work: Work) -> Result<Option<Ticket>> {
        if self.capture_of(stream)?.is_some() {
            return self.capture_work(stream, work).map(|()| None);
        }
        self.enqueue(stream, None, move || work.run()).map(Some)
    }

    /// Queues an action that cannot be captured, to run once `after` is done too.
    pub fn enqueue(
        &mut self,
        stream: Handle<Stream>,
        after: Option<Ticket>,
        action: impl FnOnce() + Send + 'static,
    ) -> Result<Ticket> {
        self.require_not_capturing(stream)?;
        let stream = self.streams.get(stream)?;
        let after = self.implicit_predecessors(stream).chain(after).collect();
        stream.queue.push(after, action)
    }

    /// What synchronising the stream waits for.
    pub fn outstanding_on_stream(&mut self, stream: Handle<Stream>) -> Result<Vec<Ticket>> {
        self.require_not_capturing(stream)?;
        self.forbid_during_capture()?;
        let stream = self.streams.get(stream)?;
        let mut tickets = Vec::from_iter(stream.queue.outstanding());
        if matches!(stream.role, Role::Legacy | Role::PerThread(_)) {
            tickets.extend(self.implicit_predecessors(stream));
        }
        Ok(tickets)
    }

    /// What synchronising the context waits for.
    pub fn outstanding_in_context(&mut self, context: Handle<Context>) -> Result<Vec<Ticket>> {
        let interrupted = self.invalidate_captures_on(|stream| stream.context == context);
        require(!interrupted, Error::CaptureUnsupported)?;
        self.context(context)?;
        Ok(self.outstanding(context, |_| true).collect())
    }

    pub fn outstanding_on_device(&self, device: usize) -> Vec<Ticket> {
        let contexts = self.contexts.iter().filter(|(_, context)| context.device == device);
        contexts.flat_map(|(context, _)| self.outstanding(context, |_| true)).collect()
    }

    fn implicit_predecessors(&self, stream: &Stream) -> impl Iterator<Item = Ticket> {
        let role = stream.role;
        self.outstanding(stream.context, move |other| other.is_ordered_with(role))
    }

    /// The unfinished work of a context's streams, live or destroyed, that have a wanted role.
    fn outstanding(
        &self,
        context: Handle<Context>,
        wanted: impl Fn(Role) -> bool + Copy,
    ) -> impl Iterator<Item = Ticket> {
        let orphaned = self.contexts.get(context).into_iter().flat_map(|it| &it.orphaned_work);
        let orphaned = orphaned.filter(move |(role, ticket)| wanted(*role) && !ticket.is_done());
        self.streams
            .values()
            .filter(move |stream| stream.context == context && wanted(stream.role))
            .filter_map(|stream| stream.queue.outstanding())
            .chain(orphaned.map(|(_, ticket)| ticket.clone()))
    }
}
