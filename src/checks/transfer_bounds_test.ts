import assert from "node:assert/strict";
import { join } from "node:path";
import { CALL_NAMES } from "../trace/generated/calls.ts";
import { EventWriter, type NewEvent } from "../trace/mod.ts";
import type { CheckOptions } from "./options.ts";
import { misplacedTransfers } from "./transfer_bounds.ts";

const BASE = 0x7f0000000000;
const MEMSET = Number(Object.entries(CALL_NAMES).find(([, name]) => /^cuMemsetD8/.test(name))![0]);

function fill(offset: number, width: number, call = MEMSET): NewEvent {
  return {
    op: "fill",
    call,
    stream: 1n,
    target: BASE + offset,
    targetPitch: 0,
    width,
    rows: 1,
    element: 1,
    value: 0,
  };
}

Deno.test("a fill is checked against the block that it starts in, to the byte", async () => {
  const path = Deno.makeTempDirSync();
  const writer = new EventWriter(join(path, "events-0"));
  writer.append([
    { op: "allocate", stream: 0n, address: BASE, bytes: 4096, memory: "device", device: 0 },
    fill(0, 4096),
    { op: "allocateBlock", address: BASE, bytes: 100, exact: 1 },
    fill(4, 96),
    fill(4, 97),
    fill(4, 98, 0), // gtrace's own, as in an extract
    { op: "freeBlock", address: BASE },
    fill(8, 1),
  ]);
  writer.finish();
  writer.close();
  const found = async (checks: Partial<CheckOptions>) =>
    (await Array.fromAsync(
      misplacedTransfers({ path, eventFiles: [join(path, "events-0")] }, checks as CheckOptions),
    ))
      .map(({ kind, event, distance, block }) => [kind, event, distance, block?.bytes]);
  assert.deepEqual(await found({ guard: "blocks", sides: ["after"] }), [[
    "out-of-bounds",
    4,
    1,
    100,
  ]]);
  assert.deepEqual(await found({ guard: "none", strict: true }), [[
    "use-after-free",
    7,
    undefined,
    100,
  ]]);
  Deno.removeSync(path, { recursive: true });
});
