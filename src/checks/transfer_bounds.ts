/**
 * Copies and fills say exactly what they touch, so they are checked against a framework's blocks with
 * no device. A sidecar's blocks are left out: a pool's owner may well copy several at once.
 */
import { blockFacts, callFacts, endOf, type Finding, Model } from "../model/mod.ts";
import type { Range } from "../regions/mod.ts";
import { sourceOf, spanOf, spansOf } from "../replay/mod.ts";
import { type BatchReader, type Chunk, EventReader, OPERATION_IDS } from "../trace/mod.ts";
import type { CheckOptions } from "./options.ts";

type Verdict = Pick<Finding<number>, "kind" | "block" | "side" | "distance" | "neighbour">;

function judge({ memory }: Model, span: Range, checks: CheckOptions): Verdict | undefined {
  const segment = memory.segmentAt(span.address);
  if (!segment?.isPool || segment.isGraphPool || span.bytes <= 0) return undefined;
  const block = memory.blockAt(span.address);
  if (!block) {
    const freed = memory.freedAt(span.address);
    return checks.strict && freed
      ? { kind: "use-after-free", block: blockFacts(freed) }
      : undefined;
  }
  const distance = endOf(span) - endOf(block);
  if (distance <= 0 || checks.guard !== "blocks" || !checks.sides.includes("after")) {
    return undefined;
  }
  const neighbour = memory.blockAt(endOf(span) - 1);
  return {
    kind: "out-of-bounds",
    side: "after",
    block: blockFacts(block),
    distance,
    neighbour: neighbour && blockFacts(neighbour),
  };
}

export function* misplacedTransfers(chunk: Chunk, checks: CheckOptions): Iterable<Finding<number>> {
  const model = new Model();
  using reader = new EventReader(
    chunk,
    ({ operation }: BatchReader) => operation !== OPERATION_IDS.launch,
  );
  for (const event of reader) {
    model.apply(event);
    const isTransfer = event.op === "upload" || event.op === "copy" || event.op === "fill" ||
      event.op === "readback";
    if (!isTransfer || event.status !== 0) continue;
    const { read, written } = event.op === "readback"
      ? { read: spanOf(sourceOf(event), event), written: undefined }
      : spansOf(event);
    for (const [access, span] of [["read", read], ["write", written]] as const) {
      const verdict = span && judge(model, span, checks);
      if (verdict) yield { count: 1, ...callFacts(event, null), access, ...verdict };
    }
  }
}
