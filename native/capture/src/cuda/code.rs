//! Modules, kernels and globals. Programs load far more code than they run, so an image that will
//! stay where it is goes into the trace at its first use.

use super::abi::*;
use super::addresses::{Place, Span};
use super::{contexts, driver, image, in_flight};
use crate::call::{Call, returned};
use crate::encoding::Content;
use crate::generated::operations as op;
use crate::session::lock;
use rustc_hash::FxHashMap;
use std::collections::hash_map;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// A kernel as the trace knows it.
pub struct Kernel {
    pub id: u32,
    /// An offset and a size for each.
    pub parameters: Vec<[u32; 2]>,
    pub parameter_bytes: usize,
}

struct Module {
    id: u32,
    is_library: bool,
    unstored: Option<&'static [u8]>,
    /// With the context that each belongs to.
    globals: Vec<(u16, Span)>,
}

/// A `CUfunction`, or a `CUkernel`, which launches take in its place.
#[derive(Default)]
struct Entry {
    /// The handle of its module or library, and whether it is a `CUkernel`.
    source: Option<(Handle, bool)>,
    attributes: Vec<(u32, i32)>,
    recorded: Option<Arc<Kernel>>,
}

#[derive(Default)]
pub struct Code(Mutex<Table>, Described);

const DESCRIBED_BITS: u32 = 10;

/// Some of the handles whose kernels the trace has, for a look without the lock.
struct Described([AtomicU64; 1 << DESCRIBED_BITS]);

impl Default for Described {
    fn default() -> Described {
        Described([const { AtomicU64::new(0) }; _])
    }
}

/// A handle with the generation in its unused top bits, and the slot for it.
#[inline(always)]
fn described(call: Call, handle: Handle) -> (u64, &'static AtomicU64) {
    let slot = handle.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - DESCRIBED_BITS);
    let key = handle ^ GENERATION.load(Ordering::Acquire) << 47;
    (key, &call.session.cuda.code.1.0[slot as usize])
}

/// False may be wrong.
#[inline(always)]
pub fn is_described(call: Call, handle: Handle) -> bool {
    let (key, slot) = described(call, handle);
    slot.load(Ordering::Relaxed) == key
}

/// A snapshot must know which modules have run, since kernels change their variables.
pub fn describe_for_snapshot(call: Call, handle: Handle) {
    let (key, slot) = described(call, handle);
    if kernel(call, handle).is_some() {
        slot.store(key, Ordering::Relaxed);
    }
}

/// Rises whenever a handle may have come to mean another kernel.
static GENERATION: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Table {
    modules: FxHashMap<Handle, Module>,
    /// The library behind each module that the driver made from one.
    libraries: FxHashMap<Handle, Handle>,
    entries: FxHashMap<Handle, Entry>,
    last_id: u32,
}

fn table(call: Call) -> std::sync::MutexGuard<'static, Table> {
    lock(&call.session.cuda.code.0)
}

pub unsafe fn load(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    image: *const u8,
    is_library: bool,
) -> Status {
    let status = forward();
    if status != SUCCESS {
        return call.ended(status).emit(&op::Nothing {});
    }
    let (handle, bytes) = unsafe { (*out, image::bytes_of(image)) };
    let lasts = crate::symbols::is_constant(bytes.as_ptr());
    let id = table(call).add_module(handle, is_library, lasts.then_some(bytes));
    if !lasts {
        call.emit(&op::LoadModule { id, content: Content::stored(bytes) });
    }
    status
}

pub unsafe fn load_file(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    path: *const c_char,
    is_library: bool,
) -> Status {
    let status = forward();
    if status != SUCCESS {
        return call.ended(status).emit(&op::Nothing {});
    }
    let (handle, path) = unsafe { (*out, OsStr::from_bytes(CStr::from_ptr(path).to_bytes())) };
    match std::fs::read(path) {
        Ok(bytes) => {
            let id = table(call).add_module(handle, is_library, None);
            call.emit(&op::LoadModule { id, content: Content::stored(&bytes) });
        }
        Err(error) => call.note(&format!("cannot read {}: {error}", path.display())),
    }
    status
}

pub fn unload(call: Call, forward: impl FnOnce() -> Status, handle: Handle) -> Status {
    let Some(module) = table(call).remove_module(handle) else { return forward() };
    for (_, span) in module.globals {
        call.session.cuda.addresses.remove(span);
        in_flight::forget(call, span);
    }
    match module.unstored {
        Some(_) => forward(),
        None => call.record_ending(forward, &op::UnloadModule { id: module.id }),
    }
}

