//! Boils x86-64 call frame information down to the few forms that compilers use at calls.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection, UnwindTableRow, X86_64,
};

use super::modules::Module;

/// How to get from a frame to its caller's.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The caller's stack pointer is `rsp` or `rbp` plus `size`, with the return address just below.
    /// The caller's `rbp` is saved at `saved_rbp` from there, or is unchanged.
    Step { from_rbp: bool, size: i32, saved_rbp: Option<i16> },
    /// An outermost frame, or one with no information.
    End,
    /// A signal frame, a realigned stack or the like.
    Unusual,
}

impl Rule {
    pub fn find(module: &Module, address: usize) -> Self {
        Self::look_up(module, address as u64).unwrap_or(Self::End)
    }

    fn look_up(module: &Module, address: u64) -> Option<Self> {
        let index_at = module.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_at as u64);
        let index = EhFrameHdr::new(module.bytes_from(index_at)?, NativeEndian);
        let index = index.parse(&bases, 8).ok()?;

        let frames_at = index.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(frames_at);
        let frames = EhFrame::new(module.bytes_from(frames_at as usize)?, NativeEndian);
        let entry = index
            .table()?
            .fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset)
            .ok()?;

        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address);
        Some(row.ok().and_then(Self::simplify).unwrap_or(Self::Unusual))
    }

    fn simplify(row: &UnwindTableRow<usize>) -> Option<Self> {
        match row.register(X86_64::RA) {
            None | Some(RegisterRule::Undefined) => return Some(Self::End),
            Some(RegisterRule::Offset(-8)) => {}
            Some(_) => return None,
        }
        let CfaRule::RegisterAndOffset { register: base @ (X86_64::RSP | X86_64::RBP), offset } =
            *row.cfa()
        else {
            return None;
        };
        let saved_rbp = match row.register(X86_64::RBP) {
            None | Some(RegisterRule::SameValue) => None,
            Some(RegisterRule::Offset(offset)) => Some(offset.try_into().ok()?),
            Some(_) => return None,
        };
        Some(Self::Step { from_rbp: base == X86_64::RBP, size: offset.try_into().ok()?, saved_rbp })
    }
}
