import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import fc from "fast-check";
import { encodeSidecar, RegionLog, type StampedRecord } from "./mod.ts";
import { anyRecord, merged, readFiles, recordAt, temporaryFolder } from "./testing.ts";

const header = encodeSidecar([]);
const batch = (...records: StampedRecord[]) => encodeSidecar(records, { header: false });
const [first, last] = [recordAt(1), recordAt(9)];

function edited(bytes: Uint8Array, edit: (view: DataView) => void): Uint8Array {
  const copy = bytes.slice();
  edit(new DataView(copy.buffer));
  return copy;
}

const withLength = (length: number) => edited(batch(last), (v) => v.setUint32(26, length, true));

Deno.test("a sidecar cut at any byte keeps its whole batches", () => {
  const batches = fc.array(fc.array(anyRecord, { minLength: 1, maxLength: 2 }), { maxLength: 3 });
  fc.assert(
    fc.property(batches, (written) => {
      const file = Buffer.concat([header, ...written.map((records) => batch(...records))]);
      let end = header.length;
      const ends = written.map((records) => end += 40 + 32 * records.length);
      for (let cut = 0; cut <= file.length; cut++) {
        const { records, warnings } = readFiles([file.subarray(0, cut)]);
        assert.deepEqual(records, merged(written.filter((_, i) => ends[i] <= cut).flat()));
        assert.equal(warnings.length, [header.length, ...ends].includes(cut) ? 0 : 1);
      }
    }),
    { seed: 1, numRuns: 8 },
  );
});

Deno.test("arbitrary and damaged bytes give only sound records", () => {
  const damaged = fc.tuple(fc.array(anyRecord), fc.array(fc.tuple(fc.nat(), fc.nat(255))))
    .map(([records, edits]) => {
      const bytes = batch(...records, last);
      for (const [at, value] of edits) bytes[at % bytes.length] = value;
      return bytes;
    });
  const part = fc.oneof(damaged, fc.uint8Array({ maxLength: 200 }), fc.constant(header));
  fc.assert(
    fc.property(fc.array(part), (parts) => {
      const { records, warnings } = readFiles([header, ...parts], parts);
      // The reader turns an exception into this warning.
      assert.doesNotMatch(warnings.join(), /cannot be read/);
      for (const { op, kind, address, bytes, time } of records) {
        assert.ok(op && kind && !Number.isNaN(time));
        assert.ok(BigInt(address) + BigInt(bytes) <= 2n ** 53n);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("a wrong magic or version skips that file alone", () => {
  const { records, warnings } = readFiles(
    [edited(header, (v) => v.setUint8(0, 0)), batch(first)],
    [edited(header, (v) => v.setUint8(4, 2)), batch(first)],
    [header, batch(last)],
  );
  assert.deepEqual(records, merged([last]));
  assert.deepEqual(warnings, [
    "0.hrrr: skipped: not a region sidecar",
    "1.hrrr: skipped: sidecar version 2, and only 1 is known",
  ]);
});

Deno.test("a length under 32 bytes or over 64 MiB is a torn tail", () => {
  for (const length of [0, 31, 2 ** 26 + 1]) {
    const rest = new Uint8Array(length);
    const { records, warnings } = readFiles([header, batch(first), withLength(length), rest]);
    assert.deepEqual(records, merged([first]));
    assert.deepEqual(warnings, ["0.hrrr: torn at byte 80; kept what came before"]);
  }
});

const passedOver: Record<string, Uint8Array[]> = {
  "stepped over a repeated file header": [header],
  "skipped a frame too short for a batch": [32, 39].map((n) => withLength(n).subarray(0, n)),
  "skipped a frame of another type": [edited(batch(last), (v) => v.setUint16(0, 7))],
  "skipped a record of an unknown operation or kind": [40, 41].map((at) =>
    edited(batch(last), (v) => v.setUint8(at, 2))
  ),
  "skipped a record that reaches past address 2^53": [
    batch(recordAt(2, { address: 2 ** 53 - 8, bytes: 9 })),
    batch(recordAt(2, { address: 2 ** 63 })),
    edited(batch(recordAt(2, { address: 0 })), (v) => v.setBigUint64(56, 2n ** 53n + 1n, true)),
  ],
};

for (const [warning, parts] of Object.entries(passedOver)) {
  Deno.test(`reading goes on after it has ${warning}`, () => {
    const { records, warnings } = readFiles([
      header,
      ...parts,
      batch(first),
      ...parts,
      batch(last),
    ]);
    assert.deepEqual(records, merged([first, last]));
    assert.deepEqual(warnings, [`0.hrrr: ${warning} (${2 * parts.length} times)`]);
  });
}

Deno.test("a batch's count is clamped to its length, and spare room is not read", () => {
  const counted = (n: number) => edited(batch(first, last), (v) => v.setUint32(32, n, true));
  const { records, warnings } = readFiles([header, counted(2 ** 32 - 1), counted(1)]);
  assert.deepEqual(records, merged([first, last, first]));
  assert.deepEqual(warnings, [
    "0.hrrr: a batch claims more records than it holds; kept those that fit",
  ]);
});

Deno.test("an add of no bytes is ignored, but a delete needs no size", () => {
  const kept = [recordAt(2, { op: "delete", bytes: 0 }), recordAt(3, { address: 2 ** 53 - 8 })];
  const { records, warnings } = readFiles([header, batch(recordAt(1, { bytes: 0 }), ...kept)]);
  assert.deepEqual(records, merged(kept));
  assert.deepEqual(warnings, []);
});

Deno.test("frames may straddle and outgrow the read buffer", () => {
  const written = Array.from({ length: 20_000 }, (_, i) => recordAt(i, { tag: i }));
  const parts = [
    header,
    ...written.slice(0, 5000).map((record) => batch(record)),
    batch(...written.slice(5000)),
  ];
  const { records, warnings } = readFiles([...parts, new Uint8Array(3)]);
  assert.deepEqual(records, merged(written));
  assert.match(warnings.join(), new RegExp(`torn at byte ${Buffer.concat(parts).length};`));
});

Deno.test("a FIFO, a folder and a missing file are skipped", () => {
  using folder = temporaryFolder();
  const [fifo, missing] = ["fifo.hrrr", "missing.hrrr"].map((name) => join(folder.path, name));
  assert.ok(new Deno.Command("mkfifo", { args: [fifo] }).outputSync().success);
  const warnings: string[] = [];
  RegionLog.read([fifo, folder.path, missing], { origin: 0n, warn: (m) => warnings.push(m) });
  assert.deepEqual(warnings, [
    `${fifo}: skipped: not a regular file`,
    `${folder.path}: skipped: not a regular file`,
    `${missing}: cannot be read: no such file or directory`,
  ]);
});
