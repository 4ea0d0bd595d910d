//! Native stacks, which `native.c` compares with glibc's `backtrace`.

#[expect(dead_code, reason = "no interpreter is needed here")]
mod harness;

use std::process::Command;

use harness::{PROBE, compile, run};

fn check(name: &str, flags: &[&str]) {
    let plugins = ["1024", "2048"].map(|bytes| {
        let flags = ["-shared", "-fPIC", &format!("-DFRAME_BYTES={bytes}")];
        compile("plugin.c", &format!("{name}/libplugin{bytes}.so"), &flags)
    });
    let arguments = [flags, &[PROBE.to_str().unwrap(), "-ldl"]].concat();
    let program = compile("native.c", &format!("{name}/native"), &arguments);
    assert_eq!(run(Command::new(program).args(plugins)), "checked at exit\n");
}

#[test]
fn without_frame_pointers() {
    check("optimised", &["-fomit-frame-pointer", "-fPIE", "-pie"]);
}

#[test]
fn with_frame_pointers_at_fixed_addresses() {
    check("plain", &["-O0", "-no-pie"]);
}
