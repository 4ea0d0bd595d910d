//! The arguments of the kernels in one of AMD's code images, as JSON.

use crate::reply::reply;
use deno_bindgen::deno_bindgen;
use serde_json::{json, Value};

#[deno_bindgen]
fn amd_layouts(image: &[u8], target: &[u8]) -> i32 {
    let code = gtrace_amd_code::code_object(image, &String::from_utf8_lossy(target));
    let layouts = gtrace_amd_code::layouts(&code.unwrap_or_default());
    let pairs = layouts.iter().map(|(name, places)| json!([String::from_utf8_lossy(name), places]));
    reply(Value::from_iter(pairs).to_string())
}
