/** For the tests of recording: their programs, a gtrace that is still running, and traces' files. */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { type Event, EventReader, openTrace, type RecordedProcess } from "../../src/trace/mod.ts";
import { buildKernels, buildProgram, testDriverEnvironment, vendor } from "../kit/build.ts";
import { COMMAND, type RunOptions } from "./gtrace.ts";

const PROGRAMS = "tests/programs/recording";
const built = new Map<string, Promise<string>>();

function buildOnce(build: typeof buildProgram, file: string, flags: string[]): Promise<string> {
  const key = [vendor(), file, ...flags].join(" ");
  if (!built.has(key)) built.set(key, build(`${PROGRAMS}/${file}`, { flags }));
  return built.get(key)!;
}

export const program = (name: string) => buildOnce(buildProgram, `${name}.cpp`, []);
export const kernels = () => buildOnce(buildKernels, "kernels.cu", []);
export const library = (name: string, ...flags: string[]) =>
  buildOnce(buildKernels, `${name}.cpp`, flags);

/** One of a child's output streams, read as far as a test needs. */
class Output {
  text = "";
  readonly #reader: ReadableStreamDefaultReader<string>;

  constructor(stream: Deno.ChildProcess["stdout"]) {
    this.#reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  }

  async #more(): Promise<boolean> {
    const { value, done } = await this.#reader.read();
    this.text += value ?? "";
    return !done;
  }

  async until(wanted: string): Promise<void> {
    while (!this.text.includes(wanted)) assert(await this.#more(), `no "${wanted}": ${this.text}`);
  }

  async all(): Promise<string> {
    while (await this.#more());
    return this.text;
  }
}

/** Starts a command over the test driver, with its stdin held open. */
export function start([name, ...args]: string[], { cwd, env }: RunOptions = {}) {
  const child = new Deno.Command(name, {
    args,
    cwd,
    env: { ...testDriverEnvironment(), ...env },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  // A test that hangs fails instead.
  const deadline = setTimeout(() => child.kill("SIGKILL"), 240_000);
  const status = child.status.finally(() => clearTimeout(deadline));
  const stdin = child.stdin.getWriter();
  const [stdout, stderr] = [new Output(child.stdout), new Output(child.stderr)];
  return {
    stdout,
    stderr,
    kill: (signal: Deno.Signal) => child.kill(signal),
    send: (text: string) => stdin.write(new TextEncoder().encode(text)),

    /** Closes stdin, and waits for all who hold the output open. */
    async finish() {
      await stdin.close();
      const [{ code }, out, error] = await Promise.all([status, stdout.all(), stderr.all()]);
      return { status: code, stdout: out, stderr: error };
    },
  };
}

export function startRecording(trace: string, command: string[], options?: RunOptions) {
  return start([...COMMAND, "record", "-o", trace, "--", ...command], options);
}

/** All of a process's events, which must be undamaged. */
export function eventsOf(process: RecordedProcess): Event[] {
  using reader = new EventReader(process.chunks[0]);
  const events = [...reader];
  assert.equal(reader.damage, undefined);
  return events;
}

/** The events of one operation, from every process. */
export function eventsIn<Op extends Event["op"]>(trace: string, op: Op) {
  return openTrace(trace).processes.flatMap(eventsOf)
    .filter((event): event is Extract<Event, { op: Op }> => event.op === op);
}

/** The paths of the files and folders below `folder`. */
export function pathsIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true }).map((name) => join(folder, String(name))).sort();
}

export function onlyPathIn(folder: string, ending: string): string {
  const paths = pathsIn(folder).filter((path) => path.endsWith(ending));
  assert.equal(paths.length, 1, `${ending} in ${folder}`);
  return paths[0];
}

/** How every command refuses: status 2, and one line on stderr. */
export function assertRefused(
  { status, stdout, stderr }: { status: number; stdout: string; stderr: string },
  reason: RegExp,
): void {
  assert.match(stderr, /^gtrace: error: [^\n]+\n$/);
  assert.match(stderr, reason);
  assert.deepEqual({ status, stdout }, { status: 2, stdout: "" });
}
