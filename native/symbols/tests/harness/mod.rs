//! Compiles small host libraries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds C++ `source` as `<name>.cpp`. No two tests may use one name.
pub fn shared_library(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("symbols");
    let [input, output] =
        ["cpp", "so"].map(|extension| folder.join(name).with_extension(extension));
    fs::create_dir_all(&folder).unwrap();
    fs::write(&input, source).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-fPIC", "-O1"]).args(flags).arg(input).arg("-o").arg(&output);
    assert!(compiler.status().unwrap().success());
    output
}

/// Copies of `bytes`, cut short or with a few bytes changed. The same ones in every run.
pub fn damaged(bytes: &[u8], copies: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut state = 1u64;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    (0..copies).map(move |index| {
        let mut copy = bytes.to_vec();
        // Headers come first, and steer the most.
        let reach = if index % 2 == 0 { bytes.len().min(160) } else { bytes.len() };
        for _ in 0..4 {
            copy[below(reach)] = [0, 0xff, below(256) as u8][below(3)];
        }
        if index % 5 == 0 {
            copy.truncate(below(bytes.len()));
        }
        copy
    })
}
