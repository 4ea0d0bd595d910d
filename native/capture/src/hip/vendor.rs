//! A process is recorded for one vendor: whichever it uses first.

use super::{names, runtime};
use crate::call::Call;
use crate::cuda::abi::{SUCCESS, Status};
use crate::generated::operations::Unsupported;
use crate::session::warn;
use std::sync::atomic::{AtomicU8, Ordering};

const UNDECIDED: u8 = 0;
const CUDA: u8 = 1;
const HIP: u8 = 2;
/// A runtime before ROCm 6, whose structures differ.
const OLD_HIP: u8 = 3;

static VENDOR: AtomicU8 = AtomicU8::new(UNDECIDED);

fn decide(wanted: impl FnOnce() -> u8) -> u8 {
    let mut vendor = VENDOR.load(Ordering::Acquire);
    if vendor == UNDECIDED {
        vendor = wanted();
        let raced = VENDOR.compare_exchange(UNDECIDED, vendor, Ordering::AcqRel, Ordering::Acquire);
        vendor = raced.err().unwrap_or(vendor);
    }
    vendor
}

/// From here on, the answer stands.
pub fn is_hip() -> bool {
    decide(|| CUDA) >= HIP
}

/// Comes before each of HIP's calls. Returns whether it can be recorded, and counts it if not.
pub fn claim() -> bool {
    let is_recent = || names::in_runtime(c"hipGetDevicePropertiesR0600").is_some();
    let name: &[u8] = match decide(|| if is_recent() { HIP } else { OLD_HIP }) {
        HIP => return true,
        OLD_HIP => b"a call to a HIP runtime older than ROCm 6",
        _ => b"a HIP call in a process that uses CUDA",
    };
    Call::observe(0, |call| call.emit_without_context(&Unsupported { name }));
    false
}

/// CUDA's driver has been started. Its handlers would hand its streams and events to HIP.
pub fn meet_cuda(status: Status) -> Status {
    if status == SUCCESS && is_hip() {
        Call::observe(0, |call| {
            warn("it uses CUDA as well as HIP, so it goes on unrecorded");
            call.session.channel().inspect(|channel| channel.abandon());
        });
    }
    status
}

/// A device's target, such as `gfx942:sramecc+:xnack-`. None if the vendor is not HIP.
pub fn architecture(ordinal: u32) -> Option<String> {
    is_hip().then(|| runtime::target_of(ordinal))
}
