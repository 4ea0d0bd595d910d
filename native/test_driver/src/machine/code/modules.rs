//! Modules: code loaded into one context, and the functions looked up in it.

use super::image::Image;
use super::libraries::{Kernel, Library};
use super::{Code, Entry, Global};
use crate::machine::contexts::Context;
use crate::machine::memory::{Allocation, Kind};
use crate::machine::{Error, Handle, Machine, Result};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

pub struct Module {
    pub context: Handle<Context>,
    /// Null unless this is a library's copy for the context.
    pub library: Handle<Library>,
    code: Code,
}

pub struct Function {
    pub module: Handle<Module>,
    pub entry: Arc<Entry>,
    /// Those that were set, by the number that CUDA and HIP share.
    pub attributes: BTreeMap<u32, i32>,
}

impl Code {
    pub(super) fn entry(&self, name: &CStr) -> Result<Arc<Entry>> {
        self.entries.iter().find(|entry| *entry.name == *name).cloned().ok_or(Error::NotFound)
    }
}

impl Module {
    pub fn global(&self, name: &CStr) -> Result<&Global> {
        self.code.globals.iter().find(|global| *global.name == *name).ok_or(Error::NotFound)
    }
}

impl Machine {
    pub fn load_module(&mut self, image: &Image) -> Result<Handle<Module>> {
        let context = self.current_context()?;
        self.add_module(image.load()?, context, Handle::NULL)
    }

    pub(super) fn add_module(
        &mut self,
        code: Code,
        context: Handle<Context>,
        library: Handle<Library>,
    ) -> Result<Handle<Module>> {
        let device = self.context(context)?.device;
        for &Global { address, bytes, .. } in &code.globals {
            self.memory.remember(Allocation::new(address, bytes, Kind::Global, device, context));
        }
        Ok(self.modules.insert(Module { context, library, code }))
    }

    pub fn unload_module(&mut self, module: Handle<Module>) -> Result {
        for global in self.modules.remove(module)?.code.globals {
            self.memory.forget(global.address);
        }
        self.functions.remove_where(|function| function.module == module);
        Ok(())
    }

    /// The same name always gives the same handle.
    pub fn function_named(
        &mut self,
        module: Handle<Module>,
        name: &CStr,
    ) -> Result<Handle<Function>> {
        let entry = self.modules.get(module)?.code.entry(name)?;
        let known = self.functions.find(|function| Arc::ptr_eq(&function.entry, &entry));
        let function = Function { module, entry, attributes: BTreeMap::new() };
        Ok(known.unwrap_or_else(|| self.functions.insert(function)))
    }

    /// The library kernel that the function is an instance of, if the program has looked it up.
    pub fn kernel_of(&self, function: &Function) -> Option<Handle<Kernel>> {
        let library = self.modules.get(function.module).ok()?.library.non_null()?;
        self.kernels.find(|it| it.library == library && it.entry.name == function.entry.name)
    }

    /// What was set on the function, or else on its kernel for the function's device.
    pub fn function_attribute(&self, function: &Function, attribute: u32) -> Option<i32> {
        function.attributes.get(&attribute).copied().or_else(|| {
            let kernel = self.kernels.get(self.kernel_of(function)?).ok()?;
            let context = self.modules.get(function.module).ok()?.context;
            kernel.attributes.get(&(self.contexts.get(context).ok()?.device, attribute)).copied()
        })
    }
}
