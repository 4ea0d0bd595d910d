/** deno_bindgen's bindings for the bridge. The built library writes them itself. */
import { join } from "node:path";

function build(native: string): void {
  const args = ["build", "--quiet", "--release", "--package", "gtrace-bridge"];
  const cargo = new Deno.Command("cargo", { args, cwd: native, stderr: "inherit" }).outputSync();
  if (!cargo.success) throw new Error("the bridge does not build");
}

export function bridgeBindings(root: string): string {
  const native = join(root, "native");
  // For CI, whose portable build a plain one would repeat and replace.
  if (!Deno.args.includes("--built")) build(native);
  const bridge = Deno.dlopen(join(native, "target/release/libgtrace_bridge.so"), {
    write_bindings: { parameters: ["buffer"], result: "bool" },
  });
  const scratch = Deno.makeTempFileSync();
  try {
    if (!bridge.symbols.write_bindings(new TextEncoder().encode(`${scratch}\0`))) {
      throw new Error("deno_bindgen failed");
    }
    return `// deno-fmt-ignore-file\n${Deno.readTextFileSync(scratch)}`;
  } finally {
    Deno.removeSync(scratch);
  }
}
