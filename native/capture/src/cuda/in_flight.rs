//! Queued work that touches host memory. Its results are read when the program has waited for them,
//! and never sooner: capture adds events of its own to the streams, but no waits.

use super::abi::*;
use super::addresses::Span;
use super::exposure::{Author, Exposure};
use super::transfer::Transfer;
use super::upload_source::UploadSource;
use super::{capturing, contexts, driver, streams};
use crate::call::Call;
use crate::encoding::Content;
use crate::generated::operations::{HostPhase, ReadbackResult};
use crate::session::lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

/// Larger exposures are compared once after each wait, not before every launch.
const ALWAYS_COMPARED_BYTES: u64 = 4 << 20;
/// Bounds the list of a program that uploads and never waits.
const WATCHED_SOURCES: usize = 256;

#[derive(Default)]
pub struct InFlight {
    table: Mutex<Table>,
    /// Spares the lock to programs that never get here.
    used: AtomicBool,
    tickets: AtomicU32,
    waits: AtomicU64,
}

#[derive(Default)]
struct Table {
    work: Vec<Work>,
    exposures: BTreeMap<Span, Exposure>,
    spare_events: Vec<(u16, Handle)>,
}

#[derive(Default)]
struct Work {
    context: u16,
    /// Ours, recorded just after the work.
    event: Handle,
    readback: Option<(u32, Transfer)>,
    source: Option<UploadSource>,
    /// Until it is done, the host may rightly be writing the source of any later upload.
    waits_for_host: bool,
    exposures: Vec<Span>,
    /// The streams and events that come after it, its own stream first. A host function cannot ask
    /// the driver, and learns from this what has finished.
    followers: Vec<Handle>,
}

impl Work {
    fn target(&self) -> Option<Span> {
        self.readback.map(|(_, transfer)| transfer.span(transfer.target))
    }
}

fn table(call: Call) -> MutexGuard<'static, Table> {
    call.session.cuda.in_flight.used.store(true, Ordering::Release);
    lock(&call.session.cuda.in_flight.table)
}

fn table_if_used(call: Call) -> Option<MutexGuard<'static, Table>> {
    let in_flight = &call.session.cuda.in_flight;
    in_flight.used.load(Ordering::Acquire).then(|| lock(&in_flight.table))
}

pub fn next_ticket(call: Call) -> u32 {
    call.session.cuda.in_flight.tickets.fetch_add(1, Ordering::Relaxed) + 1
}

/// Before a call that hands host memory to the device: records what the host has written there.
pub fn expose(call: Call, spans: &[Span], lasting: bool) {
    if spans.is_empty() {
        return;
    }
    let (call, waits) = (call.aside(), call.session.cuda.in_flight.waits.load(Ordering::Relaxed));
    let mut table = table(call);
    // The work may write to a source, or to a flag that the host polls instead of waiting.
    table.look_at_sources(call, |_| true);
    let Table { work, exposures, .. } = &mut *table;
    for span in spans {
        let mut is_new = false;
        let exposure = exposures.entry(*span).or_insert_with(|| {
            is_new = true;
            let targets = work.iter().filter_map(Work::target);
            // SAFETY: the program is handing this memory to the device, and `forget` is called
            // before it is freed.
            unsafe { Exposure::new(call, *span, targets.filter(|it| it.overlaps(*span)).collect()) }
        });
        if !is_new && (span.bytes <= ALWAYS_COMPARED_BYTES || exposure.looked_at != waits) {
            let phase = if exposure.users == 0 { HostPhase::Idle } else { HostPhase::Busy };
            exposure.record_changes(call, phase, (0, 0));
        }
        exposure.lasting |= lasting;
        exposure.looked_at = waits;
    }
}

/// After that call.
pub fn track_use(call: Call, stream: Handle, spans: &[Span]) {
    if !spans.is_empty() {
        track(call, stream, Work { exposures: spans.to_vec(), ..Work::default() });
    }
}

pub fn track_readback(call: Call, stream: Handle, ticket: u32, transfer: Transfer) {
    let target = transfer.span(transfer.target);
    let spans = table(call).exposures.keys().copied().filter(|it| it.overlaps(target)).collect();
    let readback = Some((ticket, transfer));
    track(call, stream, Work { readback, exposures: spans, ..Work::default() });
}

