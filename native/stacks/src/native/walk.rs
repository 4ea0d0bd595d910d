//! Walks an x86-64 stack by cached rules, reading nothing outside the thread's own stack.

use std::arch::asm;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::MAX_DEPTH;
use super::addresses::{Addresses, Site};
use super::rules::Rule;

#[derive(Default)]
pub struct Walker {
    stack: Option<Range<usize>>,
}

impl Walker {
    /// Replaces `sites` with the stack, innermost first. False if it needs the system's unwinder.
    #[inline(never)]
    pub fn walk(&mut self, addresses: &mut Addresses, sites: &mut Vec<Site>) -> bool {
        let stack = self.stack.get_or_insert_with(thread_stack);
        let (mut rip, mut rsp, mut rbp) = registers();
        // A coroutine or a signal handler may run on a stack whose end we do not know.
        if !stack.contains(&rsp) {
            return false;
        }
        let live = rsp..stack.end;

        sites.clear();
        while sites.len() < MAX_DEPTH {
            let Some(code) = addresses.get(rip) else { break };
            sites.extend(code.site);
            let (from_rbp, size, saved_rbp) = match code.rule {
                Rule::Step { from_rbp, size, saved_rbp } => (from_rbp, size, saved_rbp),
                Rule::End => break,
                Rule::Unusual => return false,
            };
            let caller_rsp = if from_rbp { rbp } else { rsp }.wrapping_add_signed(size as isize);
            let slot = |offset: i16| read(&live, caller_rsp.wrapping_add_signed(offset.into()));
            // Wrong information ends the stack early, and cannot make the walk loop.
            let (true, Some(caller_rip), Some(caller_rbp)) =
                (caller_rsp > rsp, slot(-8), saved_rbp.map_or(Some(rbp), slot))
            else {
                break;
            };
            (rip, rsp, rbp) = (caller_rip, caller_rsp, caller_rbp);
        }
        true
    }
}

/// `rip`, `rsp` and `rbp` of the function into which this is inlined.
#[inline(always)]
fn registers() -> (usize, usize, usize) {
    let (rip, rsp, rbp);
    // SAFETY: only copies registers. The outputs are named so that none of them can be `rbp`.
    unsafe {
        asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") rip, out("rcx") rsp, out("rdx") rbp, options(nomem, preserves_flags));
    }
    (rip, rsp, rbp)
}

fn read(live: &Range<usize>, address: usize) -> Option<usize> {
    // SAFETY: an aligned word between this thread's stack pointer and the end of its stack.
    (live.contains(&address) && address.is_multiple_of(8))
        .then(|| unsafe { (address as *const usize).read_volatile() })
}

/// Empty if it cannot be found.
#[cold]
fn thread_stack() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used and destroyed only if they were filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize..start as usize + size
}
