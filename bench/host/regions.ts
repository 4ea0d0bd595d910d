/** Prints as JSON the processor milliseconds that merging a million sidecar records takes. */
import { join } from "node:path";
import { encodeSidecar, RegionLog } from "../../src/regions/mod.ts";
import { processorSeconds } from "./processor_time.ts";

const COUNT = 1_000_000;
const BASE = 0x7f00_0000_0000;
const ORIGIN = 10n ** 15n;

/** Visits every number below COUNT once, in a scattered order. */
const scattered = (i: number): number => (i * 618_041) % COUNT;

function timeMerge(files: number, perBatch: number, timeOf: (i: number) => number): number {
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
    return 1e3 * processorSeconds(() => {
      const { size } = RegionLog.read(paths, { origin: ORIGIN, warn: console.error });
      if (size !== COUNT) throw new Error(`read ${size} records of ${COUNT}`);
    });
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

console.log(JSON.stringify({
  "one file, a batch for each record": timeMerge(1, 1, (i) => i),
  "8 interleaved files": timeMerge(8, 1000, (i) => i),
  "8 files of scattered stamps": timeMerge(8, 1000, scattered),
}));
