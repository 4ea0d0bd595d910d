/** Records one mode of a program in tests/programs/driver, and replays it in every way. */
import assert from "node:assert/strict";
import { testOnBoth, vendor } from "../kit/build.ts";
import { programCommand, record } from "./gtrace.ts";

export type Recording = Awaited<ReturnType<typeof record>>;

export interface Expectation {
  launches: number;
  /** The least number. A result that the device left in host memory counts if it is seen whole. */
  readbacks: number;
  storesPointers?: boolean;
  /** For what HIP does not have. */
  isCudaOnly?: boolean;
  /** More checks of the same recording. */
  also?(recording: Recording): Promise<void>;
}

/** The programs whose kernels are not those of kernels.cu. */
const KERNELS: Record<string, string> = {
  conditionals: "conditional_kernels",
  symmetric: "symmetric_kernels",
  textures: "texture_kernels",
};

const commands = new Map<string, Promise<string[]>>();

export async function recordMode(
  program: string,
  mode: string,
  flags: string[] = [],
): Promise<Recording> {
  const key = `${vendor()} ${program}`;
  if (!commands.has(key)) {
    commands.set(
      key,
      programCommand(`driver/${program}`, [], `driver/${KERNELS[program] ?? "kernels"}`),
    );
  }
  return await record([...await commands.get(key)!, mode], { flags });
}

export async function assertClean(
  recording: Recording,
  flags: string[],
  { launches, readbacks }: Expectation,
): Promise<string> {
  const { status, stdout, stderr, report } = await recording.replay(flags);
  const output = `replay ${flags.join(" ")}\n${stdout}${stderr}`;
  assert.equal(status, 0, output);
  assert.equal(report.launches.total, launches, output);
  assert.deepEqual([report.readbacks.diverged, report.readbacks.nondeterministic], [0, 0], output);
  assert.ok(report.readbacks.equal >= readbacks, output);
  assert.doesNotMatch(stdout + stderr, /no write in the trace to end it/);
  return stdout + stderr;
}

export function testModes(program: string, modes: Record<string, Expectation>): void {
  for (const [mode, expected] of Object.entries(modes)) {
    const test = expected.isCudaOnly ? Deno.test : testOnBoth;
    test(`${program} ${mode}: replays plainly, guarded and translated`, async () => {
      using recording = await recordMode(program, mode);
      await assertClean(recording, [], expected);
      await assertClean(recording, ["--guard-blocks", "--regions-strict", "--races"], expected);
      if (!expected.storesPointers) await assertClean(recording, ["--no-placement"], expected);
      await expected.also?.(recording);
    });
  }
}
