/** deno_bindgen's bindings for the bridge. The built library writes them itself. */
import { join } from "node:path";

export function bridgeBindings(root: string): string {
  const native = join(root, "native");
  const args = ["build", "--quiet", "--release", "--package", "gtrace-bridge"];
  const build = new Deno.Command("cargo", { args, cwd: native, stderr: "inherit" }).outputSync();
  if (!build.success) throw new Error("the bridge does not build");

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
