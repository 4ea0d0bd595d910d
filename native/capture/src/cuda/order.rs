//! Keeps the trace's order the driver's, when threads share a stream or an event.

use super::abi::Handle;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TURNS: usize = 64;
/// A call can block on work that another thread has yet to queue, so nobody waits for long.
const PATIENCE: Duration = Duration::from_micros(500);

pub struct Order([AtomicBool; TURNS]);

impl Default for Order {
    fn default() -> Order {
        Order([const { AtomicBool::new(false) }; TURNS])
    }
}

/// Held from before a call until its event is written.
pub struct Turn<'a>(Option<&'a AtomicBool>);

impl Order {
    /// Streams and events draw on separate halves, so that one call can hold one of each.
    pub fn of_stream(&self, stream: Handle) -> Turn<'_> {
        self.take(spread(stream))
    }

    pub fn of_event(&self, event: Handle) -> Turn<'_> {
        self.take(TURNS / 2 + spread(event))
    }

    fn take(&self, index: usize) -> Turn<'_> {
        let (taken, mut since) = (&self.0[index], None);
        while taken.swap(true, Ordering::Acquire) {
            if since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Turn(None);
            }
            std::thread::yield_now();
        }
        Turn(Some(taken))
    }
}

fn spread(handle: Handle) -> usize {
    (handle.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 59) as usize
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.inspect(|taken| taken.store(false, Ordering::Release));
    }
}