/// After queueing work that runs the host's code, or that the host may have to set free.
pub fn track_wait_for_host(call: Call, stream: Handle) {
    track(call, stream, Work { waits_for_host: true, ..Work::default() });
}

/// Whether a change to an upload's source from now on can only be a mistake. It is not so while a
/// kernel uses host memory, since the host may be holding the stream back through it.
pub fn can_watch_source(call: Call) -> bool {
    table(call).exposures.values().all(|exposure| exposure.users == 0)
}

pub fn track_source(call: Call, stream: Handle, source: UploadSource) {
    track(call, stream, Work { source: Some(source), ..Work::default() });
    let mut table = table(call);
    let mut excess =
        table.work.iter().filter(|it| it.source.is_some()).count().saturating_sub(WATCHED_SOURCES);
    table.look_at_sources(call, |_| excess.checked_sub(1).map(|left| excess = left).is_some());
}

/// Before a call that writes to this memory or frees it.
pub fn look_at_sources_in(call: Call, span: Span) {
    if let Some(mut table) = table_if_used(call) {
        table.look_at_sources(call, |source| source.span().overlaps(span));
    }
}

/// Before a call that may end a context, and after a wait that failed.
pub fn look_at_all_sources(call: Call) {
    look_at_sources_in(call, Span { start: 0, bytes: u64::MAX });
}

fn track(call: Call, handle: Handle, mut new: Work) {
    const WITHOUT_TIMING: u32 = 2;
    let (context, stream) = (contexts::current(call), streams::identify(call, handle));
    let _relaxed = capturing::relax(call);
    let spare = table(call).take_spare_event(context);
    let mut event = spare.unwrap_or(0);
    // Outside the lock: a full queue blocks until a host function has run, and that takes the lock.
    if (spare.is_none() && driver::create_event(&mut event, WITHOUT_TIMING) != SUCCESS)
        || driver::record_event(event, streams::explicit(call, handle)) != SUCCESS
    {
        return;
    }
    let mut table = table(call);
    new.exposures.retain(|span| table.exposures.get_mut(span).map(|it| it.users += 1).is_some());
    // The same use on the same stream is over no later than this one, so the list stays short.
    let is_repeat = |work: &Work| {
        work.readback.is_none()
            && work.source.is_none()
            && work.followers[0] == stream
            && (work.waits_for_host, &work.exposures) == (new.waits_for_host, &new.exposures)
    };
    if let Some(index) = table.work.iter().rposition(is_repeat) {
        let earlier = table.work.remove(index);
        table.finish(call, earlier);
    }
    table.work.push(Work { context, event, followers: vec![stream], ..new });
}

/// After the program has waited: records the results of whatever has finished.
pub fn settle(call: Call) {
    call.session.cuda.in_flight.waits.fetch_add(1, Ordering::Relaxed);
    let Some(mut table) = table_if_used(call).filter(|table| !table.work.is_empty()) else {
        return;
    };
    let _relaxed = capturing::relax(call);
    let is_done = |work: &mut Work| driver::query_event(work.event) == SUCCESS;
    for work in table.work.extract_if(.., is_done).collect::<Vec<_>>() {
        table.finish(call.aside(), work);
    }
}

/// Whether queued work may still write to this host memory.
pub fn may_write(call: Call, span: Span) -> bool {
    let Some(table) = table_if_used(call) else { return false };
    table.work.iter().filter_map(Work::target).any(|target| target.overlaps(span))
        || table.exposures.iter().any(|(it, exposure)| exposure.users > 0 && it.overlaps(span))
}

pub fn waits_for_host(call: Call) -> bool {
    table_if_used(call).is_some_and(|table| table.work.iter().any(|work| work.waits_for_host))
}

/// A readback is about to land here. An unfinished one to the same place can never be seen alone.
pub fn before_overwrite(call: Call, span: Span) {
    if may_write(call, span) {
        settle(call);
        table(call).drop_readbacks(span);
    }
}

pub fn after_overwrite(call: Call, span: Span) {
    if let Some(mut table) = table_if_used(call) {
        table.absorb(span);
    }
}

