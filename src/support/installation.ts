/**
 * Where gtrace's own files are, and how its process was started.
 *
 * In the executable, native/launcher describes both in the variable `GTRACE_LAUNCH`. Without that
 * variable, gtrace is running from a checkout.
 *
 * @module
 */

import { basename, dirname, join } from "node:path";
import project from "../../deno.json" with { type: "json" };

/** The native files that gtrace ships with, by the names that cargo gives them. */
export const CARGO_OUTPUTS = {
  preload: "libgtrace.so",
  bridge: "libgtrace_bridge.so",
  testDriver: "libcuda.so",
  demo: "gtrace-demo",
} as const;

/** A native file that gtrace ships with. */
export type InstalledName = keyof typeof CARGO_OUTPUTS;

/** The name under which programs look for the driver. */
export const DRIVER_SONAME = "libcuda.so.1";

/** The argument that makes a gtrace process a replay's worker. */
export const WORKER_COMMAND = "internal-replay-worker";

/** How to start another gtrace process. */
export interface SelfCommand {
  program: string;
  /** gtrace's arguments go after these. */
  args: string[];
  /** To be added to the current environment. */
  env: Record<string, string>;
}

/** What gtrace inherited, before the launcher or Deno changed any of it. */
export interface CallerState {
  /** `NAME=value` entries in their original order, each ended by a NUL. Not always UTF-8. */
  env: Uint8Array;
  /** Bit n-1 stands for signal n. */
  ignoredSignals: bigint;
  /** Bit n-1 stands for signal n. */
  blockedSignals: bigint;
  /** The soft `RLIMIT_NOFILE`, where it is known. */
  openFilesLimit: bigint | null;
}

/** Written by native/launcher/src/handover.rs. The 64-bit values are decimal strings. */
interface Launch {
  commit: string;
  files: Record<InstalledName | "deno" | "bundle", string>;
  denoArguments: string[];
  denoVariables: Record<string, string>;
  /** Descriptors of files that exist in memory only. */
  descriptors: number[];
  ignoredSignals: string;
  blockedSignals: string;
  openFilesLimit: string;
}

const LAUNCH_VARIABLE = "GTRACE_LAUNCH";
/** The launcher puts this before each of the caller's variables that Deno must not obey. */
const HELD_PREFIX = "GTRACE_HELD_";

const launch = readLaunch();
if (launch) restoreHome();
if (launch?.descriptors.length) closeOnExec(launch.descriptors);

/**
 * The absolute path of a native file. Other processes can use it while this one lives, and the
 * preloaded library's path holds nothing that `LD_PRELOAD` would split or expand.
 *
 * @example
 * ```ts
 * const preload = installedFile("preload"); // "/home/ada/.cache/gtrace/5f1c…/libgtrace.so"
 * ```
 */
export function installedFile(name: InstalledName): string {
  if (launch) return launch.files[name];
  const built = inCheckout("native/target/release", CARGO_OUTPUTS[name]);
  if (name === "testDriver") return linkAsDriver(built);
  if (name === "preload" && /[\s:$]/.test(built)) return pathThroughDescriptor(built);
  return built;
}

/**
 * How to start another gtrace process, without going through the launcher again.
 *
 * @example
 * ```ts
 * const { program, args, env } = selfCommand();
 * new Deno.Command(program, { args: [...args, "--version"], env }).spawn();
 * ```
 */
export function selfCommand(): SelfCommand {
  if (!launch) {
    const flags = ["-A", "--quiet", "--no-check", "--config", inCheckout("deno.json")];
    return {
      program: Deno.execPath(),
      args: ["run", ...flags, inCheckout("main.ts")],
      env: { DENO_NO_PACKAGE_JSON: "1", DENO_NO_UPDATE_CHECK: "1" },
    };
  }
  // The child inherits none of the descriptors: it reaches the files through this process.
  const childLaunch = JSON.stringify({ ...launch, descriptors: [] });
  const env = { ...launch.denoVariables, [LAUNCH_VARIABLE]: childLaunch };
  return { program: launch.files.deno, args: [...launch.denoArguments], env };
}

/**
 * What a program would have inherited, had the caller started it in gtrace's place. From a
 * checkout only the environment is known, because Deno has changed the rest before any script runs.
 */
