/** A finding's place inside its kernel, with a stand-in for compute-sanitizer. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { GUARD } from "../support/checked.ts";
import { gtrace } from "../support/gtrace.ts";
import { WITH_SANITIZER as env } from "../support/sanitizer.ts";
import { lineOf, recordCase } from "./programs.ts";

Deno.test("a wild index names its line, block and tensor", async (test) => {
  using run = await recordCase("look_up 900000000", 1);

  await test.step("as text, JSON and HTML", async () => {
    const page = join(run.folder, "report.html");
    const { status, stdout, report } = await run.replay(["--report", page], { env });
    const [{ kind, inside, block, argument, access }] = report.findings;
    assert.deepEqual([status, kind, access], [1, "device-fault", "read"], stdout);
    assert.deepEqual([inside.line, inside.block, inside.thread], [
      lineOf("load"),
      [2, 0, 0],
      [0, 0, 0],
    ]);
    assert.equal(Number(inside.address) - Number(block.address), 900_000_000 * 32);
    assert.deepEqual([block.dtype, block.shape, argument.name], ["float32", [10, 8], "table"]);
    for (const text of [stdout, Deno.readTextFileSync(page)]) {
      assert.match(text, /on an address from `table`, float32\[10, 8\]/);
      assert.match(text, /inside +\S*kernels.cu:\d+, block 2, thread 0\n.*\| const float value/);
      assert.match(text, /reach +row 900,000,000 of 10/);
      assert.match(text, /scalars +scale: 0.5\n/);
    }
  });

  for (
    const [settings, why] of [
      [{ GTRACE_SANITIZER: "/nonexistent" }, /which is no program/],
      [{ SANITIZER_MOOD: "refuses" }, /failed \(Device not supported\); see `gtrace doctor`/],
      [{ SANITIZER_MOOD: "crashes" }, /failed \(Target application terminated/],
      [{ SANITIZER_MOOD: "garbles" }, /its report cannot be read/],
      [{ SANITIZER_MOOD: "hangs" }, /failed \(it hung\)/],
    ] as const
  ) {
    await test.step(`the finding stands with ${Object.values(settings)}`, async () => {
      const flags = settings.SANITIZER_MOOD === "hangs" ? ["--sync-watchdog-ms", "2000"] : [];
      const { status, report } = await run.replay(flags, { env: { ...env, ...settings } });
      const [{ kind, inside }] = report.findings;
      assert.deepEqual([status, kind, inside], [1, "device-fault", undefined]);
      const notes = report.notes.filter((it: string) => it.includes("inside the kernel"));
      assert.equal(notes.length, 1);
      assert.match(notes[0], why);
    });
  }
});

for (
  const [words, kind, mark, block, thread, offset] of [
    ["look_up 10", "out-of-bounds", "load", 2, 0, 320],
    ["short_result", "out-of-bounds", "store", 3, 0, 96],
    ["follow", "out-of-bounds", "followed", 0, 7, 28],
    ["freed", "use-after-free", "load", 0, 0, 0],
  ] as const
) {
  Deno.test(`the sanitizer is shown the bounds of a pool's block: ${words}`, async () => {
    using run = await recordCase(words);
    const { stdout, stderr, report } = await run.replay([...GUARD, "--verbose"], { env });
    assert.match(stderr, /the compute-sanitizer pass ended/);
    assert.doesNotMatch(stderr, /the save inputs pass/, "the guard has saved the launch's inputs");
    const [{ inside, ...finding }] = report.findings;
    assert.deepEqual(
      [finding.kind, inside?.line, inside?.block[0], inside?.thread[0]],
      [kind, lineOf(mark), block, thread],
      stdout,
    );
    assert.equal(Number(inside.address) - Number(finding.block.address), offset);
  });
}

Deno.test("--no-inside starts no sanitizer, and says nothing of one", async () => {
  using run = await recordCase("short_result");
  const { stdout, report } = await run.replay([...GUARD, "--no-inside"], { env });
  assert.deepEqual(report.findings.map((it) => it.inside), [undefined]);
  assert.doesNotMatch(stdout, /sanitizer/);
});

Deno.test("doctor says whether the sanitizer works", async () => {
  const doctor = async (SANITIZER_MOOD: string) =>
    (await gtrace(["doctor"], { env: { ...env, SANITIZER_MOOD } })).stdout;
  assert.match(await doctor("sees-overrun"), /ok +sanitizer .* finds an overrun/);
  assert.match(await doctor("refuses"), /note +sanitizer .* does not work here: Device not/);
  assert.match(await doctor("blind"), /does not work here: it missed an overrun/);
});

Deno.test("dump writes a tensor with its type and shape", async () => {
  using run = await recordCase("look_up 2");
  const { stdout } = await gtrace(["dump", "trace", "--kernel", "look_up", "-o", "out"], {
    cwd: run.folder,
  });
  assert.match(stdout, /arg0.npy: 10 × 8 × float32/);
  const header = (name: string) => Deno.readTextFileSync(join(run.folder, "out", name));
  assert.match(header("arg0.npy"), /'<f4', 'fortran_order': False, 'shape': \(10, 8\)/);
  assert.match(header("arg1.npy"), /'<i8', 'fortran_order': False, 'shape': \(4,\)/);
});
