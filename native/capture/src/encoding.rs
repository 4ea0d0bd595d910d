//! How an operation's fields become bytes. docs/trace-format.md specifies the result.

pub type Out<'a> = Vec<u8>;

pub trait Operation {
    fn id(&self) -> u16;
    fn encode(&self, out: &mut Vec<u8>);
    fn content(&self) -> Option<&Content<'_>> {
        None
    }
}

pub trait Field {
    fn put(&self, out: &mut Vec<u8>);
}

macro_rules! little_endian {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
little_endian!(u8, u16, u32, i32, u64);

impl Field for &[u8] {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self);
    }
}

impl Field for &[u32] {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }
}

impl Field for &[Vec<u8>] {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.as_slice().put(out));
    }
}

impl Field for &dyn Operation {
    fn put(&self, out: &mut Vec<u8>) {
        u32::from(self.id()).put(out);
        self.encode(out);
    }
}

/// Below this size a hash and a pack entry would cost about as much as the bytes.
const INLINE_BYTES: usize = 1024;

/// Bytes that go with an event. Large ones travel in the bulk lane.
pub struct Content<'a> {
    pub bytes: &'a [u8],
    /// False when replay only compares, so that hashes are enough.
    pub keep: bool,
}

impl<'a> Content<'a> {
    pub const NONE: Content<'static> = Content { bytes: &[], keep: false };

    pub fn stored(bytes: &'a [u8]) -> Self {
        Content { bytes: unless_left_out(bytes), keep: true }
    }

    pub fn hashed(bytes: &'a [u8]) -> Self {
        Content { bytes: unless_left_out(bytes), keep: false }
    }

    pub fn is_bulk(&self) -> bool {
        self.bytes.len() > INLINE_BYTES
    }
}

fn unless_left_out(bytes: &[u8]) -> &[u8] {
    if crate::timing::settings::get().without_data { &[] } else { bytes }
}

impl Field for Content<'_> {
    fn put(&self, out: &mut Vec<u8>) {
        let form: u8 = match (self.is_bulk(), self.keep) {
            (false, _) => 0,
            (true, true) => 1,
            (true, false) => 2,
        };
        form.put(out);
        (self.bytes.len() as u64).put(out);
        if !self.is_bulk() {
            out.extend_from_slice(self.bytes);
        }
    }
}
