//! The few driver calls that the demo makes, found at run time so that it builds without CUDA.

use crate::Result;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;

const FILL_PTX: &str = concat!(include_str!("fill.ptx"), "\0");
const THREADS_PER_BLOCK: u32 = 256;

/// Calls a driver function with arguments of the stated types, and checks its status.
#[collapse_debuginfo(yes)]
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $type:ty),*)) => {{
        let name = stringify!($name);
        let address = symbol($library, name)?;
        type Signature = unsafe extern "C" fn($($type),*) -> i32;
        // SAFETY: each use states the call's C signature, and passes pointers to live values.
        let status = unsafe { std::mem::transmute::<Handle, Signature>(address)($($value),*) };
        if status == 0 { Ok(()) } else { Err(format!("{name} failed with error {status}")) }
    }};
}

/// The first device, with its primary context current.
pub struct Gpu {
    library: Handle,
    fill: Handle,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let library = load(c"libcuda.so.1")?;
        let (mut device, mut context, mut module, mut fill) =
            (0, null_mut(), null_mut(), null_mut());
        call!(library, cuInit(0 => u32))?;
        call!(library, cuDeviceGet(&mut device => *mut i32, 0 => i32))?;
        call!(library, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => i32))?;
        call!(library, cuCtxSetCurrent(context => Handle))?;
        call!(library, cuModuleLoadData(
            &mut module => *mut Handle, FILL_PTX.as_ptr() => *const u8
        ))?;
        call!(library, cuModuleGetFunction(
            &mut fill => *mut Handle, module => Handle, c"fill".as_ptr() => *const c_char
        ))?;
        Ok(Self { library, fill })
    }

    pub fn allocate(&self, bytes: u64) -> Result<u64> {
        let mut address = 0;
        call!(self.library, cuMemAlloc_v2(&mut address => *mut u64, bytes => u64)).map(|()| address)
    }

    pub fn zero(&self, address: u64, bytes: u64) -> Result {
        call!(self.library, cuMemsetD8_v2(address => u64, 0 => u8, bytes => u64))
    }

    pub fn fill(&self, mut target: u64, mut count: u32) -> Result {
        let blocks = count.div_ceil(THREADS_PER_BLOCK);
        let mut arguments: [Handle; 2] = [(&raw mut target).cast(), (&raw mut count).cast()];
        call!(self.library, cuLaunchKernel(
            self.fill => Handle,
            blocks => u32, 1 => u32, 1 => u32,
            THREADS_PER_BLOCK => u32, 1 => u32, 1 => u32,
            0 => u32, null_mut() => Handle,
            arguments.as_mut_ptr() => *mut Handle, null_mut() => *mut Handle
        ))
    }

    pub fn read_floats(&self, address: u64, count: usize) -> Result<Vec<f32>> {
        let mut values = vec![0.0; count];
        call!(self.library, cuMemcpyDtoH_v2(
            values.as_mut_ptr() => *mut f32, address => u64, count * size_of::<f32>() => usize
        ))?;
        Ok(values)
    }
}

fn load(name: &CStr) -> Result<Handle> {
    // SAFETY: the name is terminated, and the driver is meant to be loaded this way.
    let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
    if library.is_null() {
        Err(format!("cannot load {}", name.to_string_lossy()))
    } else {
        Ok(library)
    }
}

fn symbol(library: Handle, name: &str) -> Result<Handle> {
    let terminated = CString::new(name).map_err(|error| error.to_string())?;
    // SAFETY: the library is never closed, and the name is terminated.
    let address = unsafe { libc::dlsym(library, terminated.as_ptr()) };
    if address.is_null() { Err(format!("the driver has no {name}")) } else { Ok(address) }
}
