//! Runs deno_bindgen's generator, as its command-line tool would.

use deno_bindgen::codegen::{generate, Options, Target};
use deno_bindgen::{Inventory, INVENTORY};
use std::ffi::{c_char, CStr};

/// # Safety
/// `path` must be a C string.
#[no_mangle]
pub unsafe extern "C" fn write_bindings(path: *const c_char) -> bool {
    // SAFETY: the entries hold only constants, and the copies are leaked, so none is dropped twice.
    let mut entries: Vec<Inventory> =
        INVENTORY.iter().map(|it| unsafe { std::ptr::read(it) }).collect();
    // The linker's order is not the same everywhere.
    entries.sort_by_key(|entry| match entry {
        Inventory::Symbol(symbol) => symbol.name,
        Inventory::Struct(structure) => structure.name,
    });
    let options = Options {
        target: Target::Deno,
        out: Some(unsafe { CStr::from_ptr(path) }.to_string_lossy().into_owned().into()),
        local_dylib_path: "libgtrace_bridge.so".into(),
        lazy_init: true,
    };
    generate(entries.leak(), options).is_ok()
}
