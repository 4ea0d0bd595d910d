import assert from "node:assert/strict";
import fc from "fast-check";
import { encodeSidecar, type RegionLog } from "./mod.ts";
import { anyRecord, merged, readFiles, recordAt } from "./testing.ts";

function logOf(...times: number[]): RegionLog {
  return readFiles([encodeSidecar(times.map((time) => recordAt(time)))]).log;
}

function advanced(log: RegionLog, time: number): number[] {
  const times: number[] = [];
  log.advance(time, (record) => times.push(record.time));
  return times;
}

Deno.test("RegionLog merges files stably by time", () => {
  fc.assert(
    fc.property(fc.array(fc.array(anyRecord, { maxLength: 40, size: "max" })), (files) => {
      const { log, records } = readFiles(...files.map((file) => [encodeSidecar(file)]));
      assert.deepEqual(records, merged(files.flat()));
      assert.equal(log.size, records.length);
    }),
    { seed: 1 },
  );
});

Deno.test("RegionLog.advance applies each record once, until it is rewound", () => {
  const log = logOf(5, -Infinity, 6, 5, -2);
  assert.deepEqual(advanced(log, -3), [-Infinity]);
  assert.deepEqual(advanced(log, 5), [-2, 5, 5]);
  assert.deepEqual(advanced(log, 0), []);
  assert.deepEqual(advanced(log, Infinity), [6]);
  assert.deepEqual(advanced(log, Infinity), []);
  log.rewind();
  assert.deepEqual(advanced(log, 4), [-Infinity, -2]);
});

Deno.test("RegionLog.within takes a half-open span and what is live from the start", () => {
  const log = logOf(-Infinity, 1, 2, 3, 4);
  advanced(log, 2);
  assert.deepEqual(advanced(log.within(2, 4), Infinity), [-Infinity, 2, 3]);
  assert.deepEqual(advanced(log.within(-Infinity, 2), Infinity), [-Infinity, 1]);
  assert.deepEqual(advanced(log.within(4, 2), Infinity), [-Infinity]);
  assert.deepEqual(advanced(log, Infinity), [3, 4]);
});

Deno.test("RegionLog.clockWarning speaks when under a tenth of the stamps fit", () => {
  const late = new Array(9).fill(1000);
  assert.equal(logOf().clockWarning(0, 10), undefined);
  assert.equal(logOf(-Infinity).clockWarning(0, 10), undefined);
  assert.equal(logOf(-Infinity, 0, ...late).clockWarning(0, 10), undefined);
  assert.equal(logOf(10, ...late).clockWarning(0, 10), undefined);
  assert.match(logOf(-1, 5, ...late).clockWarning(0, 10)!, /only 1 of 11 .*CLOCK_MONOTONIC/);
});
