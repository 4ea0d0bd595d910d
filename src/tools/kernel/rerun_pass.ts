/**
 * Runs saved launches and no others, in a worker that the sanitizer watches. It replays the events
 * that make memory and load code, so each launch finds its inputs at their usual addresses.
 */
import { type Pass, WorkerStop } from "../../engine/mod.ts";
import { OutOfMemory } from "../../replay/mod.ts";
import { TRAITS } from "../../trace/mod.ts";
import { keyOf, placeOf, restoreInputs, type SavedLaunch } from "./inputs.ts";
import { type Move, type MovePlan, Mover } from "./moves.ts";

export interface RerunAsks {
  launches: SavedLaunch[];
  /** For one launch alone. */
  plan?: MovePlan;
}

export interface Rerun {
  /** The key of the launch that has begun, and has not ended well. */
  stalled?: string;
  /** Whether every launch has ended well. */
  isComplete: boolean;
  moves: Move[];
  /** Whether the plan needs more device memory than is free. */
  lacksRoom?: boolean;
}

export const RERUN_PASS: Pass<RerunAsks, Rerun> = {
  name: "compute-sanitizer",
  start({ replayer }, { launches, plan }) {
    const { conditions, streams } = replayer;
    const waiting = new Map(launches.map((it) => [keyOf(it), it]));
    const events = new Set(launches.map(({ event }) => event));
    const answer: Rerun = { isComplete: false, moves: [] };
    conditions.visitsEachBodyOnce = true;
    return {
      wantsReferences: true,
      ignores(event, node): boolean {
        if (event.op === "launch") return !waiting.has(keyOf({ event: event.number, node }));
        if (event.op === "launchGraph") return !events.has(event.number);
        const { role } = TRAITS[event.op];
        return role === "work" || role === "result" || event.op === "waitValue" ||
          event.op === "hostCall";
      },
      launch(run): void {
        const launch = waiting.get(keyOf(placeOf(run)))!;
        waiting.delete(keyOf(launch));
        replayer.device.select(run.deviceStream.ordinal);
        let mover: Mover | undefined;
        try {
          mover = plan && new Mover(replayer, run, plan);
        } catch (error) {
          if (!(error instanceof OutOfMemory)) throw error;
          answer.lacksRoom = true;
          throw new WorkerStop({ kind: "done" });
        }
        answer.moves = mover?.moves ?? [];
        restoreInputs(replayer, run, launch, mover?.editStored);
        mover?.copy();
        answer.stalled = keyOf(launch);
        run.loaded.launch(
          run.event,
          mover?.parameters ?? run.parameters,
          streams.use(run.deviceStream),
          true,
        );
        streams.wait(run.deviceStream);
        answer.stalled = undefined;
        answer.isComplete = waiting.size === 0;
        if (answer.isComplete) throw new WorkerStop({ kind: "done" });
      },
      answer: () => answer,
    };
  },
};
