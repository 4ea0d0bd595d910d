//! A tap copies out what a span of memory holds at one point in a stream.

use super::staging::{self, Parcel};
use super::{graph_taps, warn_once};
use crate::call::Call;
use crate::cuda::abi::{Handle, SUCCESS};
use crate::cuda::addresses::Place;
use crate::cuda::span::Span;
use crate::cuda::{capturing, driver, in_flight, streams};
use crate::encoding::Operation;
use crate::generated::operations::{Collective, Receive, Unsupported};
use crate::timing::settings;

/// A larger span goes through the same pinned buffer in turns.
const STEP_BYTES: u64 = 32 << 20;

pub struct Tap {
    /// What is copied. It may be empty, and may run past the end of its allocation.
    pub span: Span,
    pub purpose: Purpose,
}

pub enum Purpose {
    Collective { name: &'static [u8], source: Span, target: Span },
    Receive { target: u64, parameters: Vec<u8> },
}

impl Tap {
    pub fn is_of_kernel(&self) -> bool {
        matches!(&self.purpose, Purpose::Receive { parameters, .. } if !parameters.is_empty())
    }

    pub fn describe(&self, stream: Handle, ticket: u32, emit: &mut dyn FnMut(&dyn Operation)) {
        match self.purpose {
            Purpose::Collective { name, source, target } => emit(&Collective {
                stream,
                source: source.start,
                source_bytes: source.bytes,
                target: target.start,
                target_bytes: target.bytes,
                ticket,
                name,
            }),
            Purpose::Receive { target, ref parameters } => {
                emit(&Receive { stream, target, ticket, parameters })
            }
        }
    }
}

pub fn current_context() -> Handle {
    let mut context = 0;
    driver::current_context(&mut context);
    context
}

/// Records the tap's event, and queues its copies behind the stream's work.
pub fn queue(call: Call, handle: Handle, mut tap: Tap) {
    let (addresses, _relaxed) = (&call.session.cuda.addresses, capturing::relax(call));
    let is_on_host =
        matches!(addresses.place(call, tap.span.start), Place::Pinned | Place::Managed);
    if tap.span.bytes > 0 && is_on_host {
        let problem = "delivers to host or managed memory, so its results are not recorded; give it \
                       device memory";
        warn_once(call, || "a collective".to_owned(), problem);
        call.emit(&Unsupported { name: b"a collective that delivers to host or managed memory" });
        tap.span.bytes = 0;
    }
    if settings::get().without_data {
        tap.span.bytes = 0;
    }
    if capturing::is_active(call, handle) {
        return graph_taps::capture(call, handle, tap);
    }
    let span = addresses.readable(tap.span);
    let ticket = if span.bytes == 0 { 0 } else { in_flight::next_ticket(call) };
    tap.describe(streams::identify(call, handle), ticket, &mut |operation| {
        _ = call.emit(operation)
    });
    for start in (span.start..span.end()).step_by(STEP_BYTES as usize) {
        let bytes = (span.end() - start).min(STEP_BYTES);
        let Some(mut parcel) = Parcel::new(call, handle, bytes) else {
            return staging::report_failure(call);
        };
        let target = parcel.add(&tap, (ticket, 0), Span { start, bytes }, span);
        let stream = streams::explicit(call, handle);
        // SAFETY: the parcel has room there, and keeps it until its host function has run.
        if unsafe { driver::read(target as *mut u8, start, bytes, stream) } != SUCCESS {
            return staging::report_failure(call);
        }
        parcel.send(call, handle);
    }
}
