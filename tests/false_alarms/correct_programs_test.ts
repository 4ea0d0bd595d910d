/** Correct programs that a careless check would accuse, and the guard's own limits. */
import assert from "node:assert/strict";
import { recorded } from "../support/checked.ts";
import { rewriteTrace } from "../support/rewrite.ts";

const ALL_CHECKS = ["--guard-blocks", "--regions-strict", "--races", "--poison"];

/** With the launches that can be guarded, and all of them. */
const PROGRAMS = {
  "half-stale": [3, 3],
  "stale-words": [1, 1],
  "end-pointers": [3, 3],
  "reverse-iterator": [1, 1],
  "one-based": [1, 2],
  "pointer-table": [5, 5],
  "alignment": [3, 3],
  "harmless-slack-read": [1, 1],
  "hidden-global": [3, 3],
  "hidden-global-later": [6, 6],
  "large-pointer-table": [21, 21],
  "pointer-in-constant": [3, 3],
  "handshake": [3, 3],
  "reuse-after-event": [2, 2],
  "reuse-after-query": [2, 2],
  "reuse-of-stale-word": [2, 2],
  "unwritten-and-unread": [2, 2],
};

for (const [name, launches] of Object.entries(PROGRAMS)) {
  Deno.test(`no check accuses ${name}`, async () => {
    using run = await recorded(name);
    const { status, stdout, report } = await run.replay(ALL_CHECKS);
    assert.equal(status, 0, stdout);
    assert.deepEqual([report.launches.guarded, report.launches.total], launches, stdout);
    assert.equal(report.readbacks.nondeterministic, 0);
  });
}

Deno.test("a pointer that is uploaded into a global is translated", async () => {
  using run = await recorded("pointer-in-constant");
  const { status, report } = await run.replay(["--no-placement"]);
  assert.deepEqual([status, report.translated, report.readbacks.equal], [0, true, 1]);
});

Deno.test("nondeterminism is named, and excuses only what it can reach", async () => {
  using run = await recorded("nondeterministic");
  for (const flags of [[], ALL_CHECKS]) {
    const { status, report } = await run.replay(flags);
    assert.deepEqual([status, report.readbacks], [0, {
      equal: 1,
      nondeterministic: 1,
      diverged: 0,
    }]);
    assert.deepEqual(report.nondeterministic_launches.map((it: never) => it["kernel"]), ["stamp"]);
  }
  assert.equal((await run.replay(["--require-deterministic"])).status, 3);

  Deno.renameSync(run.trace, `${run.trace}.original`);
  rewriteTrace(`${run.trace}.original`, run.trace, (event, content) => {
    if (event.op === "upload") content![0] ^= 1;
  });
  const { status, report } = await run.replay();
  assert.deepEqual([status, report.readbacks], [3, { equal: 0, nondeterministic: 1, diverged: 1 }]);
});

Deno.test("a long trace's readbacks are explained from its start, unless one is out of reach", async () => {
  using run = await recorded("nondeterministic-loop");
  const outcome = async () => {
    const { status, stderr, report } = await run.replay(["--verbose"]);
    const passes = [...stderr.matchAll(/the (\w+) pass ended/g)].map((match) => match[1]);
    return [status, report.readbacks, [...new Set(passes)].sort()];
  };
  assert.deepEqual(await outcome(), [
    0,
    { equal: 1, nondeterministic: 50, diverged: 0 },
    ["check", "forecast"],
  ]);

  Deno.renameSync(run.trace, `${run.trace}.original`);
  rewriteTrace(`${run.trace}.original`, run.trace, (event, content) => {
    if (event.op === "upload") content![0] ^= 1;
  });
  assert.deepEqual(await outcome(), [
    3,
    { equal: 0, nondeterministic: 50, diverged: 1 },
    ["check", "explain", "forecast"],
  ]);
});

Deno.test("what the guard leaves out is counted with its reason", async () => {
  using run = await recorded("two-sizes");
  const limits = {
    "under --guard-min-bytes": ["--guard-min-bytes", "401"],
    "over --guard-max-bytes": ["--guard-max-bytes", "400"],
  };
  for (const [reason, flags] of Object.entries(limits)) {
    const { status, report } = await run.replay(["--guard-blocks", ...flags]);
    const counts = {
      total: 3,
      substituted: 0,
      guarded: 1,
      partly_guarded: 1,
      unguarded: { [reason]: 1 },
      partly_guarded_for: { [reason]: 1 },
    };
    assert.deepEqual([status, report.launches, report.readbacks.equal], [0, counts, 1]);
  }
  // A limit that the user chose is no failure, and one that gtrace could not keep to is.
  const { status, report } = await run.replay(["--guard-blocks", "--guard-budget-mb", "0"]);
  assert.equal(status, 3);
  assert.match(report.problems.join(), /^3 launches not guarded: over the guard's budget/);
});

Deno.test("--regions-strict says so when a trace has no blocks", async () => {
  using run = await recorded("unwritten-and-unread");
  assert.match((await run.replay(["--regions-strict"])).stdout, /had no pool's blocks to check/);
});
