/**
 * Finds, with no device, the blocks whose memory is used again while another stream's use of them is
 * unordered. Whether the race was lost in the recorded run makes no difference.
 */
import {
  argumentAt,
  type Block,
  buffersOf,
  callFacts,
  endOf,
  type Finding,
  type GraphNode,
  type LaunchFacts,
  launchFacts,
  Model,
  Ordering,
  type Point,
  referencesIn,
} from "../model/mod.ts";
import { type Range, RangeMap, type RegionLog } from "../regions/mod.ts";
import { nodeEvent, sourceSpanOf, spansOf } from "../replay/mod.ts";
import { type Chunk, type Event, EventReader, type LaunchGraphEvent } from "../trace/mod.ts";
import type { WordPlace } from "./protocol.ts";

/** A stale word in a later launch must not hide a real use in an earlier one. */
const USES_KEPT_PER_STREAM = 4;

export interface Use {
  point: Point;
  block: Block;
  /** The same for the same kernel and word, or call, at the same line. */
  site: string;
  facts(): LaunchFacts<number>;
  /** For a kernel, whose word may turn out to be stale bytes. */
  word?: WordPlace;
  argument?: Finding["argument"];
}

export interface Reuse {
  earlier: Use;
  later: Use;
  count: number;
  /** The last time that the same two places did it. A kernel need not follow a pointer each time. */
  last: { earlier: Use; later: Use };
}

/** The uses of a block that the host has not seen end. */
interface History extends Range {
  uses: Use[];
}

class ReuseFinder {
  readonly found = new Map<string, Reuse>();
  readonly #ordering: Ordering;
  /** By the base of the block, which may be live or freed. */
  readonly #histories = new RangeMap<History>();

  constructor(private readonly model: Model) {
    this.#ordering = new Ordering(model);
  }

  visit(event: Event, node: number | null = null, bounds?: GraphNode["bounds"]): void {
    if (event.op === "launchGraph" && event.status === 0) return this.#visitGraph(event);
    const point = this.#ordering.apply(event);
    if (!point) return;
    const { memory, code } = this.model;
    if (event.op === "launch") {
      const kernel = code.kernels.get(event.kernel);
      const references = kernel ? referencesIn(memory, kernel, event.parameters, bounds) : [];
      for (const word of references) {
        if (word.kind !== "block" || word.segment.isGraphPool || word.value === endOf(word.block)) {
          continue;
        }
        const { index, offset } = argumentAt(kernel!, word.offset)!;
        this.#use({
          point,
          block: word.block,
          site: `${event.kernel}.${word.offset}@${event.stack}`,
          facts: () => launchFacts(event, node, kernel!, references),
          word: { event: event.number, node, offset: word.offset },
          argument: { index, offset, address: word.value },
        });
      }
    } else if (
      event.op === "upload" || event.op === "copy" || event.op === "fill" ||
      event.op === "readback" || event.op === "collective"
    ) {
      const spans = event.op === "collective"
        ? buffersOf(event).map(({ span }) => span)
        : event.op === "readback"
        ? [sourceSpanOf(event)]
        : Object.values(spansOf(event));
      for (const span of spans) {
        const block = span && !memory.segmentAt(span.address)?.isGraphPool
          ? memory.ownerAt(span.address)
          : undefined;
        if (block) {
          this.#use({
            point,
            block,
            site: `${event.op}@${event.stack}`,
            facts: () => callFacts(event, node),
          });
        }
      }
    }
  }

  #visitGraph(launch: LaunchGraphEvent): void {
    for (
      const [index, node] of this.model.graphs.executables.get(launch.graph)?.nodes.entries() ?? []
    ) {
      if (!node.isEnabled || node.work.op === "launchGraph") continue;
      const event = nodeEvent(node.work, launch);
      this.model.applyWork(event);
      this.visit(event, index, node.bounds);
    }
  }

  #use(use: Use): void {
    const { address, bytes } = use.block;
    for (const history of this.#histories.overlapping(address, bytes)) {
      history.uses = history.uses.filter((earlier) => this.#stillMatters(earlier, use));
      if (history.uses.length === 0) this.#histories.delete(history.address);
    }
    const earlier = this.#histories.get(address);
    const uses = (earlier?.uses ?? []).filter((it) =>
      !(it.block === use.block && it.site === use.site && it.point.timeline === use.point.timeline)
    );
    const sameStream = uses.filter((it) =>
      it.block === use.block && it.point.timeline === use.point.timeline
    );
    if (sameStream.length >= USES_KEPT_PER_STREAM) uses.splice(uses.indexOf(sameStream[0]), 1);
    this.#histories.add({
      address,
      bytes: Math.max(bytes, earlier?.bytes ?? 0),
      uses: [...uses, use],
    });
  }

  /** Also notes a race between the two. */
  #stillMatters(earlier: Use, later: Use): boolean {
    if (this.#ordering.isPast(earlier.point)) return false;
    const [old, fresh] = [earlier.block, later.block];
    if (old === fresh || !old.freed || old.address >= endOf(fresh) || fresh.address >= endOf(old)) {
      return true;
    }
    // Once the new owner's use is after it, that use stands for it.
    if (this.#ordering.precedes(earlier.point, later.point)) return false;
    const key = `${earlier.site} ${later.site}`;
    const known = this.found.get(key);
    if (!known) this.found.set(key, { earlier, later, count: 1, last: { earlier, later } });
    else if (known.last.earlier !== earlier) {
      Object.assign(known, { count: known.count + 1, last: { earlier, later } });
    }
    return true;
  }
}

/** One for each pair of places in the program, in the order in which they happened. */
export function unorderedReuses(chunk: Chunk, regions: RegionLog): Reuse[] {
  const model = new Model(regions);
  const finder = new ReuseFinder(model);
  using reader = new EventReader(chunk);
  for (const event of reader) {
    model.apply(event);
    finder.visit(event);
  }
  return [...finder.found.values()];
}
