/**
 * Copies and fills say exactly what they touch, so they are checked against a framework's blocks with
 * no device. A sidecar's blocks count only for graphs: a pool's owner may well copy several at once.
 */
import { setTimeout } from "node:timers/promises";
import { blockFacts, callFacts, currentForm, endOf, type Finding, Model } from "../model/mod.ts";
import type { Range, RegionLog } from "../regions/mod.ts";
import { nodeEvent, sourceSpanOf, spansOf } from "../replay/mod.ts";
import {
  type BatchReader,
  type Chunk,
  type Event,
  EventReader,
  type LaunchGraphEvent,
  OPERATION_IDS,
} from "../trace/mod.ts";
import { misplacedBuffers, type Verdict } from "./collective_bounds.ts";
import type { CheckOptions } from "./options.ts";

const EVENTS_BETWEEN_PAUSES = 20_000;

function judge({ memory }: Model, span: Range, checks: CheckOptions): Verdict | undefined {
  const segment = memory.segmentAt(span.address);
  if (!segment?.isPool || segment.isGraphPool || span.bytes <= 0) return undefined;
  const block = memory.blockAt(span.address);
  const freed = block ? undefined : memory.freedAt(span.address);
  if ((block ?? freed)?.allocated.event === null) return undefined;
  if (!block) {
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

/** A graph's copies and fills must not outlive the blocks that they were captured with. */
function* staleNodes(
  { memory, graphs }: Model,
  launch: LaunchGraphEvent,
): Iterable<Finding<number>> {
  for (
    const [index, { work, bounds, isEnabled }]
      of graphs.executables.get(launch.graph)?.nodes.entries() ?? []
  ) {
    if (!isEnabled || work.op !== "copy" && work.op !== "fill") continue;
    for (const [address, captured] of bounds) {
      const block = currentForm(memory, captured)!;
      if (!block.freed || memory.segmentAt(address)?.isGraphPool) continue;
      const holder = memory.ownerAt(address);
      const facts = callFacts({ ...launch, stack: work.stack }, index);
      yield {
        kind: "use-after-free",
        count: 1,
        ...facts,
        block: blockFacts(block),
        neighbour: holder && blockFacts(holder),
      };
    }
  }
}

function* misplacedCollectives(
  model: Model,
  event: Event,
  checks: CheckOptions,
): Iterable<Finding<number>> {
  if (event.op === "collective") yield* misplacedBuffers(model, event, checks);
  if (event.op !== "launchGraph") return;
  const nodes = model.graphs.executables.get(event.graph)?.nodes ?? [];
  if (!nodes.some(({ work }) => work.op === "collective")) return;
  for (const [index, { work, bounds }] of nodes.entries()) {
    const node = nodeEvent(work, event);
    // A buffer may be the graph's own allocation.
    model.applyWork(node);
    if (node.op === "collective") yield* misplacedBuffers(model, node, checks, { index, bounds });
  }
}

/** Pauses now and then, so that a worker can be listened to meanwhile. */
export async function* misplacedTransfers(
  chunk: Chunk,
  checks: CheckOptions,
  regions?: RegionLog,
): AsyncIterable<Finding<number>> {
  const model = new Model(regions);
  using reader = new EventReader(
    chunk,
    ({ operation }: BatchReader) => operation !== OPERATION_IDS.launch,
  );
  let count = 0;
  for (const event of reader) {
    if (++count % EVENTS_BETWEEN_PAUSES === 0) await setTimeout();
    model.apply(event);
    if (event.op === "launchGraph" && event.status === 0 && checks.strict) {
      yield* staleNodes(model, event);
    }
    // `yield*` would wait for a promise at every event.
    if (event.status === 0) {
      for (const it of misplacedCollectives(model, event, checks)) yield it;
    }
    const isTransfer = event.op === "upload" || event.op === "copy" || event.op === "fill" ||
      event.op === "readback";
    // gtrace's own transfers, which make up an extract, cross blocks on purpose.
    if (!isTransfer || event.status !== 0 || event.call === 0) continue;
    const { read, written } = event.op === "readback"
      ? { read: sourceSpanOf(event), written: undefined }
      : spansOf(event);
    for (const [access, span] of [["read", read], ["write", written]] as const) {
      const verdict = span && judge(model, span, checks);
      if (verdict) yield { count: 1, ...callFacts(event, null), access, ...verdict };
    }
  }
}
