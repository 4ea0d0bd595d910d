//! The packs of a recording: each piece of an upload or a code image, once, under its hash.

use crate::frame::{self, Hash, PIECE_FRAME};
use crate::reply::{attempt, reply};
use crate::rings::pending_hashes;
use deno_bindgen::deno_bindgen;
use gtrace_ring::PIECE_BYTES;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{Error, ErrorKind, Result, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

/// A file system lets one thread at a time write to a file, so bulk goes to several packs at once.
const STRIPES: usize = 4;
const BULK_BYTES: usize = 8 << 20;

pub struct Piece<'a> {
    pub bytes: &'a [u8],
    pub keep: bool,
}

/// Where a piece's frame is.
#[derive(Clone, Copy)]
struct Place {
    pack: u32,
    offset: u64,
    bytes: u64,
}

#[derive(Default)]
struct Pack {
    bytes: u64,
    /// How many of them are pieces that something still needs.
    live: u64,
}

#[derive(Default)]
pub struct Store {
    folder: PathBuf,
    pack_bytes: u64,
    /// The most that all packs together may hold.
    limit: u64,
    stored: HashMap<Hash, Place>,
    packs: BTreeMap<u32, Pack>,
    /// The packs that are being filled.
    open: [Option<(u32, Arc<File>)>; STRIPES],
    next_pack: u32,
}

/// ffi/bridge.ts knows this message.
fn no_room() -> Error {
    Error::new(ErrorKind::QuotaExceeded, "no room")
}

impl Store {
    /// Returns the pieces' hashes. Those to be kept are on disk when it returns.
    pub fn put(&mut self, pieces: &[Piece]) -> Result<Vec<Hash>> {
        let hashes: Vec<Hash> = pieces.par_iter().map(|piece| frame::hash(piece.bytes)).collect();
        let mut seen = HashSet::new();
        let is_new = |(piece, hash): &(&Piece, &Hash)| {
            piece.keep && !self.stored.contains_key(*hash) && seen.insert(**hash)
        };
        let new: Vec<_> = pieces.iter().zip(&hashes).filter(is_new).collect();
        let seal = |(piece, hash): &(&Piece, &Hash)| frame::seal(PIECE_FRAME, hash, piece.bytes);
        let frames: Vec<_> = new.par_iter().map(seal).collect();
        // All or none, so that the caller can make room and try again.
        if !self.has_room(frames.iter().map(|frame| frame.len() as u64).sum()) {
            return Err(no_room());
        }
        self.append(&new.iter().map(|(_, hash)| **hash).zip(frames).collect::<Vec<_>>())?;
        Ok(hashes)
    }

    fn bytes(&self) -> u64 {
        self.packs.values().map(|pack| pack.bytes).sum()
    }

    fn has_room(&self, bytes: u64) -> bool {
        bytes == 0 || self.bytes() + bytes <= self.limit
    }

    fn path(&self, pack: u32) -> PathBuf {
        self.folder.join(format!("{pack:06}.pack"))
    }

