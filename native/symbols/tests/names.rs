#[expect(dead_code, reason = "no library is needed here")]
mod harness;

use gtrace_symbols::{demangle, short_name};

/// The short name, and the symbol of a kernel in PyTorch 2.11.
fn real_kernels() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("kernel_names.tsv").lines().map(|row| row.split_once('\t').unwrap())
}

#[test]
fn real_kernels_are_demangled_in_full_and_shortened() {
    for (short, mangled) in real_kernels() {
        let full = demangle(mangled);
        assert!(full.starts_with("void ") && full.ends_with(')'), "{full}");
        assert_eq!(short_name(mangled), short);
        assert_eq!(short_name(&full), short);
    }
}

#[test]
fn other_names_are_unchanged() {
    for name in ["", "fill", "i", "_Z", "_Zebra", "triton_poi_fused_0", "größe"] {
        assert_eq!(demangle(name), name);
        assert_eq!(short_name(name), name);
    }
}

#[test]
fn a_name_that_goes_wrong_keeps_its_start() {
    assert_eq!(demangle("_ZN2at12_GLOBAL__N_1L4fillI?"), "at::(anonymous namespace)::fill<...>");
    assert_eq!(short_name("_ZN2at12_GLOBAL__N_1L4fillI?"), "at::fill<...>");
    assert_eq!(demangle("_Z4fill4Span?"), "fill");
}

#[test]
fn short_names_keep_the_identifier() {
    for (full, short) in [
        ("_Z9fill_span4Spanf", "fill_span"),
        ("(anonymous namespace)::fill(float*) [clone .cold]", "fill"),
        ("std::enable_if<(N > 1), unsigned int>::type ns::run<(1 < 2)>(int)", "ns::run<...>"),
        ("Pool<int>::take(unsigned long) const", "Pool<...>::take"),
        ("main(int)::{lambda(int)#1}::operator()(int) const", "main()::{lambda}::operator()"),
        ("bool ns::operator<(A, B)", "ns::operator<"),
        ("operator new(unsigned long)", "operator new"),
        ("void all_reduce_kernel<float, 4>(float*)", "all_reduce_kernel<...>"),
    ] {
        assert_eq!(short_name(full), short);
    }
}

#[test]
fn long_names_lose_namespaces_before_their_end() {
    let short = short_name(&format!("{}fill(int)", "namespace::".repeat(30)));
    assert_eq!(short, format!("{}fill", "namespace::".repeat(8)));
    assert_eq!(short_name(&"é".repeat(200)), "é".repeat(97) + "...");
}

#[test]
fn explosive_and_deep_names_give_short_answers() {
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
    let doubling: String = digits.map(|earlier| format!("S_IS{earlier}_S{earlier}_E")).collect();
    assert_eq!(demangle(&format!("_Z4fill1PIiiE{doubling}")), "fill");
    assert_eq!(demangle(&format!("_Z4fill{}i", "P".repeat(100_000))), "fill");
}

#[test]
fn damaged_names_stay_short() {
    let names = real_kernels().flat_map(|(_, mangled)| [mangled.to_owned(), demangle(mangled)]);
    for name in names.chain(["operator éééééééé(".to_owned()]) {
        for copy in harness::damaged(name.as_bytes(), 50) {
            assert!(short_name(&String::from_utf8_lossy(&copy)).chars().count() <= 100);
        }
    }
}