pub unsafe fn module_of_library(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    library: Handle,
) -> Status {
    let status = forward();
    if status == SUCCESS {
        table(call).libraries.insert(unsafe { *out }, library);
    }
    status
}

pub unsafe fn find_kernel(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    module: Handle,
    is_kernel: bool,
) -> Status {
    let status = forward();
    if status == SUCCESS {
        let mut table = table(call);
        let owner = table.owner(module);
        table.set_source(unsafe { *out }, owner, is_kernel);
    }
    status
}

pub unsafe fn function_of_kernel(
    call: Call,
    forward: impl FnOnce() -> Status,
    out: *const Handle,
    kernel: Handle,
) -> Status {
    let status = forward();
    if status == SUCCESS {
        let mut table = table(call);
        let (library, _) = table.source_of(kernel);
        table.set_source(unsafe { *out }, library, false);
    }
    status
}

/// `forward` is given somewhere to put both answers, since the program may ask for only one.
pub unsafe fn find_global(
    call: Call,
    forward: impl FnOnce(*mut u64, *mut u64) -> Status,
    (address_out, bytes_out): (*mut u64, *mut u64),
    module: Handle,
    name: *const c_char,
    is_managed: bool,
) -> Status {
    if address_out.is_null() && bytes_out.is_null() {
        return forward(address_out, bytes_out);
    }
    let (mut address, mut bytes) = (0, 0);
    let or_local =
        |out: *mut u64, local: &mut u64| if out.is_null() { &raw mut *local } else { out };
    let outs = (or_local(address_out, &mut address), or_local(bytes_out, &mut bytes));
    let status = forward(outs.0, outs.1);
    if status != SUCCESS {
        return status;
    }
    let span = unsafe { Span { start: returned(status, outs.0), bytes: returned(status, outs.1) } };
    let context = contexts::current(call);
    let mut table = table(call);
    let owner = table.owner(module);
    let id = table.store(call, owner);
    match table.modules.get_mut(&owner) {
        Some(module) if !module.globals.contains(&(context, span)) => {
            module.globals.push((context, span))
        }
        _ => return status,
    }
    let place = if is_managed { Place::Managed } else { Place::Device };
    call.session.cuda.addresses.add(span, place, context);
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    call.emit(&op::Global { module: id, address: span.start, bytes: span.bytes, name })
}

/// A module's handle, and whether that is a library's.
pub fn module_handle(call: Call, id: u32) -> Option<(Handle, bool)> {
    let table = table(call);
    table.modules.iter().find(|(_, it)| it.id == id).map(|(handle, it)| (*handle, it.is_library))
}

pub fn forget_globals(call: Call, context: u16) {
    for module in table(call).modules.values_mut() {
        module.globals.retain(|(owner, _)| *owner != context);
    }
}

pub fn set_attribute(
    call: Call,
    forward: impl FnOnce() -> Status,
    handle: Handle,
    attribute: u32,
    value: i32,
) -> Status {
    let status = forward();
    if status != SUCCESS {
        return call.ended(status).emit(&op::KernelAttribute { kernel: 0, attribute, value });
    }
    let mut table = table(call);
    let entry = table.entries.entry(handle).or_default();
    // Libraries repeat these before every launch.
    if !entry.attributes.contains(&(attribute, value)) {
        entry.attributes.retain(|(other, _)| *other != attribute);
        entry.attributes.push((attribute, value));
        if let Some(kernel) = &entry.recorded {
            call.emit(&op::KernelAttribute { kernel: kernel.id, attribute, value });
        }
    }
    status
}

/// One thread's copy of the table's answers, which spares its launches the lock.
#[derive(Default)]
pub struct RecentKernels {
    generation: u64,
    kernels: FxHashMap<Handle, Arc<Kernel>>,
}

impl RecentKernels {
    /// The kernel behind a launch's handle. None if the driver cannot describe it.
    pub fn find(&mut self, call: Call, handle: Handle) -> Option<&Kernel> {
        let generation = GENERATION.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.kernels.clear();
        }
        match self.kernels.entry(handle) {
            hash_map::Entry::Occupied(known) => Some(known.into_mut()),
            hash_map::Entry::Vacant(slot) => Some(slot.insert(kernel(call, handle)?)),
        }
    }
}

fn kernel(call: Call, handle: Handle) -> Option<Arc<Kernel>> {
    let mut table = table(call);
    match table.entries.get(&handle).and_then(|entry| entry.recorded.clone()) {
        Some(kernel) => Some(kernel),
        None if handle == 0 => None,
        None => table.record_kernel(call.aside(), handle),
    }
}

