//! The jobs of one stream, and the thread that runs them in order.

use super::faults;
use crate::machine::{Error, Result, lock};
use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// An idle worker ends after this long, so streams need no clean-up and unused ones no thread.
const WORKER_PATIENCE: Duration = Duration::from_millis(500);

/// How many threads wait for a ticket. One condition serves all, so a fault can wake them all.
static WAITERS: Mutex<usize> = Mutex::new(0);
static PROGRESS: Condvar = Condvar::new();

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

#[derive(Default)]
pub struct Queue {
    backlog: Mutex<Backlog>,
    arrival: Condvar,
    finished: AtomicU64,
}

#[derive(Default)]
struct Backlog {
    jobs: VecDeque<Job>,
    submitted: u64,
    has_worker: bool,
}

struct Job {
    after: Vec<Ticket>,
    action: Box<dyn FnOnce() + Send>,
}

/// A place in a queue: done once all jobs up to it have run.
#[derive(Clone)]
pub struct Ticket {
    queue: Arc<Queue>,
    position: u64,
}

impl Ticket {
    pub fn is_done(&self) -> bool {
        self.queue.finished.load(Ordering::Acquire) >= self.position
    }

    /// Fails as soon as the device faults, on any stream.
    pub fn wait(&self) -> Result {
        let mut waiters = lock(&WAITERS);
        *waiters += 1;
        while !self.is_done() && faults::check().is_ok() {
            waiters = PROGRESS.wait(waiters).unwrap_or_else(PoisonError::into_inner);
        }
        *waiters -= 1;
        faults::check()
    }
}

pub fn wake_waiters() {
    if *lock(&WAITERS) > 0 {
        PROGRESS.notify_all();
    }
}

/// True inside a host callback, from which the driver may not be called.
pub fn on_worker_thread() -> bool {
    IS_WORKER.get()
}

impl Queue {
    pub fn push(
        self: &Arc<Self>,
        after: Vec<Ticket>,
        action: impl FnOnce() + Send + 'static,
    ) -> Result<Ticket> {
        let mut backlog = lock(&self.backlog);
        if !backlog.has_worker {
            let queue = self.clone();
            let thread = std::thread::Builder::new().name("gtrace-stream".to_owned());
            thread.spawn(move || queue.work()).map_err(|_| Error::OperatingSystem)?;
            backlog.has_worker = true;
        } else if backlog.jobs.is_empty() {
            self.arrival.notify_one();
        }
        backlog.jobs.push_back(Job { after, action: Box::new(action) });
        backlog.submitted += 1;
        Ok(Ticket { queue: self.clone(), position: backlog.submitted })
    }

    /// The last job, unless it is done.
    pub fn outstanding(self: &Arc<Self>) -> Option<Ticket> {
        let last = Ticket { queue: self.clone(), position: lock(&self.backlog).submitted };
        (!last.is_done()).then_some(last)
    }

    fn work(&self) {
        IS_WORKER.set(true);
        leave_signals_to_the_program();
        while let Some(Job { after, action }) = self.next_job() {
            if after.iter().try_for_each(Ticket::wait).and_then(|()| faults::check()).is_err() {
                return;
            }
            if catch_unwind(AssertUnwindSafe(action)).is_err() {
                faults::raise(Error::Unknown);
            }
            self.finished.fetch_add(1, Ordering::Release);
            wake_waiters();
        }
    }

    fn next_job(&self) -> Option<Job> {
        let is_empty = |backlog: &mut Backlog| backlog.jobs.is_empty();
        let waited =
            self.arrival.wait_timeout_while(lock(&self.backlog), WORKER_PATIENCE, is_empty);
        let (mut backlog, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let job = backlog.jobs.pop_front();
        backlog.has_worker = job.is_some();
        job
    }
}

/// Blocks all signals but those that the thread's own instructions raise.
fn leave_signals_to_the_program() {
    // SAFETY: the set is initialised before use, and only this thread's mask changes.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, std::ptr::null_mut());
    }
}
