import assert from "node:assert/strict";
import fc from "fast-check";
import { type Range, RangeMap } from "./range_map.ts";

const BASE = 0x7f00_0000_0000;
const end = (range: Range) => range.address + range.bytes;

/** Checks every query at `address` against a scan of `sorted`. */
function assertAgrees(map: RangeMap<Range>, sorted: Range[], address: number, bytes: number) {
  assert.equal(map.size, sorted.length);
  assert.equal(map.get(address), sorted.find((r) => r.address === address));
  assert.equal(map.before(address), sorted.findLast((r) => r.address < address));
  assert.equal(map.after(address), sorted.find((r) => r.address > address));
  assert.equal(
    map.containing(address),
    sorted.findLast((r) => r.address <= address && address < end(r)),
  );
  assert.deepEqual(
    map.overlapping(address, bytes),
    sorted.filter((r) => Math.max(r.address, address) < Math.min(end(r), address + bytes)),
  );
}

function agreesWithAList(span: number, steps: number, numRuns: number): void {
  const address = fc.noBias(fc.nat(span)).map((offset) => BASE + offset);
  const bytes = fc.oneof(
    { arbitrary: fc.nat(4), weight: 200 },
    { arbitrary: fc.nat(span), weight: 1 },
  );
  const step = fc.tuple(fc.nat(3), address, bytes, address, fc.nat(12));
  fc.assert(
    fc.property(fc.array(step, { minLength: steps, maxLength: steps }), (script) => {
      const map = new RangeMap<Range>();
      const sorted: Range[] = [];
      for (const [choice, address, bytes, probe, probeBytes] of script) {
        const index = sorted.findLastIndex((r) => r.address < address) + 1;
        const old = sorted[index]?.address === address ? sorted.splice(index, 1)[0] : undefined;
        if (choice === 0) {
          assert.equal(map.delete(address), old);
        } else {
          sorted.splice(index, 0, { address, bytes });
          assert.equal(map.add(sorted[index]), old);
        }
        assertAgrees(map, sorted, probe, probeBytes);
      }
      assert.deepEqual([...map.values()], sorted);
      // Emptying it from the middle outwards drops nodes and levels on either side.
      for (let i = 0; sorted.length > 0; i++) {
        const [range] = sorted.splice(sorted.length >> 1, 1);
        assert.equal(map.delete(range.address), range);
        assertAgrees(map, sorted, script[i][3], script[i][4]);
      }
    }),
    { seed: 1, numRuns, endOnFailure: true },
  );
}

Deno.test("RangeMap agrees with a list when ranges crowd", () => agreesWithAList(80, 200, 60));

Deno.test("RangeMap agrees with a list three levels deep", () => agreesWithAList(6000, 3000, 3));

Deno.test("RangeMap finds a huge range between the small ones inside it", () => {
  const map = new RangeMap<Range>();
  const huge = { address: BASE, bytes: 2 ** 30 };
  map.add(huge);
  for (let i = 1; i <= 5000; i++) map.add({ address: BASE + 512 * i, bytes: 100 });
  assert.equal(map.containing(BASE + 512 * 4000 + 99)?.bytes, 100);
  assert.equal(map.containing(BASE + 512 * 4000 + 100), huge);
  map.add({ address: BASE, bytes: 1 });
  assert.equal(map.containing(BASE + 512 * 4000 + 100), undefined);
});

Deno.test("RangeMap can be emptied while it is walked, or at once", () => {
  const map = new RangeMap<Range>();
  for (let address = 0; address < 200; address++) map.add({ address, bytes: 1 });
  for (const range of map.values()) map.delete(range.address);
  assert.equal(map.size, 0);
  map.add({ address: 7, bytes: 1 });
  map.clear();
  assertAgrees(map, [], 7, 1);
});
