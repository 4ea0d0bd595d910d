//! Kernel launches.

use super::arguments::In;
use super::streams::StreamName;
use crate::machine::code::Entry;
use crate::machine::code::launch::Geometry;
use crate::machine::code::modules::Function;
use crate::machine::execution::work::Work;
use crate::machine::{Error, Handle, Result, require};

const EXTRA_END: usize = 0;
const EXTRA_BUFFER: usize = 1;
const EXTRA_BUFFER_SIZE: usize = 2;
const MAX_ARGUMENT_BYTES: usize = 32764;
const COOPERATIVE: u32 = 2;

/// A launch's arguments in either form: one pointer each, or a packed buffer named in `extra`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub pointers: In<In<u8>>,
    pub extra: In<In<u8>>,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: StreamName,
    attributes: In<Attribute>,
    attribute_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Attribute {
    id: u32,
    _padding: u32,
    value: [u8; 64],
}

impl Arguments {
    pub fn pack(self, entry: &Entry) -> Result<Vec<u8>> {
        if !self.extra.is_null() {
            require(self.pointers.is_null(), Error::InvalidValue)?;
            return self.packed_buffer();
        }
        let mut packed = Vec::with_capacity(entry.argument_bytes());
        for (index, parameter) in entry.parameters.iter().enumerate() {
            packed.resize(parameter.offset as usize, 0);
            packed.extend(self.pointers.at(index)?.list(parameter.bytes as usize)?);
        }
        Ok(packed)
    }

    fn packed_buffer(self) -> Result<Vec<u8>> {
        let (mut buffer, mut bytes) = (In::NULL, 0);
        for index in (0..).step_by(2) {
            match self.extra.cast().at(index)? {
                EXTRA_END => break,
                EXTRA_BUFFER => buffer = self.extra.at(index + 1)?,
                EXTRA_BUFFER_SIZE => bytes = self.extra.at(index + 1)?.cast().get()?,
                _ => return Err(Error::InvalidValue),
            }
        }
        require(bytes <= MAX_ARGUMENT_BYTES, Error::InvalidValue)?;
        buffer.list(bytes)
    }
}

fn launch(
    function: Handle<Function>,
    geometry: Geometry,
    stream: StreamName,
    arguments: Arguments,
    attributes: &[Attribute],
) -> Result {
    let (mut machine, stream) = stream.lock()?;
    let context = machine.streams.get(stream)?.context;
    let mut launch =
        machine.prepare_launch(function, context, geometry, |it| arguments.pack(it))?;
    launch.attributes.extend(attributes.iter().map(|attribute| (attribute.id, attribute.value)));
    machine.submit(stream, Work::Kernel(launch)).map(drop)
}

driver_calls!(
    #[since(4000, cuLaunchKernel_ptsz)]
    fn cuLaunchKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: StreamName,
        pointers: In<In<u8>>,
        extra: In<In<u8>>,
    ) -> Result {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let geometry = Geometry { grid, block, shared_bytes };
        launch(function, geometry, stream, Arguments { pointers, extra }, &[])
    }

    #[since(9000, cuLaunchCooperativeKernel_ptsz)]
    fn cuLaunchCooperativeKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: StreamName,
        pointers: In<In<u8>>,
    ) -> Result {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let geometry = Geometry { grid, block, shared_bytes };
        let mut cooperative = Attribute { id: COOPERATIVE, _padding: 0, value: [0; 64] };
        cooperative.value[0] = 1;
        launch(function, geometry, stream, Arguments { pointers, extra: In::NULL }, &[cooperative])
    }

    #[since(11060, cuLaunchKernelEx_ptsz)]
    fn cuLaunchKernelEx(
        config: In<Config>,
        function: Handle<Function>,
        pointers: In<In<u8>>,
        extra: In<In<u8>>,
    ) -> Result {
        let Config { grid, block, shared_bytes, stream, attributes, attribute_count } =
            config.get()?;
        let attributes = attributes.list(attribute_count as usize)?;
        let geometry = Geometry { grid, block, shared_bytes };
        launch(function, geometry, stream, Arguments { pointers, extra }, &attributes)
    }
);
