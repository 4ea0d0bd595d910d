/** The child process in which a replay runs, since a device fault ruins the process that meets it. */
import { endWithParent } from "../../ffi/bridge.ts";
import { type LaunchFacts, regionsOf, Survey } from "../model/mod.ts";
import {
  DeviceError,
  Hang,
  type Inspector,
  PlacementFailed,
  Replayer,
  ReplayStopped,
} from "../replay/mod.ts";
import { UserError } from "../support/errors.ts";
import { writeAll } from "../support/terminal.ts";
import { openTrace, Payloads } from "../trace/mod.ts";
import { asFault } from "./attempts.ts";
import { Checker } from "./checker.ts";
import { Determinism } from "./determinism.ts";
import { factsOf } from "./ledger.ts";
import {
  type Ending,
  Interruption,
  type Message,
  MESSAGE_MARK,
  type Outcome,
  type Task,
} from "./protocol.ts";

const PROGRESS_INTERVAL_MS = 100;

function send(message: Message): void {
  writeAll(Deno.stdout, new TextEncoder().encode(`${MESSAGE_MARK}${JSON.stringify(message)}\n`));
}

/** Reads a task from stdin, and writes messages to stdout. */
export async function serveTask(): Promise<void> {
  endWithParent();
  const task: Task = await new Response(Deno.stdin.readable).json();
  send({ type: "outcome", outcome: perform(task) });
}

function perform(task: Task): Outcome {
  const { ledger } = task;
  const trace = openTrace(task.trace);
  const process = trace.processes.find((it) => it.chunks.some(({ path }) => path === task.chunk))!;
  const chunk = process.chunks.find(({ path }) => path === task.chunk)!;
  const survey = new Survey(chunk);
  let replayer: Replayer;
  let beforeRecordedError: LaunchFacts<number>[] = [];
  let sentAt = 0;
  const progress = (event: number): void => {
    if (event === survey.deviceError?.event) beforeRecordedError = replayer.recentRuns.map(factsOf);
    if (performance.now() - sentAt < PROGRESS_INTERVAL_MS) return;
    sentAt = performance.now();
    send({
      type: "progress",
      event,
      launches: replayer.launcher.count,
      patienceMs: replayer.watchdogMs,
    });
  };
  try {
    replayer = new Replayer({
      chunk,
      survey,
      payloads: new Payloads(process.recording),
      // The supervisor has shown the sidecars' warnings.
      regions: regionsOf(trace, process, task.regions, () => {}),
      options: task.options,
      log: (text) => send({ type: "log", text }),
      warn: (text) => send({ type: "warning", text }),
      progress,
    });
  } catch (error) {
    if (error instanceof PlacementFailed) return { ending: { kind: "unplaced" }, ledger };
    if (!(error instanceof UserError || error instanceof DeviceError)) throw error;
    return { ending: { kind: "refused", message: error.message }, ledger };
  }

  const determinism = task.explain && new Determinism(replayer, task);
  replayer.readbacks.knownToDiffer = new Set(task.explain?.differing);
  const ending = runToEnd(replayer, determinism ?? new Checker(replayer, task));
  // A kernel that hangs would block this too.
  if (ending.kind === "done" || ending.kind === "launch-fault") replayer.device.flushOutput();
  const seen = {
    launches: replayer.launcher.count,
    readbacks: replayer.readbacks.counts,
    divergences: replayer.readbacks.divergences,
    nondeterministic: [...determinism?.sources.values() ?? []],
    beforeRecordedError,
    failures: replayer.failures,
    untranslated: [...replayer.launcher.untranslated.values()],
    forcedWaits: replayer.forcedWaits,
    isTranslated: replayer.addresses.isTranslated,
    startupSeconds: replayer.startupSeconds,
  };
  return { ending, ledger, seen };
}

function runToEnd(replayer: Replayer, inspector: Inspector): Ending {
  try {
    replayer.run(inspector);
    return { kind: "done" };
  } catch (error) {
    if (error instanceof Interruption) return error.ending;
    if (error instanceof ReplayStopped || error instanceof DeviceError) {
      return { kind: "stopped", message: error.message };
    }
    const [fault, inFlight] = [asFault(error), replayer.recentRuns.map(factsOf)];
    if (!fault) throw error;
    if (error instanceof Hang) return { kind: "hang", milliseconds: replayer.watchdogMs, inFlight };
    return { kind: "recheck", until: replayer.launcher.count, fault, inFlight };
  }
}
