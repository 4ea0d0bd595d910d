//! What each recorded call becomes in the trace. Handlers take CUDA's types for both vendors.

mod aborts;
pub mod arrays;
pub mod callbacks;
pub mod code;
pub mod contexts;
pub mod copies;
mod graph_work;
pub mod graphs;
pub mod launch_attributes;
pub mod launches;
pub mod mapping;
pub mod memory;
pub mod pools;
pub mod streams;
pub mod textures;
pub mod values;
