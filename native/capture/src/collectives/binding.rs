//! How a program's calls to NCCL come here, and where they go next. PyTorch links to NCCL, perhaps
//! in a local scope that `RTLD_NEXT` cannot see. JAX and vLLM open it, and ask `dlsym`.

use super::nccl;
use crate::hook::Code;
use crate::symbols::{self, Dlsym};
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// How many ranks a communicator has, and which this is.
pub type Place = (u64, i32);

/// One route to one of NCCL's functions.
pub struct Binding {
    pub symbol: &'static CStr,
    real: AtomicPtr<c_void>,
    count: AtomicPtr<c_void>,
    rank: AtomicPtr<c_void>,
}

impl Binding {
    pub const fn new(terminated: &'static str) -> Binding {
        let Ok(symbol) = CStr::from_bytes_with_nul(terminated.as_bytes()) else { panic!() };
        const NONE: *mut c_void = std::ptr::null_mut();
        let (real, count, rank) =
            (AtomicPtr::new(NONE), AtomicPtr::new(NONE), AtomicPtr::new(NONE));
        Binding { symbol, real, count, rank }
    }

    pub fn real(&self) -> Option<Code> {
        symbols::cached(&self.real, || symbols::next(self.symbol).or_else(|| anywhere(self.symbol)))
    }

    /// # Safety
    /// The communicator must be one that the library can be given.
    pub unsafe fn place_in(&self, communicator: usize) -> Option<Place> {
        let ask = |slot, name| {
            let library = || symbols::library_of(self.real()?);
            let code = symbols::cached(slot, || symbols::in_library(library()?, name))?;
            let mut answer = 0;
            // SAFETY: the signature is nccl.h's.
            let status = unsafe {
                let query: unsafe extern "C" fn(usize, &mut i32) -> i32 = std::mem::transmute(code);
                query(communicator, &mut answer)
            };
            (status == 0).then_some(answer)
        };
        Some((ask(&self.count, c"ncclCommCount")? as u64, ask(&self.rank, c"ncclCommUserRank")?))
    }
}

fn is_ours(code: Code) -> bool {
    symbols::library_of(code) == symbols::library_of(is_ours as Code)
}

/// The first definition in any loaded library, whatever its scope.
fn anywhere(name: &CStr) -> Option<Code> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> i32 {
        // SAFETY: the loader describes a live library, and passes the list back.
        unsafe { (*paths.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).into()) };
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: as `add` expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    // A library that has been searched stays loaded, so the likely ones go first.
    paths.sort_by_key(|path| !is_library(path));
    // A tool that was preloaded before this library would call back in.
    let is_behind = |code: &Code| !is_ours(*code) && !symbols::is_ahead_of_us(*code);
    paths.iter().filter_map(|path| symbols::in_library(path, name)).find(is_behind)
}

pub fn is_library(path: &CStr) -> bool {
    let file = path.to_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    file.starts_with(b"libnccl") || file.starts_with(b"librccl")
}

/// What answers a `dlsym` for one of the wrapped names.
pub fn choose_dlsym(handle: *mut c_void, name: &CStr) -> Option<Dlsym> {
    nccl::looked_up(name)?;
    if handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT {
        return Some(find_in_library);
    }
    // Our exports must not make a missing library seem present.
    let is_missing = symbols::first(name).is_some_and(is_ours) && anywhere(name).is_none();
    is_missing.then_some(find_behind_us)
}

unsafe extern "C" fn find_behind_us(_: *mut c_void, name: *const c_char) -> Code {
    // SAFETY: the caller's name. Not a tail call: `RTLD_NEXT` must start from this library.
    std::hint::black_box(unsafe { symbols::real_dlsym()(libc::RTLD_NEXT, name) })
}

unsafe extern "C" fn find_in_library(handle: *mut c_void, name: *const c_char) -> Code {
    // SAFETY: these are the caller's arguments to `dlsym`.
    let (found, symbol) = unsafe { (symbols::real_dlsym()(handle, name), CStr::from_ptr(name)) };
    let Some((binding, shim)) = nccl::looked_up(symbol).filter(|_| !found.is_null()) else {
        return found;
    };
    if is_ours(found) {
        // SAFETY: as above. A failed search leaves the message that `dlerror` owes the caller.
        return if symbols::next(symbol).is_some() {
            found
        } else {
            unsafe { find_behind_us(handle, name) }
        };
    }
    // The shim keeps this address, so the library must stay.
    symbols::library_of(found).and_then(|path| symbols::in_library(path, symbol));
    let (none, real) = (std::ptr::null_mut(), found.cast_mut());
    match binding.real.compare_exchange(none, real, Ordering::AcqRel, Ordering::Acquire) {
        // A second copy of NCCL goes unseen, which its first kernel reports.
        Err(other) if other != real => found,
        _ => shim,
    }
}
