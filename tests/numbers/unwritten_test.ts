/** `--poison` where results are nondeterministic, and in graphs' pools and sidecars' blocks. */
import assert from "node:assert/strict";
import { testOnBoth } from "../kit/build.ts";
import { record } from "../support/gtrace.ts";
import { command, marksIn } from "../support/typed_programs.ts";

async function replay(words: string, ...flags: string[]) {
  using run = await record(await command("unwritten", words));
  return await run.replay(["--poison", ...flags]);
}

async function assertBlames(words: string, mark: string) {
  const { status, stdout, report } = await replay(words);
  const found = report.findings.map((
    it,
  ) => [it.kind, ...marksIn(it.launched_at, "unwritten"), it.block.bytes]);
  assert.deepEqual(
    [status, found, report.problems],
    [1, [["uninitialized-read", mark, 256]], []],
    stdout,
  );
}

testOnBoth(
  "a nondeterministic kernel that reads unwritten bytes is blamed",
  () => assertBlames("direct", "noisy"),
);

/** With the mark of the line to blame. */
const BUGS = {
  "maximum": "maximum",
  "times-zero": "times-zero",
  "copied": "copied",
  "late own-nan": "product",
  "integers": "integers",
  "garbage": "garbage",
  "graph": "graph",
  "graph noisy": "graph",
  "sidecar": "sidecar",
};

for (const [words, mark] of Object.entries(BUGS)) {
  Deno.test(`${words} is blamed on the line marked ${mark}`, () => assertBlames(words, mark));
}

for (const words of ["masked", "through-table", "graph noisy fixed", "sidecar fixed"]) {
  Deno.test(`${words} is clean`, async () => {
    const { status, stdout } = await replay(words);
    assert.equal(status, 0, stdout);
  });
}

Deno.test("a clean nondeterministic run takes one fill, and one pass that follows samples", async () => {
  const { status, stderr } = await replay("product fixed", "--verbose");
  const passes = [...stderr.matchAll(/the (fill|follow|blame) pass ended/g)].map(([, name]) =>
    name
  );
  assert.deepEqual([status, passes], [0, ["fill", "follow"]]);
});

Deno.test("the first fill runs beside the main pass only where the GPU has room", async () => {
  for (const [words, expected] of [["product fixed", 0], ["integers", 1]]) {
    using run = await record(await command("unwritten", words));
    for (const [megabytes, early] of [["4096", 0], ["65536", 1]]) {
      const { status, stderr } = await run.replay(["--guard-blocks", "--poison", "--verbose"], {
        env: { GTRACE_TEST_MEMORY_MB: megabytes },
      });
      const count = (pattern) => stderr.match(pattern)?.length ?? 0;
      assert.deepEqual([status, count(/fill pass ended beside/g)], [expected, early], stderr);
      if (status === 0) assert.equal(count(/fill pass ended/g), 1, stderr);
    }
  }
});
