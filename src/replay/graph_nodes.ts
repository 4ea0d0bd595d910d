/** A graph's launch, as the events of its nodes. */
import type { Graph, GraphNode, Model } from "../model/mod.ts";
import type { Event, LaunchGraphEvent } from "../trace/mod.ts";
import { serialOrder } from "./serial_order.ts";

export interface NodePlace {
  index: number;
  bounds: GraphNode["bounds"];
}

/** A node's work, as it happens in one launch of its graph. */
export function nodeEvent(work: Event, launch: LaunchGraphEvent): Event {
  const { number, call, stream, context } = launch;
  return { ...work, number, call, stream, context } as Event;
}

/** Visits the enabled nodes in their order on one stream, each once the model has seen it. */
export function forEachNode(
  model: Model,
  graph: Graph,
  launch: LaunchGraphEvent,
  visit: (event: Event, node: NodePlace) => void,
): void {
  for (const index of serialOrder(graph)) {
    const { work, bounds, isEnabled } = graph.nodes[index];
    if (!isEnabled || work.op === "launchGraph") continue;
    const event = nodeEvent(work, launch);
    model.applyWork(event);
    visit(event, { index, bounds });
  }
}
