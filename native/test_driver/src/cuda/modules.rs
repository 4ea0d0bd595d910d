//! Loading modules and libraries, and looking things up in them. Load options are ignored.

use super::arguments::{In, Out};
use crate::machine::code::image::Image;
use crate::machine::code::libraries::{Kernel, Library};
use crate::machine::code::modules::{Function, Module};
use crate::machine::{Handle, Result, machine};
use std::ffi::c_char;

fn read_image(image: In<u8>) -> Result<Image> {
    // SAFETY: every call that takes an image asks for a whole one.
    unsafe { Image::from_memory(image.as_ptr()) }
}

fn load_module(image: In<u8>) -> Result<Handle<Module>> {
    machine()?.load_module(&read_image(image)?)
}

fn current_module(library: Handle<Library>) -> Result<Handle<Module>> {
    let mut machine = machine()?;
    let context = machine.current_context()?;
    machine.module_in(library, context)
}

fn find_global(
    address: Out<u64>,
    bytes: Out<u64>,
    module: Handle<Module>,
    name: In<c_char>,
) -> Result {
    let machine = machine()?;
    let global = machine.modules.get(module)?.global(name.text()?)?;
    address.set_if_wanted(global.address);
    bytes.set_if_wanted(global.bytes);
    Ok(())
}

driver_calls!(
    #[since(2000)]
    fn cuModuleLoad(module: Out<Handle<Module>>, path: In<c_char>) -> Result {
        module.set(machine()?.load_module(&Image::from_file(path.text()?)?)?)
    }

    #[since(2000)]
    fn cuModuleLoadData(module: Out<Handle<Module>>, image: In<u8>) -> Result {
        module.set(load_module(image)?)
    }

    #[since(2010)]
    fn cuModuleLoadDataEx(module: Out<Handle<Module>>, image: In<u8>) -> Result {
        module.set(load_module(image)?)
    }

    #[since(2000)]
    fn cuModuleLoadFatBinary(module: Out<Handle<Module>>, image: In<u8>) -> Result {
        module.set(load_module(image)?)
    }

    #[since(2000)]
    fn cuModuleUnload(module: Handle<Module>) -> Result {
        machine()?.unload_module(module)
    }

    #[since(2000)]
    fn cuModuleGetFunction(
        function: Out<Handle<Function>>,
        module: Handle<Module>,
        name: In<c_char>,
    ) -> Result {
        function.set(machine()?.function_named(module, name.text()?)?)
    }

    #[since(3020)]
    fn cuModuleGetGlobal_v2(
        address: Out<u64>,
        bytes: Out<u64>,
        module: Handle<Module>,
        name: In<c_char>,
    ) -> Result {
        find_global(address, bytes, module, name)
    }

    #[since(12000)]
    fn cuLibraryLoadData(library: Out<Handle<Library>>, image: In<u8>) -> Result {
        library.set(machine()?.load_library(read_image(image)?)?)
    }

    #[since(12000)]
    fn cuLibraryLoadFromFile(library: Out<Handle<Library>>, path: In<c_char>) -> Result {
        library.set(machine()?.load_library(Image::from_file(path.text()?)?)?)
    }

    #[since(12000)]
    fn cuLibraryUnload(library: Handle<Library>) -> Result {
        machine()?.unload_library(library)
    }

    #[since(12000)]
    fn cuLibraryGetKernel(
        kernel: Out<Handle<Kernel>>,
        library: Handle<Library>,
        name: In<c_char>,
    ) -> Result {
        kernel.set(machine()?.kernel_named(library, name.text()?)?)
    }

    #[since(12000)]
    fn cuLibraryGetModule(module: Out<Handle<Module>>, library: Handle<Library>) -> Result {
        module.set(current_module(library)?)
    }

    #[since(12000)]
    fn cuLibraryGetGlobal(
        address: Out<u64>,
        bytes: Out<u64>,
        library: Handle<Library>,
        name: In<c_char>,
    ) -> Result {
        find_global(address, bytes, current_module(library)?, name)
    }
);