    /// The stripe's pack, which is a new one if the last is full.
    fn pack_of(&mut self, stripe: usize) -> Result<(u32, Arc<File>)> {
        let has_room = |open: &(u32, _)| self.packs[&open.0].bytes < self.pack_bytes;
        if let Some(open) = self.open[stripe].clone().filter(has_room) {
            return Ok(open);
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let (number, mut options) = (self.next_pack, File::options());
        self.next_pack += 1;
        let file = options.write(true).create_new(true).mode(0o600).open(self.path(number))?;
        self.packs.insert(number, Pack::default());
        Ok(self.open[stripe].insert((number, Arc::new(file))).clone())
    }

    fn append(&mut self, frames: &[(Hash, Vec<u8>)]) -> Result<()> {
        // After a failure, nothing more may go behind a pack's torn end.
        let places = self.write(frames).inspect_err(|_| self.open = Default::default())?;
        // Only now: after a failed write, another process's copy of a piece is still needed.
        for ((hash, _), place) in frames.iter().zip(places) {
            self.packs.entry(place.pack).or_default().live += place.bytes;
            self.stored.insert(*hash, place);
        }
        Ok(())
    }

    fn write(&mut self, frames: &[(Hash, Vec<u8>)]) -> Result<Vec<Place>> {
        let is_bulk = frames.iter().map(|(_, frame)| frame.len()).sum::<usize>() >= BULK_BYTES;
        let (mut places, mut writes) = (Vec::new(), BTreeMap::new());
        for (index, (_, frame)) in frames.iter().enumerate() {
            let (number, file) = self.pack_of(if is_bulk { index % STRIPES } else { 0 })?;
            let pack = self.packs.entry(number).or_default();
            places.push(Place { pack: number, offset: pack.bytes, bytes: frame.len() as u64 });
            pack.bytes += frame.len() as u64;
            writes.entry(number).or_insert((file, Vec::new())).1.push(frame);
        }
        writes.into_par_iter().try_for_each(|(_, (mut file, frames))| {
            frames.into_iter().try_for_each(|frame| file.write_all(frame))
        })?;
        Ok(places)
    }

    /// Forgets all other pieces, and deletes the packs that hold nothing else.
    fn keep(&mut self, wanted: &HashSet<Hash>) -> Result<()> {
        for (_, place) in self.stored.extract_if(|hash, _| !wanted.contains(hash)) {
            self.packs.entry(place.pack).or_default().live -= place.bytes;
        }
        // What comes next will die at another time.
        self.open = Default::default();
        let dead: Vec<u32> =
            self.packs.iter().filter(|(_, pack)| pack.live == 0).map(|it| *it.0).collect();
        dead.into_iter().try_for_each(|pack| self.delete(pack))
    }

    /// Moves the pieces out of one pack of which less than this share is live, if there is one.
    fn compact(&mut self, share: f64) -> Result<bool> {
        let is_due = |(_, pack): &(&u32, &Pack)| {
            (pack.live as f64) < share * pack.bytes as f64 && self.has_room(pack.live)
        };
        let emptiest = self.packs.iter().filter(is_due).min_by_key(|(_, pack)| pack.live);
        let Some((&number, _)) = emptiest else { return Ok(false) };
        self.open.iter_mut().for_each(|open| drop(open.take_if(|open| open.0 == number)));
        let file = File::open(self.path(number))?;
        let inside = self.stored.iter().filter(|(_, place)| place.pack == number);
        let mut pieces: Vec<(Hash, Place)> = inside.map(|(hash, place)| (*hash, *place)).collect();
        pieces.sort_unstable_by_key(|(_, place)| place.offset);
        for (hash, place) in pieces {
            let mut frame = vec![0; place.bytes as usize];
            file.read_exact_at(&mut frame, place.offset)?;
            self.append(&[(hash, frame)])?;
            self.packs.entry(number).or_default().live -= place.bytes;
        }
        self.delete(number).map(|()| true)
    }

    fn delete(&mut self, pack: u32) -> Result<()> {
        self.packs.remove(&pack);
        std::fs::remove_file(self.path(pack))
    }

    /// # Safety
    /// The pointer must be from `store_open`, and not yet closed. ffi/bridge.ts passes no other.
    pub unsafe fn borrow<'a>(store: *const ()) -> &'a mut Store {
        unsafe { &mut *store.cast::<Store>().cast_mut() }
    }
}

#[deno_bindgen]
fn store_open(folder: &[u8], pack_bytes: f64) -> *const () {
    let (folder, pack_bytes) = (OsStr::from_bytes(folder).into(), pack_bytes as u64);
    Box::into_raw(Box::new(Store { folder, pack_bytes, limit: u64::MAX, ..Store::default() }))
        .cast()
}

#[deno_bindgen]
fn store_put(store: *const (), bytes: &[u8]) -> i32 {
    let pieces: Vec<_> =
        bytes.chunks(PIECE_BYTES).map(|bytes| Piece { bytes, keep: true }).collect();
    // SAFETY: see `borrow`, here and below.
    attempt(|| Ok(reply(unsafe { Store::borrow(store) }.put(&pieces)?.into_flattened())))
}

#[deno_bindgen]
fn store_bytes(store: *const ()) -> f64 {
    unsafe { Store::borrow(store) }.bytes() as f64
}

#[deno_bindgen]
fn store_limit(store: *const (), bytes: f64) {
    unsafe { Store::borrow(store) }.limit = bytes as u64;
}

/// Also keeps the pieces whose events are still in the rings.
#[deno_bindgen]
fn store_keep(store: *const (), hashes: &[u8]) -> i32 {
    let wanted = hashes.as_chunks().0.iter().copied().chain(pending_hashes()).collect();
    attempt(|| unsafe { Store::borrow(store) }.keep(&wanted).map(|()| 0))
}

#[deno_bindgen]
fn store_compact(store: *const (), share: f64) -> i32 {
    attempt(|| unsafe { Store::borrow(store) }.compact(share).map(i32::from))
}

#[deno_bindgen]
fn store_close(store: *const ()) {
    // SAFETY: ffi/bridge.ts closes a store once.
    drop(unsafe { Box::from_raw(store.cast::<Store>().cast_mut()) });
}
