/** The kernel runs in a trace, found with no device. */
import { type Kernel, Model } from "../model/mod.ts";
import { type Chunk, EventReader, type LaunchEvent, type RecordedProcess } from "../trace/mod.ts";

export const LISTING = "`gtrace events --op launch` lists the launches";

export interface RecordedRun {
  process: RecordedProcess;
  chunk: Chunk;
  event: number;
  node: number | null;
  /** A node's has the stream of its graph's launch, and the stack of its capture. */
  launch: LaunchEvent;
  kernel: Kernel;
  /** For what never changes: the modules, and the contexts' devices. */
  model: Model;
  device: number;
}

/** Each kernel run up to the event `last`. Its model is current while it is yielded. */
export function* runsOf(processes: RecordedProcess[], last = Infinity): Generator<RecordedRun> {
  for (const process of processes) {
    for (const chunk of process.chunks) yield* runsInChunk(process, chunk, last);
  }
}

function* runsInChunk(process: RecordedProcess, chunk: Chunk, last: number): Iterable<RecordedRun> {
  const model = new Model();
  using reader = new EventReader(chunk);
  for (let event; (event = reader.next()) && event.number <= last;) {
    model.apply(event);
    if (event.status !== 0 || event.op !== "launch" && event.op !== "launchGraph") continue;
    const works = event.op === "launch"
      ? [{ work: event, isEnabled: true }]
      : model.graphs.executables.get(event.graph)?.nodes ?? [];
    const { number, stream, call } = event;
    const device = model.deviceOf(model.contextOf(event)) ?? 0;
    for (const [index, { work, isEnabled }] of works.entries()) {
      const kernel = work.op === "launch" && model.code.kernels.get(work.kernel);
      if (!isEnabled || !kernel || !kernel.module) continue;
      const node = event.op === "launch" ? null : index;
      const launch = { ...work, stream, call };
      yield { process, chunk, event: number, node, launch, kernel, model, device };
    }
  }
}
