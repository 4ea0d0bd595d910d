//! Counts calls whose signatures gtrace does not know. A thunk notes the call, and then jumps to the
//! driver with the registers and the stack as they came.

use crate::call::Call;
use crate::cuda::abi::{NOT_FOUND, Status};
use crate::generated::operations::Unsupported;
use crate::hook::Code;
use crate::symbols;
use std::ffi::{CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

pub struct Entry {
    id: u16,
    symbol: &'static str,
    driver: AtomicPtr<c_void>,
}

impl Entry {
    pub const fn new(id: u16, symbol: &'static str) -> Entry {
        Entry { id, symbol, driver: AtomicPtr::new(std::ptr::null_mut()) }
    }
}

/// Exports a thunk under each name, for programs that link to the driver.
macro_rules! export {
    ($($id:literal $name:ident,)*) => {$(
        const _: () = {
            static ENTRY: $crate::unsupported::Entry =
                $crate::unsupported::Entry::new($id, stringify!($name));
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn $name() {
                std::arch::naked_asm!(
                    "lea r11, [rip + {entry}]", "lea r10, [rip + {note}]", "jmp {pass}",
                    entry = sym ENTRY,
                    note = sym $crate::unsupported::note,
                    pass = sym $crate::unsupported::pass_through,
                )
            }
        };
    )*};
}
pub(crate) use export;

/// Calls `r10(r11)` with the argument registers saved, and jumps to what it returns.
#[unsafe(naked)]
pub unsafe extern "C" fn pass_through() {
    std::arch::naked_asm!(
        ".irp register, rdi, rsi, rdx, rcx, r8, r9",
        "push \\register",
        ".endr",
        "sub rsp, 136",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 16 * \\index], xmm\\index",
        ".endr",
        "mov rdi, r11",
        "call r10",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\index, [rsp + 16 * \\index]",
        ".endr",
        "add rsp, 136",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi",
        "pop \\register",
        ".endr",
        "jmp rax",
    )
}

pub extern "C" fn note(entry: &Entry) -> Code {
    extern "C" fn missing() -> Status {
        NOT_FOUND
    }
    let name = crate::lookup::api_name(entry.symbol).as_bytes();
    // What NCCL sets up serves only its own kernels, which replay does not run.
    if !crate::collectives::is_called_by_library()
        && crate::hip::is_counted_here(entry.symbol, entry.id != 0)
    {
        Call::observe(entry.id, |call| call.located().emit(&Unsupported { name }));
    }
    let find = || symbols::behind_us(&CString::new(entry.symbol).ok()?);
    symbols::cached(&entry.driver, find).unwrap_or(missing as Code)
}

const POOL_SIZE: usize = 1024;
const THUNK_BYTES: usize = 16;

/// Entries for names that were looked up. Thunk `n` of `thunks` stands for entry `n`.
static POOL: [OnceLock<Entry>; POOL_SIZE] = [const { OnceLock::new() }; POOL_SIZE];
static POOL_USED: AtomicUsize = AtomicUsize::new(0);

#[unsafe(naked)]
unsafe extern "C" fn thunks() {
    std::arch::naked_asm!(
        ".set gtrace_thunk, 0",
        ".rept {size}",
        // `mov r11d, n` and a long jump, spelled out so that every thunk has the same size.
        ".byte 0x41, 0xbb", ".long gtrace_thunk",
        ".byte 0xe9", ".long 2f - . - 4",
        ".fill {padding}, 1, 0xcc",
        ".set gtrace_thunk, gtrace_thunk + 1",
        ".endr",
        "2:", "lea r10, [rip + {note}]", "jmp {pass}",
        size = const POOL_SIZE,
        padding = const THUNK_BYTES - 11,
        note = sym note_pooled,
        pass = sym pass_through,
    )
}

extern "C" fn note_pooled(index: usize) -> Code {
    note(POOL[index].wait())
}

/// Returns the thunk to hand out in place of `driver`.
pub fn wrap(name: &str, driver: Code) -> Code {
    let is_same = |slot: &OnceLock<Entry>| {
        slot.get().is_some_and(|entry| {
            entry.driver.load(Ordering::Relaxed).cast_const() == driver && entry.symbol == name
        })
    };
    let index = POOL.iter().position(is_same).unwrap_or_else(|| {
        let index = POOL_USED.fetch_add(1, Ordering::Relaxed);
        let entry =
            Entry { id: 0, symbol: name.to_owned().leak(), driver: driver.cast_mut().into() };
        POOL.get(index).map(|slot| slot.set(entry));
        index
    });
    if index < POOL_SIZE {
        return (thunks as Code).wrapping_byte_add(index * THUNK_BYTES);
    }
    // Its calls cannot be seen, so the lookup itself is counted.
    Call::observe(0, |call| call.emit(&Unsupported { name: name.as_bytes() }));
    driver
}
