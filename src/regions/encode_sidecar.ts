import { BATCH, FRAME, HEADER, KINDS, OPS, RECORD } from "./layout.ts";
import type { RegionRecord } from "./record.ts";

/** A record as a file holds it: `stamp` is CLOCK_MONOTONIC nanoseconds, or 0 if always live. */
export type StampedRecord = Omit<RegionRecord, "time"> & { stamp: bigint };

const MAX_BATCH_RECORDS = Math.floor((FRAME.maxLength - BATCH.bytes) / RECORD.bytes);

/**
 * Encodes records as one batch (as several, past a frame's 64 MiB), after the file header. Pass
 * `header: false` for bytes to append to a file that is not empty.
 *
 * @example
 * ```ts
 * const bytes = encodeSidecar([
 *   { op: "add", kind: "block", device: 0, tag: 0, address: 4096, bytes: 100, stamp: 0n },
 * ]);
 * ```
 */
export function encodeSidecar(
  records: StampedRecord[],
  { header = true }: { header?: boolean } = {},
): Uint8Array {
  const batches = Math.ceil(records.length / MAX_BATCH_RECORDS);
  let at = header ? HEADER.bytes : 0;
  const bytes = new Uint8Array(at + batches * BATCH.bytes + records.length * RECORD.bytes);
  const view = new DataView(bytes.buffer);
  if (header) {
    view.setUint32(0, HEADER.magic, true);
    view.setUint16(HEADER.versionAt, HEADER.version, true);
  }
  records.forEach((record, index) => {
    if (index % MAX_BATCH_RECORDS === 0) {
      const count = Math.min(records.length - index, MAX_BATCH_RECORDS);
      view.setUint16(at, BATCH.type, true);
      view.setUint32(at + FRAME.lengthAt, BATCH.bytes + count * RECORD.bytes, true);
      view.setUint32(at + BATCH.countAt, count, true);
      at += BATCH.bytes;
    }
    view.setUint8(at + RECORD.opAt, OPS.indexOf(record.op));
    view.setUint8(at + RECORD.kindAt, KINDS.indexOf(record.kind));
    view.setUint8(at + RECORD.deviceAt, record.device);
    view.setUint32(at + RECORD.tagAt, record.tag, true);
    view.setBigUint64(at + RECORD.baseAt, BigInt(record.address), true);
    view.setBigUint64(at + RECORD.sizeAt, BigInt(record.bytes), true);
    view.setBigInt64(at + RECORD.stampAt, record.stamp, true);
    at += RECORD.bytes;
  });
  return bytes;
}
