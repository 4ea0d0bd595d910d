//! Opaque handles, and the tables that own what they name.

use super::{Error, Result};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// Names a `T`. It comes from the program, so it may be stale or of another kind.
#[repr(transparent)]
pub struct Handle<T>(u64, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self::from_bits(0);

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    pub fn non_null(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

// Written out because deriving would demand the same traits of `T`.
impl<T> Copy for Handle<T> {}
impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Eq for Handle<T> {}
impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}
impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// Like a real driver's heap pointers, handles differ between runs and are reused once destroyed,
/// so a recorder that relies on either fails here too.
pub struct Table<T> {
    live: BTreeMap<Handle<T>, T>,
    destroyed: Vec<Handle<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { live: BTreeMap::new(), destroyed: Vec::new() }
    }
}

impl<T> Table<T> {
    pub fn insert(&mut self, value: T) -> Handle<T> {
        let handle = self.destroyed.pop().unwrap_or_else(fresh_handle);
        self.live.insert(handle, value);
        handle
    }

    pub fn get(&self, handle: Handle<T>) -> Result<&T> {
        self.live.get(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn get_mut(&mut self, handle: Handle<T>) -> Result<&mut T> {
        self.live.get_mut(&handle).ok_or(Error::InvalidHandle)
    }

    pub fn remove(&mut self, handle: Handle<T>) -> Result<T> {
        let value = self.live.remove(&handle).ok_or(Error::InvalidHandle)?;
        self.destroyed.push(handle);
        Ok(value)
    }

    pub fn remove_where(&mut self, doomed: impl Fn(&T) -> bool) {
        let removed = self.live.extract_if(.., |_, value| doomed(value));
        self.destroyed.extend(removed.map(|(handle, _)| handle));
    }

    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Option<Handle<T>> {
        self.iter().find(|(_, value)| wanted(value)).map(|(handle, _)| handle)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.live.iter().map(|(&handle, value)| (handle, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.live.values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.live.values_mut()
    }
}

/// One counter serves all tables, so a handle of the wrong kind is never found.
fn fresh_handle<T>() -> Handle<T> {
    static BASE: LazyLock<u64> = LazyLock::new(|| 0x5000_0000_0000 + (random() % (1 << 28)) * 4096);
    Handle::from_bits(*BASE + serial_number() * 16)
}

/// A positive number that no other call in this process gets.
pub fn serial_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn random() -> u64 {
    // The hasher's keys survive a fork; the pid tells the two sides apart.
    RandomState::new().hash_one(std::process::id())
}
