/** An extract is an ordinary trace that, replayed alone, does what its launch did. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { folderBytes } from "../../src/trace/mod.ts";
import { GUARD, recorded } from "../support/checked.ts";
import { gtrace } from "../support/gtrace.ts";
import { rewriteTrace } from "../support/rewrite.ts";

const printed = (label: string, stdout: string): string[] =>
  new RegExp(`^  ${label} +gtrace (.*)`, "m").exec(stdout)![1].split(" ");

/** All but where in its trace it is. */
const essence = (
  { event: _event, node: _node, occurrences: _occurrences, ...rest }: Record<string, unknown>,
) => rest;

async function replayed(args: string[], cwd: string) {
  const { status } = await gtrace([...args, "--report", "extract.json"], { cwd });
  return { status, ...JSON.parse(Deno.readTextFileSync(join(cwd, "extract.json"))) };
}

for (const name of ["write-after", "after-free", "stale-graph", "fault"]) {
  Deno.test(`the command that a finding prints extracts ${name}, with all its facts`, async () => {
    using run = await recorded(name, name === "fault" ? 1 : 0);
    const { stdout, report } = await run.replay(GUARD);
    const command = printed("extract", stdout);
    const extract = await gtrace([...command, "--keep-private"], { cwd: run.folder });
    assert.equal(extract.status, 0, extract.stdout + extract.stderr);
    assert(folderBytes(join(run.folder, command.at(-1)!)) < 100_000);
    const alone = await replayed(printed("repeat", extract.stdout), run.folder);
    const ofKernels = report.findings.filter((it) => it.kernel !== null);
    assert.deepEqual(alone.findings.map(essence), ofKernels.map(essence));
    assert.deepEqual([alone.status, alone.problems, alone.launches.total], [1, [], 1]);
  });
}

/** An extract reads back each block of its launch, and each variable of the module. */
const VARIABLES = 2;

for (const [name, blocks] of [["pointer-table", 3], ["hidden-global", 1]] as const) {
  Deno.test(`the last launch of ${name} gives the same result alone`, async () => {
    using run = await recorded(name);
    const { event } = (await run.events(["--op", "launch"])).at(-1);
    const cwd = run.folder;
    const extract = await gtrace(["extract", "trace", "--event", `${event}`, "-o", "cut"], { cwd });
    assert.equal(extract.status, 0, extract.stdout + extract.stderr);
    const alone = await replayed(["replay", "cut"], cwd);
    assert.deepEqual([alone.status, alone.readbacks.equal], [0, blocks + VARIABLES]);
  });
}

Deno.test("a read past a block brings the bytes that it read", async () => {
  using run = await recorded("read-slack");
  rewriteTrace(run.trace, join(run.folder, "nonzero"), (event) => {
    if (event.op === "fill") event.value = 7;
  });
  const args = ["extract", "nonzero", "--kernel", "copy", "-o", "cut"];
  const { status, stdout } = await gtrace(args, { cwd: run.folder });
  assert.deepEqual([status, /holds memory beside/.test(stdout)], [0, true], stdout);
  const alone = await replayed(["replay", "cut"], run.folder);
  assert.deepEqual([alone.status, alone.readbacks.equal], [0, 2 + VARIABLES]);
});

Deno.test("--kernel takes a graph's guilty node, and --zero-data drops what it can", async () => {
  using run = await recorded("in-graph");
  const bin = join(run.folder, "bin");
  Deno.mkdirSync(bin);
  Deno.writeTextFileSync(join(bin, "compute-sanitizer"), "", { mode: 0o700 });
  const args = ["extract", "trace", "--kernel", "fill", "--zero-data", "-o", "cut"];
  const { status, stdout } = await gtrace(args, { cwd: run.folder, env: { PATH: bin } });
  assert.equal(status, 0, stdout);
  assert.match(stdout, /graph node 1.*\n.*the out-of-bounds finding.*\nThe data was zeroed/);
  assert.match(
    stdout,
    /compute-sanitizer --target-processes all gtrace replay cut --guard-blocks\n/,
  );
  const events = await gtrace(["events", "cut", "--json"], { cwd: run.folder });
  assert.match(events.stdout, /"launchGraph"/);
  assert.doesNotMatch(events.stdout, /"upload"|"readback"/);
});

Deno.test("a race says that it cannot be extracted, and bad choices leave nothing", async () => {
  using run = await recorded("race");
  assert.match((await run.replay(["--races"])).stdout, /extract +not possible.*\n +repeat/);
  for (const choice of [[], ["--event", "0"], ["--kernel", "absent"]]) {
    const args = ["extract", "trace", ...choice, "-o", "cut"];
    const { status, stderr } = await gtrace(args, { cwd: run.folder });
    assert.deepEqual([status, stderr.split("\n").length], [2, 2], stderr);
    assert(!existsSync(join(run.folder, "cut")));
  }
  const taken = await gtrace(["extract", run.trace, "--kernel", "copy", "-o", run.trace]);
  assert.deepEqual([taken.status, /is not empty/.test(taken.stderr)], [2, true]);
});
