/** Turns recorded launches and graphs into work on the device. */
import { kernelNames } from "../../ffi/bridge.ts";
import type { Device, GraphWork } from "../../ffi/device.ts";
import {
  argumentAt,
  type Graph,
  type GraphNode,
  type Model,
  referencesIn,
  type Word,
} from "../model/mod.ts";
import { hex } from "../support/format.ts";
import type { LaunchEvent } from "../trace/mod.ts";
import type { KernelRun } from "./inspector.ts";
import type { Modules } from "./modules.ts";
import type { Pointers } from "./pointers.ts";
import type { Lane, Streams } from "./streams.ts";
import { sourceOf, targetOf, type Transfers, volumeOf } from "./transfers.ts";

/** The operations that a graph can hold and still be replayed whole. */
const WHOLE_GRAPH_OPERATIONS = new Set(["launch", "copy", "fill", "nothing"]);

export class Launcher {
  /** How many kernel runs have been given a position. */
  count = 0;
  /** The position after the last run that has been queued. */
  executed = 0;
  /** Names each argument that was made null, once for each kernel. */
  readonly untranslated = new Map<string, string>();
  readonly #built = new Map<Graph, { handle: bigint; version: number; kernels: number }>();

  constructor(
    private readonly device: Device,
    private readonly modules: Modules,
    private readonly pointers: Pointers,
    private readonly transfers: Transfers,
    private readonly streams: Streams,
    private readonly model: Model,
  ) {}

  /** Undefined if the trace lacks the kernel's code, which the survey has counted. */
  prepare(
    event: LaunchEvent,
    lane: Lane,
    wantsReferences: boolean,
    node?: { index: number; bounds: GraphNode["bounds"] },
  ): KernelRun | undefined {
    const kernel = this.model.code.kernels.get(event.kernel);
    if (!kernel?.module) return undefined;
    const context = this.model.contextOf(event);
    const loaded = this.modules.kernel(kernel, kernel.module, context);
    const { parameters, globals, nulled } = this.pointers.translateArguments(event.parameters);
    const references = wantsReferences
      ? referencesIn(this.model.memory, kernel, event.parameters, node?.bounds)
      : [];
    const lacksMemory = nulled.length > 0;
    const run = {
      position: -1,
      event,
      node: node?.index ?? null,
      kernel,
      context,
      parameters,
      references,
      globals,
      lacksMemory,
      loaded,
      lane,
    };
    for (const word of nulled) this.#noteUntranslated(run, word);
    return run;
  }

  execute(run: KernelRun, alone: boolean): void {
    run.loaded.launch(run.event, run.parameters, this.streams.use(run.lane), alone);
    this.executed = run.position + 1;
  }

  static canRunWhole(graph: Graph): boolean {
    return graph.nodes.every(({ work }) => WHOLE_GRAPH_OPERATIONS.has(work.op));
  }

  runWhole(graph: Graph, stream: bigint, lane: Lane): void {
    if (this.#built.get(graph)?.version !== graph.version) {
      this.destroy(graph);
      const nodes = graph.nodes.map((node) => ({
        work: this.#graphWork(node, stream, lane),
        after: node.after,
      }));
      this.device.select(lane.ordinal);
      const handle = this.device.buildGraph(nodes);
      this.#built.set(graph, {
        handle,
        version: graph.version,
        kernels: nodes.filter(({ work }) => work.kind === "launch").length,
      });
    }
    const { handle, kernels } = this.#built.get(graph)!;
    this.count += kernels;
    this.device.launchGraph(handle, this.streams.use(lane));
    this.executed = this.count;
  }

  destroy(graph: Graph): void {
    const built = this.#built.get(graph);
    if (built) this.device.destroyGraph(built.handle);
    this.#built.delete(graph);
  }

  #graphWork({ work, isEnabled }: GraphNode, stream: bigint, lane: Lane): GraphWork {
    if (isEnabled && work.op === "launch") {
      const run = this.prepare({ ...work, stream }, lane, false);
      if (run) {
        return { kind: "launch", kernel: run.loaded, shape: work, parameters: run.parameters };
      }
    } else if (isEnabled && work.op === "copy" && volumeOf(work) > 0) {
      const [source, target] = [sourceOf(work), targetOf(work)].map((end) =>
        this.transfers.place(end, work)
      );
      return { kind: "copy", source, target, extent: work };
    } else if (isEnabled && work.op === "fill") {
      return { kind: "fill", fill: this.transfers.placeFill(work) };
    }
    return { kind: "empty" };
  }

  #noteUntranslated({ kernel, event }: KernelRun, { offset, value }: Word): void {
    const key = `${kernel.id}.${offset}`;
    if (this.untranslated.has(key)) return;
    const argument = argumentAt(kernel, offset);
    const place = !argument
      ? `byte ${offset} of the arguments`
      : argument.isWhole
      ? `argument ${argument.index}`
      : `argument ${argument.index} at offset ${argument.offset}`;
    this.untranslated.set(
      key,
      `${place} of kernel \`${
        kernelNames(kernel.name).short
      }\` (event ${event.number}) points to ` +
        `${hex(value)}, which is not in the trace, and was passed as null`,
    );
  }
}
