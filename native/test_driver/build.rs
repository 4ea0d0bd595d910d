fn main() {
    // Bind locally: under gtrace, every `cu*` name is also exported by the preloaded library.
    // Never unload: worker threads and the fault handler outlive a `dlclose`.
    for argument in ["-soname,libcuda.so.1", "-Bsymbolic", "-z,nodelete"] {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
