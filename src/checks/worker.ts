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
import { counted } from "../support/format.ts";
import { writeAll } from "../support/terminal.ts";
import { type Chunk, openTrace, Payloads } from "../trace/mod.ts";
import { asFault } from "./attempts.ts";
import { Handshakes } from "./handshakes.ts";
import { factsOf } from "./ledger.ts";
import { Blame } from "./passes/blame.ts";
import { Checker } from "./passes/checker.ts";
import { Determinism } from "./passes/determinism.ts";
import { Fill } from "./passes/fill.ts";
import { Follow } from "./passes/follow.ts";
import { Forecast } from "./passes/forecast.ts";
import type { PassInspector } from "./passes/pass.ts";
import { Snapshot } from "./passes/snapshot.ts";
import { Timing } from "./passes/timing.ts";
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

function inspectorFor(
  replayer: Replayer,
  task: Task,
  payloads: Payloads,
  input: { chunk: Chunk; survey: Survey },
): PassInspector {
  const { pass } = task;
  switch (pass.name) {
    case "check":
      return new Checker(replayer, task);
    case "explain":
      return new Determinism(replayer, pass, task.checks.event);
    case "forecast":
      return new Forecast(replayer, input, pass.until);
    case "follow":
      return new Follow(replayer, task, pass.words);
    case "fill":
      return new Fill(replayer, pass.filling, pass.until);
    case "blame":
      return new Blame(replayer, task, pass);
    case "snapshot":
      return new Snapshot(replayer, task, pass, payloads);
    case "time":
      return new Timing(replayer, task);
  }
}

/** Adds what every pass needs around its launches. */
function withRoutine(pass: PassInspector, task: Task, handshakes: Handshakes): Inspector {
  const every = task.pass.name === "check" ? task.checks.progressLaunches : undefined;
  return {
    wantsReferences: pass.wantsReferences,
    event: pass.event?.bind(pass),
    idle: pass.idle?.bind(pass),
    excuses: pass.excuses?.bind(pass),
    isDone: pass.isDone?.bind(pass),
    finish(): void {
      pass.finish?.();
      handshakes.reconsider();
    },
    launch(run, execute): void {
      if (task.skipped.includes(run.position)) return;
      handshakes.prepare(run);
      pass.launch(run, execute);
      if (every && (run.position + 1) % every === 0) {
        send({
          type: "log",
          text: `${counted(run.position + 1, "launch")} replayed, up to event ${run.event.number}`,
        });
      }
    },
  };
}

const DROPPED = "the flight recorder has dropped the window that was being replayed; " +
  "run `gtrace ctl stop` first, or wait for the recording's end";

function perform(task: Task): Outcome {
  const { ledger } = task;
  const trace = openTrace(task.trace);
  const process = trace.processes.find((it) => it.chunks.some(({ path }) => path === task.chunk));
  if (!process) return { ending: { kind: "refused", message: DROPPED }, ledger };
  const chunk = process.chunks.find(({ path }) => path === task.chunk)!;
  const survey = new Survey(chunk);
  const payloads = new Payloads(process.recording);
  let replayer: Replayer;
  let beforeRecordedError: LaunchFacts<number>[] = [];
  let sentAt = 0;
  let awaitsDivergence = task.pass.name === "check";
  const progress = (event: number): void => {
    if (awaitsDivergence && replayer.readbacks.divergences.length > 0) {
      awaitsDivergence = false;
      const [{ event }] = replayer.readbacks.divergences;
      send({ type: "divergence", event, freeBytes: replayer.device.freeBytes() });
    }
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
      payloads,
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

  const pass = inspectorFor(replayer, task, payloads, { chunk, survey });
  const handshakes = new Handshakes(replayer, task, survey, payloads);
  let ending = runToEnd(replayer, withRoutine(pass, task, handshakes));
  if (ending.kind === "hang" || ending.kind === "trial-fault" && ending.fault.error === "hang") {
    ending = handshakes.afterHang() ?? ending;
  }
  // The driver prints an assertion's message only when it is asked to synchronise.
  if (ending.kind === "launch-fault") replayer.device.flushOutput();
  const seen = {
    launches: replayer.launcher.count,
    readbacks: replayer.readbacks.counts,
    divergences: replayer.readbacks.divergences,
    beforeRecordedError,
    failures: replayer.failures.messages,
    untranslated: [...replayer.launcher.untranslated.values()],
    forcedWaits: replayer.forcedWaits,
    substituted: replayer.substitutes.launches,
    unfinished: replayer.unfinished,
    isTranslated: replayer.addresses.isTranslated,
    startupSeconds: replayer.startupSeconds,
  };
  return { ending, ledger, seen, answer: pass.answer() };
}

function runToEnd(replayer: Replayer, inspector: Inspector): Ending {
  try {
    replayer.run(inspector);
    return { kind: "done" };
  } catch (error) {
    if (error instanceof Interruption) return error.ending;
    if (error instanceof UserError) return { kind: "refused", message: error.message };
    if (error instanceof ReplayStopped || error instanceof DeviceError) {
      return { kind: "stopped", message: error.message };
    }
    const [fault, inFlight] = [asFault(error), replayer.recentRuns.map(factsOf)];
    if (!fault) throw error;
    if (error instanceof Hang) return { kind: "hang", milliseconds: replayer.watchdogMs, inFlight };
    return { kind: "recheck", until: replayer.launcher.count, fault, inFlight };
  }
}
