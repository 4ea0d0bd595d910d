// Times the merging of a million sidecar records, and RangeMap with a million live ranges.
//
//   deno run -A bench/regions.ts
import { join } from "node:path";
import { encodeSidecar, type Range, RangeMap, RegionLog } from "../src/regions/mod.ts";

const COUNT = 1_000_000;
const BASE = 0x7f00_0000_0000;
const ORIGIN = 10n ** 15n;

/** Visits every number below COUNT once, in a scattered order. */
const scattered = (i: number) => (i * 618_041) % COUNT;

function medianMilliseconds(work: () => void): number {
  const times = Array.from({ length: 5 }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return times.sort((a, b) => a - b)[2];
}

function timeMerge(name: string, files: number, perBatch: number, timeOf: (i: number) => number) {
  const folder = Deno.makeTempDirSync({ prefix: "gtrace-bench-" });
  try {
    const paths = Array.from({ length: files }, (_, file) => {
      const batches = COUNT / files / perBatch;
      const bytes = new Uint8Array(8 + batches * (40 + 32 * perBatch));
      for (let batch = 0, at = 0; batch < batches; batch++) {
        const records = Array.from({ length: perBatch }, (_, index) => {
          const i = (batch * perBatch + index) * files + file;
          const stamp = ORIGIN + BigInt(timeOf(i));
          const address = BASE + 512 * i;
          return { op: "add", kind: "block", device: 0, tag: 0, address, bytes: 9, stamp } as const;
        });
        const encoded = encodeSidecar(records, { header: batch === 0 });
        bytes.set(encoded, at);
        at += encoded.length;
      }
      const path = join(folder, `${file}.hrrr`);
      Deno.writeFileSync(path, bytes);
      return path;
    });
    const milliseconds = medianMilliseconds(() => {
      const { size } = RegionLog.read(paths, { origin: ORIGIN, warn: console.error });
      if (size !== COUNT) throw new Error(`read ${size} records of ${COUNT}`);
    });
    console.log(`merge, ${name}`.padEnd(56), `${milliseconds.toFixed(0)} ms`);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

function timeMap(name: string, live: number, nested: boolean) {
  const map = new RangeMap<Range>();
  if (nested) map.add({ address: BASE - 512, bytes: 2 ** 40 });
  for (let i = 0; i < live; i++) map.add({ address: BASE + 512 * i, bytes: 100 });
  const launches = 200_000;
  const milliseconds = medianMilliseconds(() => {
    let found = 0;
    for (let i = 0; i < launches; i++) {
      const address = BASE + 512 * (scattered(i) % live);
      map.add({ address: address + 256, bytes: 100 });
      for (const offset of [0, 200, 300]) if (map.containing(address + offset)) found++;
      map.delete(address + 256);
    }
    if (found !== launches * (nested ? 3 : 2)) throw new Error(`found ${found} ranges`);
  });
  const nanoseconds = milliseconds * 1e6 / launches;
  console.log(`add, 3 lookups and delete, ${name}`.padEnd(56), `${nanoseconds.toFixed(0)} ns`);
}

timeMerge("1 file, a batch for each record", 1, 1, (i) => i);
timeMerge("8 interleaved files", 8, 1000, (i) => i);
timeMerge("8 files of scattered stamps", 8, 1000, scattered);
timeMap("1,000 ranges", 1000, false);
timeMap("a million ranges", COUNT, false);
timeMap("a million inside one", COUNT, true);
