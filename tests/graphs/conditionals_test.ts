import assert from "node:assert/strict";
import { assertClean, type Recording, recordMode, testModes } from "../support/coverage.ts";
import { gtrace, programCommand, record } from "../support/gtrace.ts";

const isCudaOnly = true;

async function passesEveryCheck(recording: Recording): Promise<void> {
  const { status, stdout } = await recording.replay(["--guard-blocks", "--races", "--poison"]);
  assert.equal(status, 0, stdout);
}

testModes("conditionals", {
  "if-else": { isCudaOnly, launches: 9, readbacks: 3 },
  "switch": { isCudaOnly, launches: 6, readbacks: 1 },
  "exclusive-branches": { isCudaOnly, launches: 4, readbacks: 1, also: passesEveryCheck },
  "nested": { isCudaOnly, launches: 13, readbacks: 2, also: passesEveryCheck },
});

Deno.test("races in a body are tried in a launch that takes it", async () => {
  using halves = await recordMode("conditionals", "halves-in-body");
  await passesEveryCheck(halves);
  using race = await recordMode("conditionals", "race-in-body");
  const { stdout, report: { findings, problems } } = await race.replay(["--races"]);
  const found = findings.map(({ kind, count }) => [kind, count]);
  assert.deepEqual([found, problems], [[["stream-race", 1]], []], stdout);
});

Deno.test("an overrun in a loop's last round is found", async () => {
  using recording = await recordMode("conditionals", "late-overrun");
  const { status, report, stdout } = await recording.replay(["--guard-blocks"]);
  assert.equal(status, 1);
  const [{ kind, kernel, event, round }, ...others] = report.findings;
  assert.deepEqual([kind, kernel, round, others], ["out-of-bounds", "markRound", 4, []]);
  assert.match(stdout, /gtrace extract .* --node 0 --round 4 -o/);

  let count = 0;
  const extract = (choice: string) =>
    gtrace(["extract", recording.trace, ...choice.split(" "), "-o", `extract${count++}`], {
      cwd: recording.folder,
    });
  for (const choice of [`--event ${event} --node 0 --round 4`, "--kernel markRound"]) {
    assert.match((await extract(choice)).stdout, /round 4.*\n.* reproduces the out-of-bounds/);
  }
  assert.match((await extract(`--event ${event} --node 0 --round 5`)).stderr, /it never ran/);
  const setter = await extract(`--event ${event} --node 1 --round 4`);
  assert.equal(setter.status, 0, setter.stdout);
});

Deno.test("a condition whose handle is only in memory stops the replay, and says why", async () => {
  using recording = await recordMode("conditionals", "stored-handle");
  const { status, stdout } = await recording.replay();
  assert.equal(status, 3);
  assert.match(stdout, /pass the handle by value/);
});

Deno.test("a count that equals a handle reaches a kernel that cannot set a condition", async () => {
  const mode = ["count-like-handle"];
  using run = await record(
    await programCommand("driver/conditionals", mode, "driver/texture_kernels"),
  );
  await assertClean(run, ["--guard-blocks"], { launches: 1, readbacks: 1 });
});
