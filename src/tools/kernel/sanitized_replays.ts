/** Hands single launches of one process to compute-sanitizer, with their real inputs. */
import { type Details, whyItEnded, type Workers } from "../../engine/mod.ts";
import type { ReplayRequirements } from "../../replay/mod.ts";
import { temporary } from "../../support/drafts.ts";
import { reasonOf, UserError } from "../../support/errors.ts";
import type { LaunchPlace, SavedLaunch } from "./inputs.ts";
import { type Rerun, RERUN_PASS, type RerunAsks } from "./rerun_pass.ts";
import { findSanitizer } from "./sanitizer/find.ts";
import { type SanitizerOutput, SanitizerRun, type SanitizerTool } from "./sanitizer/run.ts";
import { type Room, SAVE_PASS, WITNESS_PASS, witnessedIn } from "./save_pass.ts";

type Limits = Omit<Room, "folder">;

/** With `stalled`, the problem is that launch's. */
export type Sanitized = SanitizerOutput & Omit<Rerun, "isComplete">;

/** Undefined unless the sanitizer itself has failed, so that it is not worth starting again. */
export function breakdownOf({ records, problem, stalled }: Sanitized): string | undefined {
  if (!problem || stalled || records.length > 0) return undefined;
  return `compute-sanitizer failed (${problem}); see \`gtrace doctor\``;
}

export class SanitizedReplays implements Disposable {
  static #found: ReturnType<typeof findSanitizer> | undefined;
  readonly #removal: Disposable;

  private constructor(
    private readonly path: string,
    private readonly workers: Workers,
    private readonly folder: string,
  ) {
    this.#removal = temporary(folder);
  }

  /** Or why there can be none, with what to do about it. */
  static open(workers: Workers, { process }: ReplayRequirements): SanitizedReplays | string {
    if (process?.vendor === "hip") return "compute-sanitizer works only with NVIDIA's GPUs";
    const found = SanitizedReplays.#found ??= findSanitizer();
    if ("problem" in found) return found.problem;
    try {
      return new SanitizedReplays(found.path, workers, Deno.makeTempDirSync({ prefix: "gtrace-" }));
    } catch (error) {
      return `no temporary folder can be made (${reasonOf(error)}): set TMPDIR`;
    }
  }

  [Symbol.dispose](): void {
    this.#removal[Symbol.dispose]();
  }

  /** For the main pass, which then saves each launch that the guard blames. */
  witness(limits: Limits): Details["witness"] {
    return { name: WITNESS_PASS.name, asks: { ...limits, folder: this.folder } };
  }

  witnessed(): SavedLaunch[] {
    return witnessedIn(this.folder);
  }

  /** Saves as many of the launches as the limits allow. `problem` says what cut it short. */
  async save(
    launches: LaunchPlace[],
    limits: Limits,
  ): Promise<{ saved: SavedLaunch[]; problem?: string }> {
    const places = launches.map(({ event, node }) => ({ event, node }));
    try {
      const { answer = [], ending } = await this.workers.run(SAVE_PASS, {
        launches: places,
        folder: this.folder,
        ...limits,
      });
      return { saved: answer, problem: ending.kind === "done" ? undefined : whyItEnded(ending) };
    } catch (error) {
      return { saved: [], problem: this.#messageOf(error) };
    }
  }

  discard(launches: SavedLaunch[]): void {
    for (const { file } of launches) Deno.removeSync(file);
  }

  /** `watchdogMs` is the time that one launch may take, unless the user has chosen another. */
  async run(tool: SanitizerTool, asks: RerunAsks, watchdogMs: number): Promise<Sanitized> {
    const run = new SanitizerRun(this.path, tool, this.folder);
    try {
      const { ending, answer, status } = await this.workers.run(RERUN_PASS, asks, {
        command: run.command,
        watchdogMs,
      });
      const { records, problem } = await run.output(status);
      const { stalled, isComplete, lacksRoom, moves = [] } = answer ?? {};
      if (stalled && ending.kind === "hang") {
        return { records, moves, stalled, problem: "a launch took too long under it" };
      }
      // A sanitizer that complains knows best why the worker did not finish.
      if (problem || isComplete || lacksRoom) return { records, moves, problem, lacksRoom };
      const why = ending.kind === "done" ? "a launch did not run again" : whyItEnded(ending);
      return { records, moves, stalled, problem: why };
    } catch (error) {
      return { records: [], moves: [], problem: this.#messageOf(error) };
    }
  }

  /** What goes wrong here must not cost the user the findings that are there already. */
  #messageOf(error: unknown): string {
    if (error instanceof UserError && !this.workers.isStopped) return error.message;
    throw error;
  }
}
