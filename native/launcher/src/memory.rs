//! Unpacks the payload into memory, at every start, where no folder will do.

use std::ffi::{CStr, CString, c_int, c_uint};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use crate::handover::Installation;
use crate::payload::Payload;

/// Deno keeps its caches in memory when their folder cannot be created.
const IMPOSSIBLE_FOLDER: &str = "/dev/null/deno-cache";

pub fn install(payload: &Payload) -> io::Result<Installation> {
    // Not /proc/self: other processes use these paths too.
    let descriptors = fs::canonicalize("/proc/self/fd")?;
    let (mut paths, mut open_files) = (Vec::new(), Vec::new());
    for member in &payload.members {
        let name = CString::new(member.file_name.as_str())?;
        // Linux 6.3 and later may need MFD_EXEC; earlier kernels refuse it.
        let mut file = memory_file(&name, libc::MFD_EXEC).or_else(|_| memory_file(&name, 0))?;
        payload.unpack(member, &mut file)?;
        paths.push(format!("{}/{}", descriptors.display(), file.as_raw_fd()));
        open_files.push(file);
    }
    Ok(Installation { paths, deno_cache: IMPOSSIBLE_FOLDER.to_owned(), open_files })
}

/// The file stays open across `exec`. src/support/installation.ts keeps it from going further.
fn memory_file(name: &CStr, flags: c_uint) -> io::Result<File> {
    // SAFETY: `name` is a C string, and nothing else owns a descriptor that was just created.
    unsafe {
        match libc::syscall(libc::SYS_memfd_create, name.as_ptr(), flags) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as c_int)),
        }
    }
}
