/** The child process in which a replay runs, since a device fault ruins the process that meets it. */
import { endWithParent } from "../../../ffi/bridge.ts";
import type { LaunchFacts } from "../../model/mod.ts";
import { regionsOf } from "../../regions/mod.ts";
import {
  DeviceError,
  factsOf,
  Hang,
  type Inspector,
  type KernelRun,
  OutOfMemory,
  PlacementFailed,
  Replayer,
  ReplayRequirements,
  ReplayStopped,
  ShareExceeded,
} from "../../replay/mod.ts";
import { UserError } from "../../support/errors.ts";
import { counted } from "../../support/format.ts";
import { writeAll } from "../../support/terminal.ts";
import { openTrace, Payloads } from "../../trace/mod.ts";
import { IN_PLACE_PASS } from "../guard/in_place/mod.ts";
import { asFault, Attempts } from "./attempts.ts";
import { HostSignals } from "./host_signals.ts";
import { MAIN_PASS } from "./main_pass.ts";
import { type AnyPass, MAIN_PASS_NAME, type PassInspector, withObserver } from "./pass.ts";
import {
  type Ending,
  type Message,
  MESSAGE_MARK,
  type Outcome,
  type Task,
  WorkerStop,
} from "./protocol.ts";
import { Resumption } from "./resumption.ts";
import { hasRoomBeside } from "./room.ts";

const PROGRESS_INTERVAL_MS = 100;

function send(message: Message): void {
  writeAll(Deno.stdout, new TextEncoder().encode(`${MESSAGE_MARK}${JSON.stringify(message)}\n`));
}

/** Reads a task from stdin, and writes messages to stdout. */
export async function serveTask(passes: AnyPass[]): Promise<void> {
  endWithParent();
  const task: Task = await new Response(Deno.stdin.readable).json();
  send({
    type: "outcome",
    outcome: performWithinShare(task, [MAIN_PASS, IN_PLACE_PASS, ...passes]),
  });
}

/** A check that runs out of memory checks less, so on a shared GPU nothing that it says counts. */
function performWithinShare(task: Task, passes: AnyPass[]): Outcome {
  try {
    const outcome = perform(task, passes);
    if (!task.options.share || !OutOfMemory.hasOccurred) return outcome;
  } catch (error) {
    if (!(error instanceof ShareExceeded)) throw error;
  }
  return { ending: { kind: "crowded" }, progress: task.progress };
}

/** Adds what every pass needs around its launches. */
function withEngineSteps(
  pass: PassInspector<unknown>,
  task: Task,
  hostSignals: HostSignals,
  resumption: Resumption | undefined,
): Inspector {
  const every = task.pass.name === MAIN_PASS_NAME ? task.checks.progressLaunches : undefined;
  return {
    wantsReferences: pass.wantsReferences,
    event: pass.event?.bind(pass),
    afterEvent: pass.afterEvent?.bind(pass),
    ignores: pass.ignores?.bind(pass),
    idle: pass.idle?.bind(pass),
    excuses: pass.excuses?.bind(pass),
    isDone: pass.isDone?.bind(pass),
    finish(): void {
      pass.finish?.();
      hostSignals.reconsider();
    },
    launch(run, execute): void {
      if (resumption?.skips(run)) return;
      if (task.skipped.includes(run.position)) return pass.skipped?.(run);
      hostSignals.prepare(run);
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

function perform(task: Task, passes: AnyPass[]): Outcome {
  const { progress } = task;
  const trace = openTrace(task.trace);
  const process = trace.processes.find((it) => it.chunks.some(({ path }) => path === task.chunk));
  if (!process) return { ending: { kind: "refused", message: DROPPED }, progress };
  const chunk = process.chunks.find(({ path }) => path === task.chunk)!;
  const requirements = new ReplayRequirements(chunk);
  const payloads = new Payloads(process.recording);
  let replayer: Replayer;
  let beforeRecordedError: LaunchFacts<number>[] = [];
  let sentAt = 0;
  const isMainPass = task.pass.name === MAIN_PASS_NAME;
  let [awaitsLaunch, awaitsDivergence] = [isMainPass, isMainPass];
  const hasRoom = (): boolean => hasRoomBeside(requirements, replayer.device.freeBytes());
  const onEvent = (event: number): void => {
    // Until the first launch, there may be no context in which to ask for free memory.
    if (awaitsLaunch && replayer.launcher.executed > 0) {
      awaitsLaunch = false;
      send({ type: "launched", hasRoom: hasRoom() });
    }
    if (awaitsDivergence && replayer.readbacks.divergences.length > 0) {
      awaitsDivergence = false;
      const [{ event }] = replayer.readbacks.divergences;
      send({ type: "divergence", event, hasRoom: hasRoom() });
    }
    if (event === requirements.deviceError?.event) {
      beforeRecordedError = replayer.recentRuns.map(factsOf);
    }
    if (performance.now() - sentAt < PROGRESS_INTERVAL_MS) return;
    sentAt = performance.now();
    send({
      type: "progress",
      event,
      launches: replayer.launcher.count,
      watchdogMs: replayer.watchdogMs,
    });
  };
  try {
    replayer = new Replayer({
      chunk,
      requirements,
      payloads,
      // The supervisor has shown the sidecars' warnings.
      regions: regionsOf(trace, process, task.regions, () => {}),
      options: task.options,
      log: (text) => send({ type: "log", text }),
      warn: (text) => send({ type: "warning", text }),
      progress: onEvent,
    });
  } catch (error) {
    if (error instanceof PlacementFailed) return { ending: { kind: "unplaced" }, progress };
    if (!(error instanceof UserError || error instanceof DeviceError)) throw error;
    return { ending: { kind: "refused", message: error.message }, progress };
  }

  const attempts = (run: KernelRun): Attempts => new Attempts(run, task.faults, replayer);
  const blame = (run: KernelRun): void =>
    task.witnesses?.forEach(({ name, asks }) => start(name, asks).launch(run, () => {}));
  const start = (wanted: string, asks = task.pass.asks): PassInspector<unknown> =>
    passes.find(({ name }) => name === wanted)!
      .start({ replayer, task, chunk, requirements, payloads, attempts, blame }, asks as never);
  const names = isMainPass && task.observers || [];
  const observers = names.map((name) => start(name));
  const pass = observers.reduce(withObserver, start(task.pass.name));
  const hostSignals = new HostSignals(replayer, task, requirements, payloads);
  const resumption = isMainPass ? new Resumption(replayer, task, requirements) : undefined;
  let ending = runToEnd(replayer, withEngineSteps(pass, task, hostSignals, resumption));
  if (ending.kind === "hang" || ending.kind === "trial-fault" && ending.fault.error === "hang") {
    ending = hostSignals.afterHang() ?? ending;
  }
  const hasFaulted = ending.kind === "launch-fault" || ending.kind === "recheck" && ending.fault;
  if (hasFaulted && replayer.peers.hasAbsent && !requirements.deviceError) {
    ending = { kind: "lacks-peers" };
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
  const observed = Object.fromEntries(names.map((name, at) => [name, observers[at].answer()]));
  return { ending, progress, seen, answer: pass.answer(), observed };
}

function runToEnd(replayer: Replayer, inspector: Inspector): Ending {
  try {
    replayer.run(inspector);
    return { kind: "done" };
  } catch (error) {
    if (error instanceof WorkerStop) return error.ending;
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
