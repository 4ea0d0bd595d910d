//! CUPTI's activity records. They grow only at their ends: these offsets hold from 11.8 to 13.5.

use std::ffi::{CStr, c_char};

const COPY: u32 = 1;
const FILL: u32 = 2;
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;

pub const KINDS: [u32; 4] = [KERNEL, COPY, FILL, PEER_COPY];

pub struct Activity<'a> {
    /// As `deviceTime` numbers it.
    pub kind: u8,
    pub start: u64,
    pub end: u64,
    pub correlation: u32,
    /// 0 outside a graph.
    pub node: u64,
    name: Option<&'a c_char>,
}

impl<'a> Activity<'a> {
    /// # Safety
    /// `record` is one that CUPTI has handed out.
    pub unsafe fn read(record: *const u8) -> Option<Activity<'a>> {
        unsafe {
            let (kind, correlation, node) = match field(record, 0) {
                KERNEL => (1, 92, 144),
                COPY => (2, 44, 64),
                PEER_COPY => (2, 60, 72),
                FILL => (3, 44, 64),
                _ => return None,
            };
            Some(Activity {
                kind,
                start: field(record, 16),
                end: field(record, 24),
                correlation: field(record, correlation),
                node: field(record, node),
                name: if kind == 1 { field(record, 104) } else { None },
            })
        }
    }

    /// A forced flush also hands over the records of work that has not finished.
    pub fn is_complete(&self) -> bool {
        self.start != 0 && self.end >= self.start
    }

    pub fn name(&self) -> &'a [u8] {
        // SAFETY: CUPTI keeps its names for good.
        self.name.map_or(&[], |name| unsafe { CStr::from_ptr(name) }.to_bytes())
    }
}

/// # Safety
/// The structure has a `T` at that offset.
pub unsafe fn field<T>(structure: *const u8, offset: usize) -> T {
    unsafe { structure.add(offset).cast::<T>().read_unaligned() }
}
