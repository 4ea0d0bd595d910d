//! Kernel names that fit on a line of a report.

use crate::demangle;
use crate::tokens::{self, Token};

const MAX_CHARACTERS: usize = 100;

/// Kernels that only run a functor, by how their name ends, and how many names say what it does.
const WRAPPERS: &[(&str, usize)] = &[
    ("elementwise_kernel_manual_unroll", 1),
    ("elementwise_kernel", 1),
    ("elementwise_kernel_with_index", 1),
    ("elementwise_kernel_for_multi_outputs", 1),
    ("elementwise_grid_stride_kernel", 1),
    ("reduce_kernel", 1),
    ("multi_tensor_apply_kernel", 2),
    ("::Kernel", 1),
    ("::Kernel2", 1),
    ("::device_kernel", 1),
    ("::kentry", 1),
];

/// How the names start that a wrapper's arguments have whatever it does.
const PLUMBING: &[&str] = &[
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "ReduceOp",
    "func_wrapper_t",
    "gpu_kernel",
    "gpu_index_kernel",
    "distribution_nullary_kernel",
    "TensorListMetadata",
    "TensorListScalarListMetadata",
    "FusedOptimizerTensorListMetadata",
    "OffsetCalculator",
    "TrivialOffsetCalculator",
    "LoadWith",
    "StoreWith",
    "Array",
    "array",
    "tuple",
    "enable_",
    "operator",
    "__nv_",
];

const DATA_TYPES: &[&str] = &[
    "bool", "char", "const", "double", "false", "float", "int", "long", "short", "signed", "true",
    "unsigned", "void", "__half", "Tensor",
];

/// `name`, mangled or not, for people: at most 100 characters, with no return type, parameters or
/// anonymous namespaces. Template arguments become `<...>`, or the functor that a wrapper runs.
///
/// ```
/// let name = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>>()";
/// assert_eq!(gtrace_symbols::short_name(name), "vectorized_elementwise_kernel<FillFunctor>");
/// ```
pub fn short_name(name: &str) -> String {
    let full = demangle(name).replace("(anonymous namespace)::", "");
    let tokens = tokens::split(&full);
    let short = collapse(function_name(&tokens));
    fit(if short.is_empty() { &full } else { short.trim_start_matches("at::native::") })
}

/// What lies between the return type and the parameters.
fn function_name<'a>(tokens: &'a [Token<'a>]) -> &'a [Token<'a>] {
    let outermost = |text| move |token: &Token| token.depth == 0 && token.text == text;
    let Some(parameters) = tokens.iter().rposition(outermost("(")) else { return tokens };
    // A lambda's name starts with the whole signature of the function around it.
    let first_parameters = tokens.iter().position(outermost("(")).unwrap_or(parameters);
    let return_type = tokens[..first_parameters].iter().rposition(outermost(" "));
    &tokens[return_type.map_or(0, |space| space + 1)..parameters]
}

/// Keeps the outermost tokens, and sums up what is in brackets.
fn collapse(tokens: &[Token]) -> String {
    let mut short = String::new();
    for group in tokens.chunk_by(|_, next| next.depth > 0) {
        let summary = match group[0].text {
            "<" => functors(&short, &group[1..]).unwrap_or_else(|| "...".to_owned()),
            "{" => group.get(1).map_or("", |token| token.text).to_owned(),
            _ => String::new(),
        };
        short += group[0].text;
        short += &summary;
    }
    short
}

/// What a wrapper runs: a functor's class, or the function in which a lambda was written.
fn functors(kernel: &str, arguments: &[Token]) -> Option<String> {
    let &(_, wanted) = WRAPPERS.iter().find(|(ending, _)| kernel.ends_with(ending))?;
    let telling = arguments.iter().filter(|token| is_telling(token));
    let names: Vec<_> = telling.map(Token::unqualified).take(wanted).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

fn is_telling(token: &Token) -> bool {
    let name = token.unqualified();
    token.is_name()
        && !token.in_parameters
        && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !token.text.starts_with("c10::")
        && !DATA_TYPES.contains(&name)
        && !PLUMBING.iter().any(|start| name.starts_with(start))
}

/// Gives up namespaces first, outermost first, and only then the end of the name.
fn fit(mut name: &str) -> String {
    let too_long = |name: &str| name.chars().nth(MAX_CHARACTERS).is_some();
    while too_long(name)
        && let Some((_, inner)) = name.split_once("::")
    {
        name = inner;
    }
    if too_long(name) {
        return name.chars().take(MAX_CHARACTERS - 3).collect::<String>() + "...";
    }
    name.to_owned()
}