export function callerState(): CallerState {
  const env = Deno.readFileSync("/proc/self/environ");
  if (!launch) return { env, ignoredSignals: 0n, blockedSignals: 0n, openFilesLimit: null };
  const added = [...Object.keys(launch.denoVariables), LAUNCH_VARIABLE].map((name) => `${name}=`);
  const entries = splitAtNul(env)
    .filter((entry) => !added.some((prefix) => startsWith(entry, prefix)))
    .map((entry) => startsWith(entry, HELD_PREFIX) ? entry.subarray(HELD_PREFIX.length) : entry);
  return {
    env: joinWithNul(entries),
    ignoredSignals: BigInt(launch.ignoredSignals),
    blockedSignals: BigInt(launch.blockedSignals),
    openFilesLimit: BigInt(launch.openFilesLimit),
  };
}

/** `Deno.args` as they were given: Deno replaces the bytes that are not UTF-8. */
export function callerArguments(): Uint8Array[] {
  const commandLine = splitAtNul(Deno.readFileSync("/proc/self/cmdline"));
  return commandLine.slice(commandLine.length - Deno.args.length);
}

/** The release and the commit that this gtrace was built from. */
export function buildInfo(): { release: string; commit: string } {
  return { release: project.version, commit: launch?.commit ?? checkoutCommit() };
}

function readLaunch(): Launch | null {
  // A script that reads traces through mod.ts need not have this permission.
  if (Deno.permissions.querySync({ name: "env" }).state !== "granted") return null;
  const text = Deno.env.get(LAUNCH_VARIABLE);
  return text === undefined ? null : JSON.parse(text);
}

/** HOME is hidden only while Deno starts: the GPU driver keeps its compiled kernels there. */
function restoreHome(): void {
  // `get` would throw on a value that is not UTF-8.
  const home = Deno.env.toObject()[`${HELD_PREFIX}HOME`];
  if (home === undefined) Deno.env.delete("HOME");
  else Deno.env.set("HOME", home);
}

/** These descriptors had to survive the launcher's `exec`, but must reach no child. */
function closeOnExec(descriptors: number[]): void {
  const F_SETFD = 2;
  const FD_CLOEXEC = 1;
  const libc = Deno.dlopen("libc.so.6", {
    fcntl: { parameters: ["i32", "i32", "i32"], result: "i32" },
  });
  for (const descriptor of descriptors) libc.symbols.fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  libc.close();
}

function inCheckout(...parts: string[]): string {
  return join(import.meta.dirname!, "../..", ...parts);
}

function checkoutCommit(): string {
  try {
    const args = ["describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"];
    const git = new Deno.Command("git", { args, cwd: inCheckout() }).outputSync();
    return git.success ? new TextDecoder().decode(git.stdout).trim() : "unknown";
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return "unknown";
    throw error;
  }
}

/** The link has a folder of its own, so that the folder can go on `LD_LIBRARY_PATH`. */
function linkAsDriver(built: string): string {
  const link = join(dirname(built), "test-driver", DRIVER_SONAME);
  Deno.mkdirSync(dirname(link), { recursive: true });
  try {
    Deno.symlinkSync(join("..", basename(built)), link);
  } catch (error) {
    if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
  }
  return link;
}

/** Keeps the file open for the rest of this process's life. */
const heldOpen = new Map<string, Deno.FsFile>();

function pathThroughDescriptor(path: string): string {
  const target = Deno.realPathSync(path);
  if (!heldOpen.has(target)) heldOpen.set(target, Deno.openSync(target));
  // Deno does not tell a file's descriptor, so look for it.
  const folder = Deno.realPathSync("/proc/self/fd");
  for (const { name } of Deno.readDirSync(folder)) {
    try {
      if (Deno.readLinkSync(join(folder, name)) === target) return join(folder, name);
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
  }
  throw new Error(`${target} is open, but not listed in ${folder}`);
}

function startsWith(bytes: Uint8Array, asciiPrefix: string): boolean {
  return String.fromCharCode(...bytes.subarray(0, asciiPrefix.length)) === asciiPrefix;
}

function splitAtNul(bytes: Uint8Array): Uint8Array[] {
  const entries: Uint8Array[] = [];
  for (let start = 0, end; (end = bytes.indexOf(0, start)) >= 0; start = end + 1) {
    entries.push(bytes.slice(start, end));
  }
  return entries;
}

function joinWithNul(entries: Uint8Array[]): Uint8Array {
  const joined = new Uint8Array(entries.reduce((total, entry) => total + entry.length + 1, 0));
  let offset = 0;
  for (const entry of entries) {
    joined.set(entry, offset);
    offset += entry.length + 1;
  }
  return joined;
}
