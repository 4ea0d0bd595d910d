//! The names of AMD's functions: where the real ones are, and what stands in for each.

use super::tables::Table;
use crate::generated::hip_shims::{ALIASES, HARMLESS, HOOKS};
use crate::hook::Code;
use crate::{symbols, unsupported};
use std::ffi::CStr;

/// Wheels that bundle these libraries change the ends of their names.
pub const RUNTIME: &[u8] = b"libamdhip64";
const RANGE_LIBRARIES: [&[u8]; 2] = [b"librocprofiler-sdk-roctx", b"libroctx64"];

/// How the files that may define the name begin. Empty if it is not one of AMD's.
pub fn libraries_of(name: &CStr) -> &'static [&'static [u8]] {
    match name.to_bytes() {
        [b'h', b'i', b'p', b'A'..=b'Z', ..] => &[RUNTIME],
        name if name.starts_with(b"__hipRegister") || name == b"__hipUnregisterFatBinary" => {
            &[RUNTIME]
        }
        name if name.starts_with(b"roctxRange") => &RANGE_LIBRARIES,
        _ if ALIASES.iter().any(|(alias, _)| *alias == name) => &[RUNTIME],
        _ => &[],
    }
}

/// A function of the runtime, or of a library that it needs.
pub fn in_runtime(name: &CStr) -> Option<Code> {
    symbols::in_library(&symbols::loaded(RUNTIME)?, name)
}

/// What to hand out in place of `real`.
pub fn wrap(name: &CStr, real: Code) -> Code {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, plain)| plain);
    if let Some(hook) =
        HOOKS.iter().find(|it| it.symbol == name || it.per_thread_symbol == Some(name))
    {
        return hook.wrap(real, hook.symbol != name);
    }
    let name = name.to_str().unwrap_or_default();
    if HARMLESS.binary_search(&name).is_ok() { real } else { unsupported::wrap(name, real) }
}

/// The same for a function that `dlsym` has found, which may lead to a table that is taken.
pub fn wrap_found(name: &CStr, real: Code) -> Code {
    let table = match name.to_bytes() {
        [b'r', ..] => Table::None,
        // Nothing makes the runtime offer this table ahead of time, and a compiler links its calls.
        [b'_', b'_', ..] => return real,
        _ => Table::Runtime,
    };
    if table.is_taken() { real } else { wrap(name, real) }
}
