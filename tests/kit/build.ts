/**
 * Builds test programs and their kernels, and points a process at the test driver.
 *
 * @example
 * ```ts ignore
 * const program = await buildProgram("tests/kit/selftest/streams.cpp");
 * const kernels = await buildKernels("tests/kit/selftest/kernels.cu");
 * await new Deno.Command(program, { args: [kernels], env: testDriverEnvironment() }).output();
 * ```
 *
 * @module
 */

import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join, parse, resolve } from "node:path";

const KIT = import.meta.dirname!;
const ROOT = resolve(KIT, "../..");
const CACHE = join(ROOT, "native/target/test-programs");
const COMMON_FLAGS = ["-std=c++17", "-Wall", `-I${KIT}`, `-I${join(ROOT, "producers")}`];

/** Options of {@linkcode buildProgram} and {@linkcode buildKernels}. */
export interface BuildOptions {
  /** More arguments for g++, such as `-DNAME=1` or `-I<folder>`. */
  flags?: readonly string[];
}

/**
 * Builds a program and returns its path. A relative `source` starts at the checkout's root.
 *
 * The program depends on `libcuda.so.1` only if it names a driver call, and has no search path for
 * it: it gets the real driver unless it runs in {@linkcode testDriverEnvironment}.
 */
export function buildProgram(source: string, options: BuildOptions = {}): Promise<string> {
  const libraries = ["-Wl,--as-needed", `-L${driverFolder()}`, "-l:libcuda.so.1", "-ldl"];
  return compile(source, "", ["-g", "-pthread", ...options.flags ?? []], libraries);
}

/** Builds kernels written with `kernel.h` into an image for the test driver. Returns its path. */
export function buildKernels(source: string, options: BuildOptions = {}): Promise<string> {
  // Each loaded copy must keep its symbols to itself, and no store may be vectorised or widened.
  const flags = ["-O1", "-fPIC", "-fno-gnu-unique", "-fno-strict-aliasing"];
  return compile(source, ".so", [...flags, ...options.flags ?? []], ["-shared", "-Wl,-Bsymbolic"]);
}

/** The variables that make a child process find the test driver as `libcuda.so.1`. */
export function testDriverEnvironment(): { LD_LIBRARY_PATH: string } {
  const folders = [driverFolder(), Deno.env.get("LD_LIBRARY_PATH")];
  return { LD_LIBRARY_PATH: folders.filter(Boolean).join(":") };
}

function driverFolder(): string {
  const folder = join(CACHE, "driver");
  const link = join(folder, "libcuda.so.1");
  Deno.mkdirSync(folder, { recursive: true });
  try {
    Deno.symlinkSync("../../release/libcuda.so", link);
  } catch (error) {
    if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
  }
  if (!existsSync(link)) {
    throw new Error("The test driver is not built: run `cargo build --release` in native/");
  }
  return folder;
}

async function compile(
  source: string,
  extension: string,
  flags: string[],
  linkFlags: string[],
): Promise<string> {
  const input = [...COMMON_FLAGS, ...flags, "-x", "c++", resolve(ROOT, source)];
  // Hashing the preprocessed text makes a change in any header count.
  const hash = createHash("sha256").update(JSON.stringify([input, linkFlags]))
    .update(await runCompiler([...input, "-E"])).digest("hex");
  const folder = join(CACHE, hash.slice(0, 20));
  const output = join(folder, parse(source).name + extension);
  if (existsSync(output)) return output;

  // Test files that run in parallel may build the same thing: each publishes a whole file, and
  // the first one stays, since it may be running already.
  await Deno.mkdir(folder, { recursive: true });
  const draft = join(folder, randomUUID());
  await runCompiler([...input, ...linkFlags, "-o", draft]);
  try {
    await Deno.link(draft, output);
  } catch (error) {
    if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
  } finally {
    await Deno.remove(draft);
  }
  return output;
}

async function runCompiler(args: string[]): Promise<Uint8Array> {
  const { success, stdout, stderr } = await new Deno.Command("g++", { args }).output();
  if (!success) throw new Error(`g++ ${args.join(" ")}\n${new TextDecoder().decode(stderr)}`);
  return stdout;
}
