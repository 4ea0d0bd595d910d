/** Takes a replay's model through the rest of its events, with no work for the device. */
import {
  type GraphNode,
  type Model,
  type Reference,
  referencesIn,
  type Survey,
} from "../model/mod.ts";
import { type Chunk, type Event, EventReader } from "../trace/mod.ts";
import { forEachNode } from "./graph_nodes.ts";
import { refusedCalls } from "./refused_calls.ts";

export interface DryInspector {
  launch(references: Reference[]): void;
  /** Sees each other event that succeeded, and each other node of a graph. */
  event(event: Event): void;
}

/** The model must have seen the events up to `last`, and no more. */
export function dryRun(
  { chunk, survey, model }: { chunk: Chunk; survey: Survey; model: Model },
  last: number,
  inspector: DryInspector,
): void {
  const show = (event: Event, bounds?: GraphNode["bounds"]): void => {
    if (event.op !== "launch") return inspector.event(event);
    const kernel = model.code.kernels.get(event.kernel);
    if (kernel) inspector.launch(referencesIn(model.memory, kernel, event.parameters, bounds));
  };
  const refused = refusedCalls(chunk, survey);
  using reader = new EventReader(chunk, ({ number }) => number > last);
  for (let event; (event = reader.next());) {
    event.status = refused.get(event.number) ?? event.status;
    model.apply(event);
    if (event.status !== 0) continue;
    if (event.op !== "launchGraph") {
      show(event);
      continue;
    }
    const graph = model.graphs.executables.get(event.graph);
    if (graph) forEachNode(model, graph, event, (work, { bounds }) => show(work, bounds));
  }
}
