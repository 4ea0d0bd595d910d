//! Tries the crate on real input.
//!
//! - `inspect names` prints the short and the full form of each name on stdin.
//! - `inspect globals IMAGE...` prints each image's globals, and how long they took to find.
//! - `inspect locate MODULE HEX_OFFSET...` prints what is at each offset, and how long that took.

use std::error::Error;
use std::path::Path;
use std::time::Instant;
use std::{env, fs, io};

use gtrace_symbols::{Symbolizer, demangle, short_name, writable_globals};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["names"] => {
            for name in io::stdin().lines() {
                let name = name?;
                println!("{}\t{}", short_name(&name), demangle(&name));
            }
        }
        ["globals", paths @ ..] => {
            for path in paths {
                let image = fs::read(path)?;
                let start = Instant::now();
                let names = writable_globals(&image);
                println!("{path}\t{} µs\t{}", start.elapsed().as_micros(), names.join(" "));
            }
        }
        ["locate", module, offsets @ ..] => {
            let mut symbolizer = Symbolizer::new();
            for offset in offsets {
                let start = Instant::now();
                let found = symbolizer.locate(Path::new(module), u64::from_str_radix(offset, 16)?);
                println!("{offset}\t{} µs\t{found:?}", start.elapsed().as_micros());
            }
        }
        _ => return Err("usage: inspect names | globals IMAGE... | locate MODULE OFFSET...".into()),
    }
    Ok(())
}