impl Table {
    fn add_module(
        &mut self,
        handle: Handle,
        is_library: bool,
        unstored: Option<&'static [u8]>,
    ) -> u32 {
        // A context's end frees handles with no unload.
        if self.modules.contains_key(&handle) {
            self.remove_module(handle);
        }
        self.libraries.remove(&handle);
        self.last_id += 1;
        let module = Module { id: self.last_id, is_library, unstored, globals: Vec::new() };
        self.modules.insert(handle, module);
        self.last_id
    }

    fn remove_module(&mut self, handle: Handle) -> Option<Module> {
        GENERATION.fetch_add(1, Ordering::AcqRel);
        self.entries.retain(|_, entry| entry.source.is_some_and(|(owner, _)| owner != handle));
        self.libraries.retain(|_, library| *library != handle);
        self.modules.remove(&handle)
    }

    fn set_source(&mut self, handle: Handle, owner: Handle, is_kernel: bool) {
        let (entry, source) = (self.entries.entry(handle).or_default(), Some((owner, is_kernel)));
        if entry.source != source {
            if entry.recorded.is_some() {
                GENERATION.fetch_add(1, Ordering::AcqRel);
            }
            *entry = Entry { source, ..Entry::default() };
        }
    }

    /// The handle under which a module's image was loaded.
    fn owner(&mut self, module: Handle) -> Handle {
        if module == 0 || self.modules.contains_key(&module) {
            return module;
        }
        if let Some(library) = self.libraries.get(&module) {
            return *library;
        }
        // Asking loads a library's module, so the newest, which is the likeliest, is asked first.
        let mut libraries: Vec<_> = self.modules.iter().filter(|(_, it)| it.is_library).collect();
        libraries.sort_by_key(|(_, library)| std::cmp::Reverse(library.id));
        let owner = libraries.iter().map(|(handle, _)| **handle).find(|library| {
            let mut found = 0;
            driver::library_module(&mut found, *library) == SUCCESS && found == module
        });
        *self.libraries.entry(module).or_insert(owner.unwrap_or(0))
    }

    /// Some libraries get their handles from no public lookup, but the driver can trace them.
    fn source_of(&mut self, handle: Handle) -> (Handle, bool) {
        if let Some(source) = self.entries.get(&handle).and_then(|entry| entry.source) {
            return source;
        }
        let mut owner = 0;
        if driver::function_module(&mut owner, handle) == SUCCESS {
            return (self.owner(owner), false);
        }
        driver::kernel_library(&mut owner, handle);
        (owner, true)
    }

    /// Puts a module's image into the trace. Returns its id, or 0 if its loading was not seen.
    fn store(&mut self, call: Call, handle: Handle) -> u32 {
        let Some(module) = self.modules.get_mut(&handle) else { return 0 };
        if let Some(bytes) = module.unstored.take() {
            call.aside().emit(&op::LoadModule { id: module.id, content: Content::stored(bytes) });
        }
        module.id
    }

    #[cold]
    fn record_kernel(&mut self, call: Call, handle: Handle) -> Option<Arc<Kernel>> {
        let (owner, is_kernel) = self.source_of(handle);
        let (name, parameters) = describe(handle, is_kernel)?;
        let module = self.store(call, owner);
        self.last_id += 1;
        let id = self.last_id;
        call.emit(&op::Kernel { id, module, name: &name, parameters: parameters.as_flattened() });
        let entry = self.entries.entry(handle).or_default();
        entry.source = Some((owner, is_kernel));
        for (attribute, value) in entry.attributes.iter().copied() {
            call.emit(&op::KernelAttribute { kernel: id, attribute, value });
        }
        let end = parameters.iter().map(|[offset, bytes]| offset + bytes).max();
        let kernel = Kernel { id, parameters, parameter_bytes: end.unwrap_or(0) as usize };
        Some(entry.recorded.insert(Arc::new(kernel)).clone())
    }
}

/// A kernel's name and parameters.
fn describe(handle: Handle, is_kernel: bool) -> Option<(Vec<u8>, Vec<[u32; 2]>)> {
    let name_of = if is_kernel { driver::kernel_name } else { driver::function_name };
    let parameter_of =
        if is_kernel { driver::kernel_parameter } else { driver::function_parameter };
    let mut name = std::ptr::null();
    if name_of(&mut name, handle) != SUCCESS || name.is_null() {
        return None;
    }
    // SAFETY: the driver's string lives as long as the module.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes().to_vec();
    let mut parameters = Vec::new();
    loop {
        let (mut offset, mut bytes) = (0, 0);
        match parameter_of(handle, parameters.len(), &mut offset, &mut bytes) {
            SUCCESS => parameters.push([offset as u32, bytes as u32]),
            INVALID_VALUE => return Some((name, parameters)),
            _ => return None,
        }
    }
}
