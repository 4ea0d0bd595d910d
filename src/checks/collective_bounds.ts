/** A collective's arguments say exactly what it touches, so it is checked with no device. */
import {
  type Block,
  blockFacts,
  buffersOf,
  callFacts,
  currentForm,
  endOf,
  type Finding,
  type Model,
} from "../model/mod.ts";
import type { Range } from "../regions/mod.ts";
import type { NodePlace } from "../replay/mod.ts";
import type { CollectiveEvent } from "../trace/mod.ts";
import type { CheckOptions } from "./options.ts";

export type Verdict = Pick<Finding<number>, "kind" | "block" | "side" | "distance" | "neighbour">;

/** A graph's node is judged by the blocks that it was captured with. */
export function* misplacedBuffers(
  model: Model,
  event: CollectiveEvent,
  checks: CheckOptions,
  node?: NodePlace,
): Iterable<Finding<number>> {
  for (const { access, span } of buffersOf(event)) {
    const verdict = judge(model, span, checks, node?.bounds.get(span.address));
    if (verdict) yield { count: 1, ...callFacts(event, node?.index ?? null), access, ...verdict };
  }
}

function judge(
  { memory }: Model,
  span: Range,
  checks: CheckOptions,
  captured: Block | undefined,
): Verdict | undefined {
  const segment = memory.segmentAt(span.address);
  const owner = memory.ownerAt(span.address);
  // A graph goes on using its pool's blocks after they are reported free.
  const block = segment?.isGraphPool ? captured : currentForm(memory, captured) ?? owner;
  if (!segment?.isGraphPool && (!block || block.freed)) {
    const freed = block ?? memory.freedAt(span.address);
    const isUnknown = !segment && (!freed || memory.unseen.containing(span.address));
    if (!checks.strict || isUnknown) return undefined;
    const neighbour = owner && blockFacts(owner);
    return { kind: "use-after-free", block: freed && blockFacts(freed), neighbour };
  }
  const bounds = { blocks: block ?? segment, segments: segment, none: undefined }[checks.guard];
  const distance = bounds && checks.sides.includes("after") ? endOf(span) - endOf(bounds) : 0;
  if (distance <= 0) return undefined;
  const neighbour = memory.ownerAt(endOf(span) - 1);
  return {
    kind: "out-of-bounds",
    side: "after",
    block: { ...blockFacts(bounds!), freedAt: undefined },
    distance,
    neighbour: neighbour && blockFacts(neighbour),
  };
}
