// What this folder's tests share.
import { Buffer } from "node:buffer";
import { join } from "node:path";
import fc from "fast-check";
import { RegionLog, type RegionRecord, type StampedRecord } from "./mod.ts";

/** The origin of the tests' recordings. It is past 2^53, so a stamp does not fit a double. */
export const ORIGIN = 2n ** 60n + 0xffff_fff0n;

/** A folder that `using` removes. */
export function temporaryFolder(): { path: string } & Disposable {
  const path = Deno.makeTempDirSync({ prefix: "gtrace-regions-" });
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

/** A block added `time` nanoseconds after the origin, or with the stamp 0 for -Infinity. */
export function recordAt(time: number, fields: Partial<StampedRecord> = {}): StampedRecord {
  const stamp = time === -Infinity ? 0n : ORIGIN + BigInt(time);
  return { op: "add", kind: "block", device: 0, tag: 0, address: 4096, bytes: 8, stamp, ...fields };
}

/** Any record that a reader keeps. Many share a time. */
export const anyRecord: fc.Arbitrary<StampedRecord> = fc.tuple(
  fc.oneof(fc.constant(-Infinity), fc.integer({ min: -3, max: 20 }), fc.maxSafeInteger()),
  fc.record({
    op: fc.constantFrom("add", "delete"),
    kind: fc.constantFrom("block", "segment"),
    device: fc.nat(255),
    tag: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
    address: fc.integer({ min: 0, max: 2 ** 52 }),
    bytes: fc.integer({ min: 1, max: 2 ** 52 }),
  }),
).map(([time, fields]) => recordAt(time, fields));

/** What reading `records` must give. */
export function merged(records: StampedRecord[]): RegionRecord[] {
  return records
    .map(({ stamp, ...fields }) => ({
      ...fields,
      time: stamp === 0n ? -Infinity : Number(stamp - ORIGIN),
    }))
    .sort((a, b) => a.time === b.time ? 0 : a.time - b.time);
}

/** Reads files, each given as its parts. The warnings name them `0.hrrr`, `1.hrrr` and so on. */
export function readFiles(
  ...files: Uint8Array[][]
): { log: RegionLog; records: RegionRecord[]; warnings: string[] } {
  using folder = temporaryFolder();
  const paths = files.map((parts, index) => {
    const path = join(folder.path, `${index}.hrrr`);
    Deno.writeFileSync(path, Buffer.concat(parts));
    return path;
  });
  const warnings: string[] = [];
  const warn = (message: string) => warnings.push(message.replace(`${folder.path}/`, ""));
  const log = RegionLog.read(paths, { origin: ORIGIN, warn });
  return { log, records: [...log.records()], warnings };
}
