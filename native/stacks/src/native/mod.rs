//! The calling thread's native stack, as offsets into modules.
//!
//! The system's unwinder searches and interprets DWARF for every frame, every time. On x86-64 each
//! return address's rule is worked out once instead, and the system's unwinder is left the rest.

mod addresses;
pub mod modules;
#[cfg(target_arch = "x86_64")]
mod rules;
mod system;
#[cfg(target_arch = "x86_64")]
mod walk;

use std::sync::Mutex;

use crate::Sink;
use crate::cache::StackCache;
use crate::tree::Tree;
use addresses::{Addresses, Site};

/// Deeper stacks lose their outermost frames.
const MAX_DEPTH: usize = 128;

#[derive(Default)]
pub struct NativeStacks {
    addresses: Addresses,
    #[cfg(target_arch = "x86_64")]
    walker: walk::Walker,
    sites: Vec<Site>,
    cache: StackCache<Site>,
}

impl NativeStacks {
    /// Reads the stack, and says whether it held an address that this thread had not seen.
    pub fn unwind(&mut self) -> bool {
        let known = self.addresses.learned();
        if !self.unwind_by_rules() {
            self.sites.clear();
            system::backtrace(&mut |address| {
                let Some(code) = self.addresses.get(address) else { return false };
                self.sites.extend(code.site);
                self.sites.len() < MAX_DEPTH
            });
        }
        self.addresses.learned() != known
    }

    #[cfg(target_arch = "x86_64")]
    fn unwind_by_rules(&mut self) -> bool {
        self.walker.walk(&mut self.addresses, &mut self.sites)
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn unwind_by_rules(&mut self) -> bool {
        false
    }

    /// The module of each frame that `unwind` last read.
    pub fn modules(&self) -> impl Iterator<Item = &[u8]> {
        self.sites.iter().map(|site| self.addresses.path(site))
    }

    /// The id of the stack that `unwind` last read.
    pub fn intern(&mut self, tree: &Mutex<Tree>, sink: &mut dyn Sink) -> u32 {
        self.cache.intern(&self.sites, |site| Some(self.addresses.place(site)), tree, sink)
    }
}
