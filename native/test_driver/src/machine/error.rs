//! Why a call failed. Each ABI layer has its own numbers and names for these.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    InvalidValue,
    OutOfMemory,
    NotInitialized,
    NoDevice,
    InvalidDevice,
    InvalidImage,
    InvalidContext,
    NoBinaryForDevice,
    FileNotFound,
    OperatingSystem,
    InvalidHandle,
    IllegalState,
    LossyQuery,
    NotFound,
    NotReady,
    IllegalAddress,
    PeerAccessAlreadyEnabled,
    PeerAccessNotEnabled,
    ContextDestroyed,
    AssertionFailed,
    AlreadyRegistered,
    NotRegistered,
    MisalignedAddress,
    NotPermitted,
    NotSupported,
    CaptureUnsupported,
    CaptureInvalidated,
    CaptureMerge,
    CaptureUnmatched,
    CaptureUnjoined,
    CaptureIsolation,
    CaptureImplicit,
    CapturedEvent,
    CaptureWrongThread,
    UpdateFailed,
    Unknown,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub fn require(condition: bool, otherwise: Error) -> Result {
    if condition { Ok(()) } else { Err(otherwise) }
}
