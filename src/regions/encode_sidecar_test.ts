import assert from "node:assert/strict";
import fc from "fast-check";
import { encodeSidecar } from "./encode_sidecar.ts";
import { anyRecord, merged, readFiles, recordAt } from "./testing.ts";

Deno.test("encodeSidecar writes the format byte for byte", () => {
  const record = recordAt(0, {
    op: "delete",
    kind: "segment",
    device: 3,
    tag: 0x0a0b0c0d,
    address: 0x7f41ea000010,
    bytes: 4000,
    stamp: 0x0102030405060708n,
  });
  const header = "48525252 0100 0000";
  const batch = "fdff 0000000000000000 0000000000000000 0000000000000000 48000000 0000" +
    "01000000 00000000" +
    "01 01 03 00 0d0c0b0a 100000ea417f0000 a00f000000000000 0807060504030201";
  assert.equal(encodeSidecar([record]).toHex(), (header + batch).replaceAll(" ", ""));
  assert.equal(encodeSidecar([record], { header: false }).toHex(), batch.replaceAll(" ", ""));
});

Deno.test("encodeSidecar's records read back", () => {
  fc.assert(
    fc.property(fc.array(anyRecord), (written) => {
      const { records, warnings } = readFiles([encodeSidecar(written)]);
      assert.deepEqual(records, merged(written));
      assert.deepEqual(warnings, []);
    }),
    { seed: 1 },
  );
});

Deno.test("encodeSidecar starts another batch before a frame passes 64 MiB", () => {
  const bytes = encodeSidecar(new Array(2 ** 21).fill(recordAt(1)));
  const view = new DataView(bytes.buffer);
  const first = view.getUint32(8 + 26, true);
  assert.equal(first, 2 ** 26 - 24);
  assert.equal(view.getUint32(8 + first + 32, true), 2);
});
