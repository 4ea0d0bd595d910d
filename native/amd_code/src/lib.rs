//! AMD's code images: offload bundles, the code objects in them, and their kernels' arguments.

mod bundle;
mod metadata;

pub use bundle::{code_object, is_bundle, length_of_bundle};
pub use metadata::{Layouts, layouts};
