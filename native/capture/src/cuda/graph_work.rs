//! What one node of a graph does.

use super::abi::*;
use super::addresses::Place;
use super::launches::{self, Packed, Request, Shape};
use super::span::Span;
use super::transfer::Transfer;
use super::{callbacks, copies, driver, values};
use crate::call::Call;
use crate::collectives;
use crate::encoding::Operation;
use crate::generated::operations as op;
use std::mem::MaybeUninit;

const KERNEL: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;
const HOST: u32 = AnyNode::HOST;
const CHILD: u32 = 4;
const EMPTY: u32 = 5;
const WAIT: u32 = 6;
const RECORD: u32 = 7;
const ALLOCATE: u32 = 10;
const FREE: u32 = 11;
const VALUES: u32 = 12;

pub enum Work {
    Kernel(KernelNode),
    Copy(Transfer),
    Fill(FillNode),
    Host(HostNode),
    Child(Handle),
    Empty,
    Wait(Handle),
    Record(Handle),
    Allocate(AllocationNode),
    Free(u64),
    /// A batch of memory operations, and one of them.
    Values(Vec<MemoryOperation>),
    Value(MemoryOperation),
    Other(u32),
}

impl Work {
    pub fn of_node(node: Handle) -> Work {
        fn get<T>(node: Handle, query: unsafe fn(Handle, *mut T) -> Status) -> Option<T> {
            let mut value = MaybeUninit::zeroed();
            // SAFETY: each query fills a `T`, for which zeros are valid too.
            unsafe { (query(node, value.as_mut_ptr()) == SUCCESS).then(|| value.assume_init()) }
        }
        let mut kind = u32::MAX;
        driver::node_kind(node, &mut kind);
        match kind {
            KERNEL => get(node, driver::kernel_node).map(Work::Kernel),
            COPY => get(node, driver::copy_node).map(|copy| Work::Copy(Transfer::from(&copy))),
            FILL => get(node, driver::fill_node).map(Work::Fill),
            HOST => get(node, driver::host_node).map(Work::Host),
            CHILD => get(node, driver::child_node).map(Work::Child),
            EMPTY => Some(Work::Empty),
            WAIT => get(node, driver::wait_node).map(Work::Wait),
            RECORD => get(node, driver::record_node).map(Work::Record),
            ALLOCATE => get(node, driver::allocation_node).map(Work::Allocate),
            FREE => get(node, driver::free_node).map(Work::Free),
            // SAFETY: the driver's list lives as long as the node.
            VALUES => get(node, driver::values_node).map(|node| unsafe { Work::of_values(&node) }),
            _ => None,
        }
        .unwrap_or(Work::Other(kind))
    }

    /// # Safety
    /// The node's list must be valid.
    pub unsafe fn of_values(node: &ValuesNode) -> Work {
        Work::Values(unsafe { items(node.operations, node.count as usize) }.to_vec())
    }

    /// Hands `emit` the operation, and returns the host memory that it uses in place.
    ///
    /// # Safety
    /// A kernel's argument pointers must still be valid.
    pub unsafe fn describe(
        &self,
        call: Call,
        attributes: &[LaunchAttribute],
        emit: &mut dyn FnMut(&dyn Operation),
    ) -> Vec<Span> {
        let addresses = &call.session.cuda.addresses;
        match self {
            Work::Kernel(node) => {
                let KernelNodeV1 { function, grid, block, shared, values, extra } = node.launch;
                let kernel = if function == 0 { node.kernel } else { function };
                if collectives::describe_library_node(call, kernel, emit) {
                    return Vec::new();
                }
                let (shape, mut packed) = (Shape { grid, block, shared }, Packed::default());
                if unsafe {
                    packed.fill(call, &Request { kernel, shape, values, extra, attributes })
                } {
                    if collectives::describe_shared_node(call, kernel, &packed.parameters, emit) {
                        return Vec::new();
                    }
                    emit(&packed.operation(0, shape));
                    return addresses.host_memory_of(call, &packed.parameters);
                }
                emit(&launches::UNDESCRIBED);
            }
            Work::Copy(transfer) if transfer.uses_array => emit(&copies::ARRAY_COPY),
            Work::Copy(transfer) if collectives::describe_copy_node(call, transfer, emit) => {}
            Work::Copy(transfer) => {
                emit(&transfer.operation(0));
                let spans = [transfer.source, transfer.target].map(|side| transfer.span(side));
                let on_host = |span: &Span| addresses.place(call, span.start) != Place::Device;
                return spans.into_iter().filter(on_host).collect();
            }
            Work::Fill(node) => {
                emit(&copies::fill_operation(0, node));
                return copies::host_memory_in(call, copies::fill_span(node)).into_iter().collect();
            }
            Work::Host(node) => match callbacks::ticket(node) {
                Some(ticket) => emit(&op::HostCall { stream: 0, ticket }),
                None => emit(&op::Unsupported { name: b"a host node that was not seen added" }),
            },
            Work::Child(_) | Work::Values(_) | Work::Empty => emit(&op::Nothing {}),
            Work::Value(operation) => {
                values::describe(operation, 0, emit);
                return values::host_memory_of(call, operation).into_iter().collect();
            }
            &Work::Wait(marker) => emit(&op::WaitEvent { stream: 0, marker }),
            &Work::Record(marker) => emit(&op::RecordEvent { stream: 0, marker }),
            &Work::Allocate(AllocationNode { address, bytes, ordinal: device, .. }) => {
                addresses.add_on(device, Span { start: address, bytes }, Place::Device, 0);
                let memory = op::MemoryKind::Pooled;
                emit(&op::Allocate { stream: 0, address, bytes, memory, device });
            }
            &Work::Free(address) => emit(&op::Free { stream: 0, address }),
            Work::Other(kind) => {
                let name = match kind {
                    8 | 9 => "a semaphore node".to_owned(),
                    13 => "a conditional node".to_owned(),
                    _ => format!("a graph node of type {kind}"),
                };
                emit(&op::Unsupported { name: name.as_bytes() });
            }
        }
        Vec::new()
    }
}

impl From<&AnyNode> for Work {
    fn from(node: &AnyNode) -> Work {
        let body = node.body.as_ptr();
        // SAFETY: the union is larger than each of its members, and `kind` says which one it holds.
        unsafe {
            match node.kind {
                KERNEL => Work::Kernel(*body.cast()),
                COPY => Work::Copy(Transfer::from(&*body.add(2).cast::<Copy3d>())),
                FILL => Work::Fill(*body.cast()),
                HOST => Work::Host(*body.cast()),
                CHILD => Work::Child(*body),
                WAIT => Work::Wait(*body),
                RECORD => Work::Record(*body),
                VALUES => Work::of_values(&*body.cast()),
                kind => Work::Other(kind),
            }
        }
    }
}

/// The attributes of a kernel node that decide whether it runs at all: cooperative, and cluster size.
pub fn attributes_of(node: Handle) -> Vec<LaunchAttribute> {
    let read = |id| {
        let mut attribute = LaunchAttribute::empty(id);
        let status = driver::node_attribute(node, id, &mut attribute.value);
        (status == SUCCESS && attribute.value[0] != 0).then_some(attribute)
    };
    [2, 4].into_iter().filter_map(read).collect()
}
