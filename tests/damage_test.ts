/** Damaged and altered traces, through the commands. src/trace/ tries every byte. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { gtrace, record, scratch } from "./support/gtrace.ts";
import { assertRefused, kernels, onlyPathIn, program } from "./support/recording.ts";
import { rewriteTrace } from "./support/rewrite.ts";

const FIXTURE = join(import.meta.dirname!, "fixtures/format-1");
const END_MARK_BYTES = 40;

type Damage = (bytes: Uint8Array) => Uint8Array;
const cut = (lost: number): Damage => (bytes) => bytes.subarray(0, -lost);
const flip = (at: number): Damage => (bytes) => bytes.with(at, bytes.at(at)! ^ 1);

async function replay(trace: string, ...flags: string[]) {
  using folder = scratch();
  const path = join(folder.path, "report.json");
  const result = await gtrace(["replay", trace, "--report", path, ...flags]);
  return { ...result, report: JSON.parse(Deno.readTextFileSync(path)) };
}

Deno.test("a damaged trace", async (test) => {
  using recorded = await record([await program("adds"), await kernels()]);
  const { trace } = recorded;
  const step = (name: string, ending: string, damage: Damage, check: () => Promise<void>) =>
    test.step(name, async () => {
      const path = onlyPathIn(trace, ending);
      const whole = Deno.readFileSync(path);
      Deno.writeFileSync(path, damage(whole));
      await check().finally(() => Deno.writeFileSync(path, whole));
    });
  const isIncomplete = (message: RegExp, readbacks?: number) => async () => {
    const [info, replayed] = await Promise.all([gtrace(["info", trace]), replay(trace)]);
    for (const { status, stdout, stderr } of [info, replayed]) {
      assert.equal(status, 3, stdout + stderr);
      assert.match(stdout, message);
    }
    assert.equal(replayed.report.verdict, "incomplete");
    if (readbacks !== undefined) assert.equal(replayed.report.readbacks.equal, readbacks);
  };

  await step("without its end mark", "events-0", cut(END_MARK_BYTES), isIncomplete(/end mark/, 1));
  await step("with a torn tail", "events-0", cut(1), async () => {
    await isIncomplete(/events-0 is cut off/, 1)();
    const { status, stdout, stderr } = await gtrace(["events", trace]);
    assert.equal(status, 3);
    assert.match(stdout, /cuLaunchKernel/);
    assert.match(stderr, /events-0 is cut off/);
  });
  await step("with corrupt events", "events-0", flip(50), isIncomplete(/events-0 is corrupt/, 0));
  await step("with a torn pack", ".pack", cut(1), isIncomplete(/\.pack is cut off/));
  await step("with a corrupt upload", ".pack", flip(50), isIncomplete(/\.pack is corrupt/));
  await step("with corrupt code", ".pack", flip(-1), isIncomplete(/\.pack is corrupt/));
  await step("with an empty pack", ".pack", cut(Infinity), isIncomplete(/not in the packs/));
  await step("with a torn manifest", "manifest.json", cut(9), async () => {
    assertRefused(await replay(trace), /manifest\.json is damaged/);
  });
});

Deno.test("one altered upload with valid checksums makes readbacks diverge", async () => {
  using recorded = await record([await program("adds"), await kernels()]);
  const [copied, altered] = ["copied", "altered"].map((name) => join(recorded.folder, name));
  rewriteTrace(recorded.trace, copied, () => {});
  assert.equal((await replay(copied)).status, 0);

  rewriteTrace(recorded.trace, altered, (event, content) => {
    if (event.op === "upload") content![400] ^= 1;
  });
  assert.equal((await gtrace(["info", altered])).status, 0);
  const { status, report } = await replay(altered);
  assert.deepEqual([status, report.readbacks], [3, { equal: 0, nondeterministic: 0, diverged: 1 }]);
});

Deno.test("a trace that an earlier gtrace wrote in format 1 is still read and checked", async () => {
  const info = await gtrace(["info", FIXTURE, "--json"]);
  assert.deepEqual([info.status, JSON.parse(info.stdout).format], [0, 1]);
  const plain = await replay(FIXTURE);
  assert.deepEqual([plain.status, plain.report.readbacks.equal], [0, 2]);
  const { status, report } = await replay(FIXTURE, "--guard-blocks");
  assert.equal(status, 1);
  const [{ kind, kernel, block }] = report.findings;
  assert.deepEqual([kind, kernel, block.bytes], ["out-of-bounds", "fill", 4000]);
});
