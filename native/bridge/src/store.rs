//! The packs of a recording: each piece of an upload or a code image, once, under its hash.

use crate::frame::{self, Hash, PIECE_FRAME};
use crate::reply::{attempt, reply};
use deno_bindgen::deno_bindgen;
use gtrace_ring::PIECE_BYTES;
use rayon::prelude::*;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{Result, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

const PACK_BYTES: u64 = 1 << 30;

pub struct Piece<'a> {
    pub bytes: &'a [u8],
    pub keep: bool,
}

pub struct Store {
    folder: PathBuf,
    stored: HashSet<Hash>,
    pack: Option<(File, u64)>,
    packs: u32,
}

impl Store {
    /// Returns the pieces' hashes. Those to be kept are on disk when it returns.
    pub fn put(&mut self, pieces: &[Piece]) -> Result<Vec<Hash>> {
        let hashes: Vec<Hash> = pieces.par_iter().map(|piece| frame::hash(piece.bytes)).collect();
        let mut seen = HashSet::new();
        let is_new = |(piece, hash): &(&Piece, &Hash)| {
            piece.keep && !self.stored.contains(*hash) && seen.insert(**hash)
        };
        let new: Vec<_> = pieces.iter().zip(&hashes).filter(is_new).collect();
        let seal = |(piece, hash): &(&Piece, &Hash)| frame::seal(PIECE_FRAME, hash, piece.bytes);
        let frames: Vec<_> = new.par_iter().map(seal).collect();
        for (frame, (_, hash)) in frames.iter().zip(new) {
            self.append(frame)?;
            // Only now: after a failed write, another process's copy of the piece is still needed.
            self.stored.insert(*hash);
        }
        Ok(hashes)
    }

    fn append(&mut self, frame: &[u8]) -> Result<()> {
        let (mut file, bytes) = match self.pack.take() {
            Some(pack) if pack.1 < PACK_BYTES => pack,
            _ => {
                DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
                let path = self.folder.join(format!("{:06}.pack", self.packs));
                self.packs += 1;
                (File::options().write(true).create_new(true).mode(0o600).open(path)?, 0)
            }
        };
        file.write_all(frame)?;
        self.pack = Some((file, bytes + frame.len() as u64));
        Ok(())
    }

    /// # Safety
    /// The pointer must be from `store_open`, and not yet closed.
    pub unsafe fn borrow<'a>(store: *const ()) -> &'a mut Store {
        unsafe { &mut *store.cast::<Store>().cast_mut() }
    }
}

#[deno_bindgen]
fn store_open(folder: &[u8]) -> *const () {
    let folder = OsStr::from_bytes(folder).into();
    Box::into_raw(Box::new(Store { folder, stored: HashSet::new(), pack: None, packs: 0 })).cast()
}

#[deno_bindgen]
fn store_put(store: *const (), bytes: &[u8]) -> i32 {
    let pieces: Vec<_> =
        bytes.chunks(PIECE_BYTES).map(|bytes| Piece { bytes, keep: true }).collect();
    // SAFETY: ffi/bridge.ts passes only an open store.
    attempt(|| Ok(reply(unsafe { Store::borrow(store) }.put(&pieces)?.into_flattened())))
}

#[deno_bindgen]
fn store_close(store: *const ()) {
    // SAFETY: ffi/bridge.ts closes a store once.
    drop(unsafe { Box::from_raw(store.cast::<Store>().cast_mut()) });
}