/// This memory is about to be freed.
pub fn forget(call: Call, span: Span) {
    if let Some(mut table) = table_if_used(call) {
        table.drop_readbacks(span);
        table.exposures.retain(|it, _| !it.overlaps(span));
        for work in &mut table.work {
            work.source.take_if(|source| source.span().overlaps(span));
            work.exposures.retain(|it| !it.overlaps(span));
        }
    }
}

pub fn forget_context(call: Call, context: u16) {
    if let Some(mut table) = table_if_used(call) {
        table.work.retain(|work| work.context != context);
        table.spare_events.retain(|(owner, _)| *owner != context);
    }
}

pub fn on_record(call: Call, stream: Handle, event: Handle) {
    for work in table_if_used(call).iter_mut().flat_map(|table| &mut table.work) {
        work.followers.retain(|follower| *follower != event);
        if work.followers.contains(&stream) {
            work.followers.push(event);
        }
    }
}

pub fn on_wait(call: Call, stream: Handle, event: Handle) {
    for work in table_if_used(call).iter_mut().flat_map(|table| &mut table.work) {
        if work.followers.contains(&event) && !work.followers.contains(&stream) {
            work.followers.push(stream);
        }
    }
}

/// The readbacks that will have finished when work that is now queued on this stream starts.
pub fn readbacks_before(call: Call, stream: Handle) -> Vec<u32> {
    let Some(table) = table_if_used(call) else { return Vec::new() };
    let earlier = table.work.iter().filter(|work| work.followers.contains(&stream));
    earlier.filter_map(|work| Some(work.readback?.0)).collect()
}

/// Before and after a host function: records `finished` readbacks, and changes to memory in use.
pub fn around_host_function(call: Call, finished: &[u32], author: Author) {
    let Some(mut table) = table_if_used(call) else { return };
    // The function may refill a source, or tell another thread to.
    table.look_at_sources(call, |_| true);
    let is_finished = |(ticket, _): &mut (u32, Transfer)| finished.contains(ticket);
    let due: Vec<_> =
        table.work.iter_mut().filter_map(|it| it.readback.take_if(is_finished)).collect();
    for (ticket, transfer) in due {
        table.deliver(call, ticket, transfer);
    }
    for exposure in table.exposures.values_mut().filter(|exposure| exposure.users > 0) {
        exposure.record_changes(call, HostPhase::Busy, author);
    }
}

impl Table {
    fn take_spare_event(&mut self, context: u16) -> Option<Handle> {
        let index = self.spare_events.iter().rposition(|(owner, _)| *owner == context)?;
        Some(self.spare_events.swap_remove(index).1)
    }

    fn finish(&mut self, call: Call, work: Work) {
        self.spare_events.push((work.context, work.event));
        if let Some((ticket, transfer)) = work.readback {
            self.deliver(call, ticket, transfer);
        }
        if let Some(source) = work.source {
            // SAFETY: `forget` drops a source before its memory is freed.
            unsafe { source.look(call) };
        }
        for span in work.exposures {
            let Some(exposure) = self.exposures.get_mut(&span) else { continue };
            exposure.users = exposure.users.saturating_sub(1);
            if exposure.users == 0 {
                exposure.record_changes(call, HostPhase::Finished, (0, 0));
                if !exposure.lasting {
                    self.exposures.remove(&span);
                }
            }
        }
    }

    fn look_at_sources(&mut self, call: Call, mut is_due: impl FnMut(&mut UploadSource) -> bool) {
        for source in self.work.iter_mut().filter_map(|work| work.source.take_if(&mut is_due)) {
            // SAFETY: `forget` drops a source before its memory is freed.
            unsafe { source.look(call) };
        }
    }

    fn deliver(&mut self, call: Call, ticket: u32, transfer: Transfer) {
        // SAFETY: `forget` drops a readback before its memory is freed.
        let delivered = unsafe { transfer.gather(transfer.target) };
        call.emit_without_context(&ReadbackResult { ticket, content: Content::hashed(&delivered) });
        self.absorb(transfer.span(transfer.target));
    }

    fn absorb(&mut self, written: Span) {
        self.exposures.values_mut().for_each(|exposure| exposure.absorb(written));
    }

    fn drop_readbacks(&mut self, span: Span) {
        for work in &mut self.work {
            if work.target().is_some_and(|target| target.overlaps(span)) {
                work.readback = None;
            }
        }
    }
}
