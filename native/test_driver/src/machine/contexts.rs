//! Contexts, and what each host thread has made current.

use super::execution::queue::Ticket;
use super::execution::streams::Role;
use super::graphs::capture::CaptureMode;
use super::handles::serial_number;
use super::{Error, Handle, Machine, Result, require};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Context {
    pub device: usize,
    pub flags: u32,
    pub limits: BTreeMap<u32, u64>,
    pub peers: BTreeSet<Handle<Context>>,
    /// Only a primary context is ever inactive: its handle outlives a reset.
    pub active: bool,
    retained: u32,
    /// The last work of destroyed streams, which later work may still have to wait for.
    pub(super) orphaned_work: Vec<(Role, Ticket)>,
}

impl Context {
    pub(super) fn new(device: usize) -> Self {
        Self { device, ..Self::default() }
    }
}

/// Kept in the machine rather than in thread-local storage, whose destructors run before the
/// `atexit` handlers from which programs still call the driver.
#[derive(Default)]
pub struct Thread {
    pub context_stack: Vec<Handle<Context>>,
    pub capture_mode: CaptureMode,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadNumber(u64);

impl ThreadNumber {
    pub fn current() -> Self {
        thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
        if NUMBER.get() == 0 {
            NUMBER.set(serial_number());
        }
        Self(NUMBER.get())
    }
}

impl Machine {
    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(ThreadNumber::current()).or_default()
    }

    pub fn context(&mut self, context: Handle<Context>) -> Result<&mut Context> {
        self.contexts.get_mut(context).map_err(|_| Error::InvalidContext)
    }

    pub fn current_context(&mut self) -> Result<Handle<Context>> {
        let context = *self.thread().context_stack.last().ok_or(Error::InvalidContext)?;
        let usable = self.contexts.get(context).is_ok_and(|context| context.active);
        require(usable, Error::ContextDestroyed).map(|()| context)
    }

    pub fn context_or_current(&mut self, context: Handle<Context>) -> Result<Handle<Context>> {
        match context.non_null() {
            Some(context) => self.context(context).map(|_| context),
            None => self.current_context(),
        }
    }

    /// The state of the current context.
    pub fn current(&mut self) -> Result<&mut Context> {
        let context = self.current_context()?;
        self.context(context)
    }

    pub fn create_context(&mut self, ordinal: i32, flags: u32) -> Result<Handle<Context>> {
        let context = Context { flags, active: true, ..Context::new(self.ordinal(ordinal)?) };
        let context = self.contexts.insert(context);
        self.thread().context_stack.push(context);
        Ok(context)
    }

    /// The caller has waited for the context's work.
    pub fn destroy_context(&mut self, context: Handle<Context>) -> Result {
        let device = self.context(context)?.device;
        require(self.devices[device].primary_context != context, Error::InvalidContext)?;
        self.reset_context(context)?;
        self.thread().context_stack.pop_if(|top| *top == context);
        self.contexts.remove(context).map(drop)
    }

    pub fn retain_primary_context(&mut self, ordinal: i32) -> Result<Handle<Context>> {
        let handle = self.device(ordinal)?.primary_context;
        let context = self.context(handle)?;
        context.retained += 1;
        context.active = true;
        Ok(handle)
    }

    /// Returns whether that was the last reference, so that the context is due for a reset.
    pub fn release_primary_context(&mut self, ordinal: i32) -> Result<bool> {
        let handle = self.device(ordinal)?.primary_context;
        let context = self.context(handle)?;
        context.retained = context.retained.checked_sub(1).ok_or(Error::InvalidContext)?;
        Ok(context.retained == 0)
    }

    /// Destroys all that the context owns. The caller has waited for its work.
    pub fn reset_context(&mut self, handle: Handle<Context>) -> Result {
        while let Some(module) = self.modules.find(|module| module.context == handle) {
            self.unload_module(module)?;
        }
        self.streams.remove_where(|stream| stream.context == handle);
        self.events.remove_where(|event| event.context == handle);
        self.memory.release_context(handle)?;
        for context in self.contexts.values_mut() {
            context.peers.remove(&handle);
        }
        let context = self.context(handle)?;
        *context = Context { retained: context.retained, ..Context::new(context.device) };
        Ok(())
    }
}
