//! Follows a thread's chain of frames. This is the hot loop: it touches no code object.

use super::generation;
use super::layout::Layout;
use super::memory::Memory;

/// Frames with this owner or a higher one are shims that mark an entry from C.
const FIRST_SHIM_OWNER: u8 = 3;

/// 3.14 keeps a flag in the lowest bit of a frame's references.
const REFERENCE_TAG: usize = 1;

/// An instruction of a code object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub code: usize,
    /// In two-byte units. Negative before the first instruction.
    pub instruction: i32,
    /// Tells apart the code objects that have had this address.
    generation: u32,
}

/// Replaces `sites` with up to `depth` frames, innermost first. `link` is the value of the thread
/// state's `thread_frame` field.
#[inline]
pub fn walk(
    memory: &mut impl Memory,
    layout: &Layout,
    link: usize,
    depth: usize,
    sites: &mut Vec<Site>,
) -> Option<()> {
    sites.clear();
    let mut frame = match layout.cframe_frame {
        Some(field) if link != 0 => memory.word(link.wrapping_add(field))?,
        _ => link,
    };
    // Counting shims too ends the walk even if a torn read has made a cycle of them.
    for _ in 0..4 * depth {
        if frame == 0 || sites.len() == depth {
            break;
        }
        let is_shim = match layout.frame_owner {
            Some(field) => memory.byte(frame.wrapping_add(field))? >= FIRST_SHIM_OWNER,
            None => false,
        };
        if !is_shim {
            sites.push(site(memory, layout, frame)?);
        }
        frame = memory.word(frame.wrapping_add(layout.frame_previous))?;
    }
    Some(())
}

#[inline(always)]
fn site(memory: &mut impl Memory, layout: &Layout, frame: usize) -> Option<Site> {
    let code = memory.word(frame.wrapping_add(layout.frame_code))? & !REFERENCE_TAG;
    let field = frame.wrapping_add(layout.frame_instruction);
    let instruction = if layout.code_inline.is_some() {
        memory.word(field)?.wrapping_sub(code).wrapping_sub(layout.code_size) as i32 >> 1
    } else {
        memory.int(field)?
    };
    Some(Site { code, instruction, generation: generation::of(code) })
}
