//! C++ names, from mangled to readable.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, thread};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// CUTLASS's templates nest far deeper than cpp_demangle allows by default.
const MAX_NESTING: u32 = 1024;
const STACK_BYTES: usize = 64 << 20;
/// Substitutions let a short name expand exponentially.
const MAX_OUTPUT: usize = 1 << 20;
/// The parser backtracks, with no bound on its time.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_ABANDONED: usize = 2;

/// The full C++ form of `name`, or `name` itself if it is not mangled. If only its start can be
/// understood, the qualified name, with `<...>` for any template arguments.
///
/// ```
/// assert_eq!(gtrace_symbols::demangle("_Z4fillPfi"), "fill(float*, int)");
/// assert_eq!(gtrace_symbols::demangle("triton_poi_fused_0"), "triton_poi_fused_0");
/// ```
pub fn demangle(name: &str) -> String {
    if !name.starts_with("_Z") {
        return name.to_owned();
    }
    on_own_thread(name).or_else(|| qualified_name(name)).unwrap_or_else(|| name.to_owned())
}

/// The thread has room for deep recursion, contains a panic, and can be left behind.
fn on_own_thread(name: &str) -> Option<String> {
    static ABANDONED: AtomicUsize = AtomicUsize::new(0);
    if ABANDONED.load(Ordering::Relaxed) >= MAX_ABANDONED {
        return None;
    }
    let (sender, receiver) = mpsc::channel();
    let name = name.to_owned();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || sender.send(in_full(&name)))
        .ok()?;
    let answer = receiver.recv_timeout(PATIENCE);
    if answer == Err(RecvTimeoutError::Timeout) {
        ABANDONED.fetch_add(1, Ordering::Relaxed);
    }
    answer.ok()?
}

fn in_full(name: &str) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MAX_NESTING);
    let printing = DemangleOptions::new().recursion_limit(MAX_NESTING);
    let mut output = Bounded(String::new());
    let symbol = Symbol::new_with_options(name, &parsing).ok()?;
    symbol.structured_demangle(&mut output, &printing).ok()?;
    Some(output.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_OUTPUT {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

/// Reads only the identifiers that a mangled name starts with.
pub fn qualified_name(name: &str) -> Option<String> {
    let rest = name.strip_prefix("_Z")?;
    let nested = rest.starts_with('N');
    let mut rest = rest.trim_start_matches(['N', 'K']);
    let mut parts = Vec::new();
    // `L` marks internal linkage.
    while let Some((identifier, after)) = identifier(rest.trim_start_matches('L')) {
        let anonymous = identifier.starts_with("_GLOBAL__N");
        parts.push(if anonymous { "(anonymous namespace)" } else { identifier });
        rest = after;
        if !nested {
            break;
        }
    }
    let arguments = if rest.starts_with('I') { "<...>" } else { "" };
    (!parts.is_empty()).then(|| parts.join("::") + arguments)
}

/// A decimal length and that many characters, then the rest.
fn identifier(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok().filter(|&length| length > 0)?)
}
