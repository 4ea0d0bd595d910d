/** Timing, replacing kernels, suppressions, progress lines and `check`. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { buildKernels } from "../kit/build.ts";
import { recorded } from "../support/checked.ts";
import { gtrace, programCommand, scratch } from "../support/gtrace.ts";

const kernelsWith = (...flags: string[]) => buildKernels("tests/programs/checked.cu", { flags });

Deno.test("--kernel-filter times the matching launches, and leaves results alone", async () => {
  using run = await recorded("scale");
  const timed = async (flags: string[]) => {
    const { status, report } = await run.replay(flags);
    assert.deepEqual([status, report.launches.total, report.readbacks.equal], [0, 3, 1]);
    assert(report.timings.every(({ milliseconds }: never) => milliseconds > 0));
    assert(
      report.timings.every(({ host, rank }: never) => host === Deno.hostname() && rank === null),
    );
    return report.timings.map(({ kernel, launches }: never) => [kernel, launches]).sort();
  };
  assert.deepEqual(await timed(["--kernel-filter", "sca"]), [["scale", 2]]);
  assert.deepEqual(await timed(["--timing"]), [["fill", 1], ["scale", 2]]);
  assert.deepEqual(await timed(["--kernel-filter", "sca", "--guard-blocks"]), []);
});

Deno.test("--replace-kernel says whether results changed", async () => {
  using run = await recorded("scale");
  for (const [factor, changed] of [["(1+1)", 0], ["3", 2]] as const) {
    const { status, stdout, report } = await run.replay([
      "--replace-kernel",
      `scale=${await kernelsWith(`-DFACTOR=${factor}`)}`,
    ]);
    assert.deepEqual([status, report.timings[0].replacement.changed_launches], [0, changed]);
    assert.match(stdout, changed ? /results changed in 2 launches/ : /results unchanged/);
  }
});

Deno.test("--replace-kernel refuses what does not fit, and the guard checks what does", async () => {
  using run = await recorded("scale");
  const source = join(run.folder, "other.cu");
  const build = (parameters: string, body: string) => {
    Deno.writeTextFileSync(
      source,
      `#include "kernel.h"\nextern "C" __global__ void scale(${parameters}) { ${body} }\nKIT_EXPORT(scale);`,
    );
    return buildKernels(source);
  };
  const refusals = {
    [`scale=${await build("int*, long", "")}`]: /parameters of `scale` .* do not match/,
    [`scale=${source}.absent`]: /cannot take scale from/,
    [`absent=${source}`]: /no kernel named "absent" was launched/,
  };
  for (const [replacement, message] of Object.entries(refusals)) {
    const { status, stderr } = await run.replay(["--replace-kernel", replacement]);
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
  const overrunning = await build("int* values, int count", "values[count] = 1;");
  const { report } = await run.replay([
    "--guard-blocks",
    "--replace-kernel",
    `scale=${overrunning}`,
  ]);
  assert.deepEqual([report.findings[0].kind, report.findings[0].kernel], [
    "out-of-bounds",
    "scale",
  ]);
});

Deno.test("suppressed findings are counted, however the file was saved", async () => {
  using run = await recorded("write-after");
  const path = join(run.folder, "known.supp");
  const outcome = async (contents: Uint8Array | string) => {
    Deno.writeFileSync(
      path,
      typeof contents === "string" ? new TextEncoder().encode(contents) : contents,
    );
    const { status, stderr, report } = await run.replay(["--guard-blocks", "--suppressions", path]);
    return status === 2 ? stderr : [status, report.findings.length, report.suppressed.length];
  };
  assert.deepEqual(await outcome("\ufeff# known\r\n out-of-bounds : incr*  # why\r\n"), [0, 0, 1]);
  assert.deepEqual(await outcome("use-after-free:increment\nout-of-bounds:incr\n"), [1, 1, 0]);
  assert.match(
    await outcome("\noverrun:increment\n") as string,
    /known.supp:2: `overrun:increment` is not KIND:PATTERN/,
  );
});

Deno.test("the tracing flags print to stderr", async () => {
  using run = await recorded("scale");
  const lines = async (flags: string[], pattern: RegExp) =>
    (await run.replay(flags)).stderr.split("\n").filter((line) => pattern.test(line)).length;
  assert.equal(await lines(["--trace-kernels"], /event \d+: (fill|scale) on stream/), 3);
  assert.equal(await lines(["--progress-kernels", "2"], /2 launches replayed/), 1);
  assert.equal(await lines(["--trace-sync"], /cuCtxSynchronize begins/), 3);
  assert.equal(await lines(["--trace-sync", "--skip-device-sync"], /begins/), 0);
  assert.equal(await lines(["--verbose", "--sync-after-event"], /cuLaunchKernel/), 3);
});

Deno.test("check records and runs every check, and a failed program is never clean", async () => {
  using folder = scratch();
  const check = async (name: string, ...wrapper: string[]) =>
    gtrace(["check", "-o", "trace", "--", ...wrapper, ...await programCommand("checked", [name])], {
      cwd: folder.path,
    });
  const buggy = await check("race");
  assert.equal(buggy.status, 1);
  assert.match(buggy.stdout, /^0\nerror: kernel `copy` may still be using/);
  assert.equal((await check("scale")).status, 0);
  const failed = await check("scale", "sh", "-c", '"$@"; exit 7', "sh");
  assert.equal(failed.status, 3);
  assert.match(failed.stdout, /the program failed with status 7/);
});
