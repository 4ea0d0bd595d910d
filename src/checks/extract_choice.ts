/** Finds the one kernel run that the user means, and saves its memory. */
import { kernelNames } from "../../ffi/bridge.ts";
import { type Kernel, Model } from "../model/mod.ts";
import { UserError } from "../support/errors.ts";
import { inform } from "../support/terminal.ts";
import { type Chunk, EventReader, type LaunchEvent, type RecordedProcess } from "../trace/mod.ts";
import { checkToEnd } from "./faults.ts";
import { isNamed, nameFilter } from "./kernel_names.ts";
import type { SavedRun } from "./protocol.ts";
import { type ReplayRequest, replayTrace, workersFor } from "./replay_trace.ts";
import { whyItEnded } from "./workers.ts";

export interface RunChoice {
  event?: number;
  node?: number;
  kernel?: string;
}

export interface ChosenRun {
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

const LISTING = "`gtrace events --op launch` lists the launches";

/** Each kernel run of a chunk up to the event `last`. The model is current while it is yielded. */
function* runsOf(process: RecordedProcess, chunk: Chunk, last = Infinity): Iterable<ChosenRun> {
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

/** The first two runs that match, which tells whether there is a choice. */
function matches(processes: RecordedProcess[], choice: RunChoice, isExact: boolean): ChosenRun[] {
  const holdsName = nameFilter(choice.kernel);
  const found: ChosenRun[] = [];
  for (const process of processes) {
    for (const chunk of process.chunks) {
      for (const run of runsOf(process, chunk, choice.event)) {
        const { event, node, kernel } = run;
        if ((choice.event ?? event) !== event || (choice.node ?? node) !== node) continue;
        if (!holdsName(kernel.name) || isExact && !isNamed(kernel.name, choice.kernel!)) continue;
        const attributes = new Map(kernel.attributes);
        if (found.push({ ...run, kernel: { ...kernel, attributes } }) === 2) return found;
      }
    }
  }
  return found;
}

/** Among several runs that match, it is the first in which the request's checks find something. */
export async function chooseRun(request: ReplayRequest, choice: RunChoice): Promise<ChosenRun> {
  const { processes } = request;
  const exact = choice.kernel === undefined ? [] : matches(processes, choice, true);
  const [first, second] = exact.length > 0 ? exact : matches(processes, choice, false);
  if (!first) throw new UserError(`${describeMiss(choice)}; ${LISTING}`);
  if (!second) return first;
  if (choice.event !== undefined) {
    const owners = processes.filter((it) => matches([it], choice, false).length > 0);
    if (new Set(owners.map((it) => it.pid)).size > 1) {
      throw new UserError(
        `several processes have a launch at event ${choice.event}: choose one with --pid or --rank`,
      );
    }
  }
  const checks = { ...request.checks, event: choice.event, kernelFilter: choice.kernel };
  for (const process of processes) {
    if (matches([process], choice, exact.length > 0).length === 0) continue;
    const result = await replayTrace({ ...request, processes: [process], checks });
    for (const { event, node } of result.processes.flatMap((it) => it.findings)) {
      if ((choice.event ?? event) !== event || (choice.node ?? node) !== node) continue;
      const place = { ...choice, event, node: node ?? undefined };
      const [guilty] = matches([process], place, exact.length > 0);
      if (!guilty) continue;
      inform("several launches match: taking the first that has a finding");
      return guilty;
    }
  }
  inform("several launches match: taking the first; --event and --node choose another");
  return first;
}

function describeMiss({ event, node, kernel }: RunChoice): string {
  const named = kernel === undefined ? "" : ` whose name holds "${kernel}"`;
  if (event === undefined) return `no kernel${named} was launched`;
  const place = node === undefined ? `event ${event}` : `node ${node} of event ${event}`;
  return `${place} is not the launch of a kernel${named}`;
}

export function describeRun({ kernel, event, node, process }: ChosenRun): string {
  const place = `event ${event}${node === null ? "" : `, graph node ${node},`}`;
  return `kernel \`${kernelNames(kernel.name).short}\` (${place} of process ${process.pid})`;
}

/** Replays up to the run, and saves its memory into `folder`, with `margin` bytes on each side. */
export async function saveRun(
  request: ReplayRequest,
  run: ChosenRun,
  folder: string,
  margin: number,
): Promise<SavedRun> {
  const { event, node } = run;
  const checks = { ...request.checks, guard: "none" as const, strict: false, event };
  const { workers, survey } = workersFor({ ...request, checks }, run.process, run.chunk);
  const take = () => workers.run("snapshot", { event, node, folder, margin });
  let result = await take();
  if (!result.answer && request.options.continueOnError) {
    // This finds the earlier launches that fault, which later workers leave out.
    const { ledger } = await checkToEnd(workers, survey);
    const faultsItself = ledger.findings.some((it) => it.event === event && it.node === node);
    if (faultsItself) workers.task.skipped.pop();
    result = await take();
  }
  const { answer, ending, seen } = result;
  if (!answer || !answer.hasResult && ending.kind !== "launch-fault") {
    const hint = !answer && ending.kind === "recheck" ? "; --continue-on-error goes past it" : "";
    const reason = ending.kind === "done" ? "it never ran" : whyItEnded(ending);
    throw new UserError(`the replay did not get through event ${event}: ${reason}${hint}`);
  }
  if (seen?.divergences.length || Object.keys(survey.unsupported).length > 0) {
    inform("warning: the replay up to this launch is not exact, so its inputs may not be either");
  }
  return answer;
}
