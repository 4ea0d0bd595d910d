//! What each recorded CUDA call becomes.

pub mod abi;
pub mod addresses;
pub mod callbacks;
pub mod capturing;
pub mod code;
pub mod contexts;
pub mod copies;
pub mod driver;
mod exposure;
mod exposures;
pub mod graph_order;
pub mod graph_work;
pub mod graphs;
pub mod image;
pub mod in_flight;
pub mod launches;
pub mod mapping;
pub mod memory;
mod order;
pub mod span;
pub mod streams;
pub mod transfer;
mod upload_source;
pub mod values;

#[derive(Default)]
pub struct State {
    pub addresses: addresses::Addresses,
    callbacks: callbacks::Callbacks,
    pub captures: capturing::Captures,
    code: code::Code,
    contexts: contexts::Contexts,
    graphs: graphs::Graphs,
    imports: mapping::Imports,
    in_flight: in_flight::InFlight,
    order: order::Order,
}
