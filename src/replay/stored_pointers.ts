/** Follows the pointers that are stored in device memory. */
import { wordAt } from "../model/mod.ts";
import type { Range } from "../regions/mod.ts";
import type { KernelRun } from "./inspector.ts";
import type { Replayer } from "./replayer.ts";
import type { Workbench } from "./workbench.ts";

const SCAN_STEP_BYTES = 16 << 20;

export function followPointers(
  { addresses, pointers, model: { memory, code } }: Replayer,
  bench: Workbench,
  run: KernelRun,
  ranges: Range[],
): Range[] {
  const globals = [...code.globals.values()]
    .filter(({ module, context }) => module === run.kernel.module && context === run.context)
    .map(({ address, bytes }) => ({ address: pointers.translate(address), bytes }));
  const found = new Map<number, Range>();
  for (let fresh = [...ranges, ...globals]; fresh.length > 0;) {
    const answers = fresh.map((range) =>
      [range, bench.jobs.scan(range.address, range.bytes)] as const
    );
    bench.jobs.collect();
    fresh = [];
    for (const [range, { hit }] of answers) {
      for (const word of hit ? wordsIn(bench, range.address + hit.address, hit.bytes) : []) {
        const address = addresses.untranslate(word);
        const segment = address === undefined ? undefined : memory.segmentAt(address);
        if (!segment) continue;
        const target = memory.ownerAt(address!) ??
          (segment.isGraphPool ? memory.gapAt(address!, segment) : undefined);
        if (!target || found.has(target.address)) continue;
        found.set(target.address, target);
        fresh.push(...bench.locate(target));
      }
    }
  }
  return [...found.values()].flatMap((target) => bench.locate(target));
}

/** The words in a range that are small enough to be addresses. */
function* wordsIn(bench: Workbench, address: number, bytes: number): Iterable<number> {
  for (let at = 0; at < bytes; at += SCAN_STEP_BYTES) {
    const data = bench.read({
      address: address + at,
      bytes: Math.min(bytes - at, SCAN_STEP_BYTES),
    });
    for (let offset = 0; offset + 8 <= data.length; offset += 8) {
      const isAddress = (data[offset + 7] | data[offset + 6]) === 0 &&
        (data[offset + 5] | data[offset + 4]) !== 0;
      if (isAddress) yield wordAt(data, offset);
    }
  }
}
