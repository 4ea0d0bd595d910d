import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { folderBytes } from "../../src/trace/mod.ts";
import { gtrace, scratch } from "../support/gtrace.ts";
import { modeCommand, startWindowed } from "../support/windows.ts";

const WEIGHTS = 8 << 20;

/** The largest size that the trace is seen to have before `end`. */
async function peakBytes(trace: string, end: Promise<void>): Promise<number> {
  let [peak, hasEnded] = [0, false];
  for (end = end.finally(() => hasEnded = true); !hasEnded; await sleep(5)) {
    try {
      peak = Math.max(peak, folderBytes(trace));
    } catch {
      // A file went while it was being counted.
    }
  }
  await end;
  return peak;
}

Deno.test("--keep-last holds the run-up to a kill, and unchanged memory once", async () => {
  using recording = await startWindowed(["--keep-last", "0.2"], "steady");
  await recording.stdout.until("step 300\n");
  await recording.send("k");
  const { status, stdout, stderr } = await recording.finish();
  assert.equal(status, 137);
  const windows = recording.windows();
  const [before, launches] = windows.at(-1)!;
  assert.equal(before + launches, 2 * Number(/(\d+)\n$/.exec(stdout)![1]));
  assert.ok(windows[0][0] > 0 && windows.length <= 3, `${windows}`);
  assert.ok(folderBytes(recording.trace) < 1.1 * WEIGHTS);

  const [, command] = /to replay the run-up:\n.*gtrace (replay .*)\n/.exec(stderr)!;
  const replayed = await gtrace(command.split(" "));
  assert.equal(replayed.status, 0, replayed.stdout);
  assert.match(replayed.stdout, /([1-9]\d*) of \1 readbacks equal/);
});

Deno.test("--keep-last drops old payloads", async () => {
  using recording = await startWindowed(["--keep-last", "0.05"], "churning");
  await recording.stdout.until("step 400\n");
  await recording.finish();
  const steps = recording.windows().reduce((sum, [, launches]) => sum + launches / 2, 0);
  assert.ok(steps < 200);
  assert.ok(folderBytes(recording.trace) < 2 * (WEIGHTS + (steps + 12) * 2 ** 18));
  await recording.replay();
});

Deno.test("--max-disk bounds a flight recorder, which goes on to the end", async () => {
  using recording = await startWindowed(["--keep-last", "600", "--max-disk", "24M"], "churning");
  const peak = await peakBytes(recording.trace, recording.stdout.until("step 300\n"));
  const { status, stdout, stderr } = await recording.finish();
  assert.equal(status, 0, stderr);
  assert.ok(peak > WEIGHTS && peak <= 24e6, `${peak} bytes`);
  const [before, launches] = recording.windows().at(-1)!;
  assert.equal(before + launches, 2 * Number(/(\d+)\n$/.exec(stdout)![1]));
  await recording.replay();
});

Deno.test("--max-disk alone ends the recording, and what fits replays", async () => {
  using recording = await startWindowed(["--max-disk", "16M"], "churning");
  const peak = await peakBytes(recording.trace, recording.stdout.until("step 100\n"));
  const { status, stderr } = await recording.finish();
  assert.equal(status, 3);
  assert.match(stderr, /recorded only in part: .*--max-disk/);
  assert.ok(Math.max(peak, folderBytes(recording.trace)) <= 16e6);
  assert.ok((await recording.replay([], 3)).readbacks.equal > 0);
});

Deno.test("a recorder that is killed among its snapshots leaves windows that replay", async () => {
  for (const steps of [20, 31, 42]) {
    using recording = await startWindowed(["--keep-last", "0.02"], "churning");
    await recording.stdout.until(`step ${steps}\n`);
    recording.kill("SIGKILL");
    await recording.stdout.until(`step ${steps + 5}\n`);
    await recording.finish();
    const { readbacks, text } = await recording.replay([], 3);
    assert.ok(readbacks.equal > 0 && readbacks.diverged === 0, text);
    assert.doesNotMatch(text, /missing|not in the trace/);
  }
});

Deno.test("workers that are long gone make room, however they ended", async () => {
  using folder = scratch();
  const script =
    `for i in 1 2 3 4 5 6 7; do "$0" "$1" worker; sleep 0.3; done | "$0" "$1" prompted`;
  const flags = ["-o", folder.path, "--keep-last", "0.1", "--max-disk", "10M"];
  const command = ["sh", "-c", script, ...await modeCommand("")];
  const { status, stderr } = await gtrace(["record", ...flags, "--", ...command]);
  assert.equal(status, 0, stderr);
  assert.ok(folderBytes(folder.path) <= 10e6);
  const named = /let go of \d process(es)? that ended without a call to exit: \d+/;
  assert.match(stderr, named);
  const replayed = await gtrace(["replay", folder.path]);
  assert.match(replayed.stdout, named);
  assert.equal(replayed.status, 0);
});

Deno.test("a failed process that has gone is named, and denies a clean verdict", async () => {
  using folder = scratch();
  const script =
    `for i in 1 2 3 4 5 6 7; do "$0" "$1" failing-worker; sleep 0.3; done | "$0" "$1" prompted`;
  const flags = ["-o", folder.path, "--keep-last", "0.1", "--max-disk", "10M"];
  await gtrace(["record", ...flags, "--", "sh", "-c", script, ...await modeCommand("")]);
  const info = JSON.parse((await gtrace(["info", "--json", folder.path])).stdout);
  const [, gone] = /let go of (\d) process(?:es)? that exited with 5/.exec(info.without_window)!;
  const left = new Set(info.processes.map(({ pid }: { pid: number }) => pid));
  assert.equal(Number(gone) + left.size, 8);
  const { status, stdout } = await gtrace(["replay", folder.path]);
  assert.match(stdout, /that exited with 5/);
  assert.equal(status, 3);
});

/** Records `script`, beside a process that lives until it ends. `$0 $1 MODE` runs a worker. */
async function recordBeside(trace: string, script: string, status: number, ...flags: string[]) {
  const whole = `{ ${script}; sleep 0.4; } | "$0" "$1" prompted; exit ${status}`;
  const command = ["sh", "-c", whole, ...await modeCommand("")];
  await gtrace(["record", "-o", trace, "--keep-last", "0.1", ...flags, "--", ...command]);
  return await gtrace(["replay", trace]);
}

Deno.test("a worker that faulted and exited with 0 outlasts those that called _exit", async () => {
  using folder = scratch();
  const script = `"$0" "$1" faulting-worker; for i in $(seq 18); do "$0" "$1" worker; done`;
  const { status, stdout } = await recordBeside(folder.path, script, 0);
  assert.equal(status, 1, stdout);
  assert.match(stdout, /let go of 2 processes that ended without a call to exit/);
});

for (
  const [mode, programStatus, fate] of [
    ["faulting-worker", 0, /that met a fault on the device \(status 700\)/],
    ["worker", 1, /that ended without a call to exit/],
  ] as const
) {
  Deno.test(`a ${mode} that has gone is a problem, and leaves the first failure in doubt`, async () => {
    using folder = scratch();
    const script = `for i in 0 1 2 3 4 5 6; do RANK=$i "$0" "$1" ${mode}; sleep 0.3; done`;
    const { status, stdout } = await recordBeside(
      folder.path,
      script,
      programStatus,
      "--max-disk=10M",
    );
    assert.match(stdout, fate);
    assert.notEqual(status, 0);
    const { first_failure } = JSON.parse((await gtrace(["info", "--json", folder.path])).stdout);
    assert.equal(first_failure.certain, false);
    if (mode === "worker") assert.equal(first_failure.rank, 0);
  });
}
