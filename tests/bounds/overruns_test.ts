/** Each kind of overrun is found, with the facts that its report promises. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { alsoOnHip } from "../kit/build.ts";
import { brief, GUARD, recorded } from "../support/checked.ts";
import { gtrace, ROOT } from "../support/gtrace.ts";

const OVERRUNS = {
  "write-after": ["after", "increment", 1024, [0, 0], "write", 13],
  "write-before": ["before", "fill", 400, [0, 0], "write", 8],
  "write-one-byte": ["after", "set_byte", 21, [0, 0], "write", 1],
  "read-after": ["after", "touch", 4000, [0, 0], undefined, undefined],
  "read-before": ["before", "touch", 4000, [0, 0], undefined, undefined],
  "read-slack": ["after", "copy", 20, [0, 0], "read", undefined],
  "far-before": ["before", "touch", 400, [0, 0], undefined, undefined],
  "in-struct": ["after", "increment_span", 400, [0, 8], "write", 13],
  "in-packed-struct": ["after", "increment_packed", 400, [0, 4], "write", 13],
  "into-argument": ["after", "copy", 512, [2, 0], "write", 16],
  "read-into-output": ["after", "difference", 512, [0, 0], "read", undefined],
  "write-into-index": ["before", "scatter_one", 1024, [1, 0], "write", 4],
  "slack-as-mask": ["after", "count_set", 1000, [0, 0], "read", undefined],
  "slack-as-index": ["after", "gather", 404, [1, 0], undefined, undefined],
  "slack-in-nondeterminism": ["after", "stamped_sum", 404, [0, 0], undefined, undefined],
  "in-graph": ["after", "fill", 400, [0, 0], "write", 16],
};

/** One for each way of finding: a canary, a fault on either side, the slack, a field and a node. */
const testFor = alsoOnHip(
  "write-after",
  "write-before",
  "read-after",
  "read-before",
  "read-slack",
  "in-struct",
  "in-graph",
);

for (const [name, expected] of Object.entries(OVERRUNS)) {
  testFor(name)(
    `the guard finds ${name}, and later events see memory as it was recorded`,
    async () => {
      using run = await recorded(name);
      const { status, report } = await run.replay(GUARD);
      assert.deepEqual(report.findings.map(brief), [["out-of-bounds", ...expected]]);
      assert.deepEqual([status, report.verdict, report.problems], [1, "findings", []]);
      assert.equal(report.launches.guarded, report.launches.total);
    },
  );
}

for (const source of ["kernel", "upload", "fill", "middle", "table", "other-block", "address"]) {
  Deno.test(`a copy that stays in its slot does not hide an index from ${source}`, async () => {
    using run = await recorded(`index-from-${source}`);
    const { report } = await run.replay(GUARD);
    const expected = ["out-of-bounds", "before", "scatter_one", 256 << 10, [1, 0], "write", 4];
    assert.deepEqual([report.findings.map(brief), report.problems], [[expected], []]);
  });
}

Deno.test("a finding gives the user's line, the neighbour, and a command that repeats it", async () => {
  using run = await recorded("write-after");
  assert.equal((await run.replay()).status, 0);
  const { report, stdout } = await run.replay(GUARD);
  const [finding] = report.findings;
  const source = Deno.readTextFileSync(join(ROOT, "tests/programs/checked.cpp")).split("\n");
  const lines = finding.launched_at.filter(({ file }: { file: string }) =>
    file.endsWith("checked.cpp")
  );
  assert(
    lines.some(({ line }: { line: number }) => source[line - 1].includes("line of write-after")),
  );
  assert.equal(BigInt(finding.neighbour.address), BigInt(finding.block.address) + 1024n);
  assert.deepEqual(finding.scalars, [{ index: 1, bytes: 4, value: "0x104" }]);
  assert.match(stdout, /^error: kernel `increment` wrote past the end of a 1,024-byte block\n/);
  const repeated = await gtrace(/repeat +gtrace (.*)/.exec(stdout)![1].split(" "));
  assert.equal(repeated.status, 1);
  assert.match(repeated.stdout, /`increment` wrote past the end/);
});

Deno.test("--guard-exact-align and translation still find a write", async () => {
  using run = await recorded("write-after");
  for (const flag of ["--guard-exact-align", "--no-placement"]) {
    const { report } = await run.replay([...GUARD, flag]);
    assert.deepEqual(report.findings.map(brief), [["out-of-bounds", ...OVERRUNS["write-after"]]]);
  }
});

Deno.test("a kernel that overruns both ends gets a finding for each", async () => {
  using run = await recorded("both-ends");
  assert.deepEqual((await run.replay(GUARD)).report.findings.map((it: never) => it["side"]), [
    "after",
    "before",
  ]);
});
