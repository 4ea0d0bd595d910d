//! The crate behind a C interface, standing in for the preloaded library in tests and in `cost.py`.

use std::ffi::{CString, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use gtrace_stacks::{Frame, Sink};

/// Each frame's parent and text, by its id less one.
static FRAMES: Mutex<Vec<(u32, String)>> = Mutex::new(Vec::new());
static WARNINGS: Mutex<String> = Mutex::new(String::new());
static STALL: AtomicBool = AtomicBool::new(false);

/// Aborts the program if the crate breaks a promise.
struct Checker;

impl Sink for Checker {
    fn frame(&mut self, frame: &Frame) {
        if STALL.swap(false, Ordering::SeqCst) {
            loop {
                std::thread::park();
            }
        }
        let mut frames = FRAMES.lock().unwrap();
        assert_eq!(frame.id as usize, frames.len() + 1, "ids count from 1");
        assert!(frame.parent < frame.id, "parents come first");
        let [file, function] = [frame.file, frame.function].map(|s| str::from_utf8(s).unwrap());
        frames.push((
            frame.parent,
            format!("{file}\t{function}\t{}\t{}\n", frame.line, frame.offset),
        ));
    }

    fn warning(&mut self, message: &str) {
        *WARNINGS.lock().unwrap() += &format!("{message}\n");
    }
}

#[unsafe(no_mangle)]
extern "C" fn probe_current() -> u32 {
    gtrace_stacks::current(&mut Checker)
}

/// One line for each frame, innermost first. The text is leaked.
#[unsafe(no_mangle)]
extern "C" fn probe_describe(mut id: u32) -> *const c_char {
    let frames = FRAMES.lock().unwrap();
    let mut text = String::new();
    while id != 0 {
        let (parent, line) = &frames[id as usize - 1];
        text += line;
        id = *parent;
    }
    CString::new(text).unwrap().into_raw()
}

/// One line for each warning so far. The text is leaked.
#[unsafe(no_mangle)]
extern "C" fn probe_warnings() -> *const c_char {
    CString::new(WARNINGS.lock().unwrap().as_str()).unwrap().into_raw()
}

#[unsafe(no_mangle)]
extern "C" fn probe_reset_after_fork() {
    gtrace_stacks::reset_after_fork();
    FRAMES.lock().unwrap().clear();
}

/// Makes the next thread with a new frame stop for good, under the crate's lock.
#[unsafe(no_mangle)]
extern "C" fn probe_stall_next_frame() {
    STALL.store(true, Ordering::SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn probe_has_stalled() -> bool {
    !STALL.load(Ordering::SeqCst)
}

/// The mean time of a call, over `calls` of them.
#[unsafe(no_mangle)]
extern "C" fn probe_nanoseconds(calls: u32) -> u32 {
    let start = Instant::now();
    for _ in 0..calls {
        gtrace_stacks::current(&mut Checker);
    }
    (start.elapsed() / calls).as_nanos() as u32
}
