/**
 * A fault kills a worker, and the next must get back to where that one was. If that has taken it
 * long, it saves a checkpoint there, from which those after it start.
 */
import { statfsSync } from "node:fs";
import {
  allowsCheckpoints,
  type Checkpoint,
  checkpointBytes,
  type KernelRun,
  readCheckpoint,
  type Replayer,
  type ReplayRequirements,
  restoreCheckpoint,
  saveCheckpoint,
} from "../../replay/mod.ts";
import type { Task } from "./protocol.ts";

/** A checkpoint is saved if replaying up to it has taken this much longer than loading it will. */
const MIN_SECONDS = 0.25;
/** For loading, with a share of the saving: each finding takes two or three more workers. */
const BYTES_A_SECOND = 2.5e9;
/** The temporary folder may be in memory, or needed by others. */
const MAX_SHARE_OF_FREE_SPACE = 0.25;

export class Resumption {
  readonly #folder: string | undefined;
  readonly #saved: Checkpoint | undefined;
  /** Every run before this one was checked by an earlier worker. */
  readonly #checkedUntil: number;
  #startedAt: number;

  constructor(private readonly replayer: Replayer, task: Task, requirements: ReplayRequirements) {
    const isAllowed = allowsCheckpoints(requirements) && task.options.serial;
    this.#folder = isAllowed ? task.checkpointFolder : undefined;
    this.#saved = this.#folder === undefined ? undefined : readCheckpoint(this.#folder);
    this.#checkedUntil = task.progress.position;
    this.#startedAt = this.#seconds();
    replayer.skipsTransfers = this.#saved !== undefined;
  }

  /** Call it before each run. Returns whether the run is to be left out. */
  skips({ position }: KernelRun): boolean {
    const [folder, saved] = [this.#folder, this.#saved];
    if (folder === undefined) return false;
    if (saved && position < saved.position) return true;
    if (position === saved?.position) {
      restoreCheckpoint(this.replayer, folder, saved);
      this.replayer.skipsTransfers = false;
      this.#startedAt = this.#seconds();
    } else if (position === this.#checkedUntil) this.#saveIfWorthwhile(folder, position);
    return false;
  }

  #saveIfWorthwhile(folder: string, position: number): void {
    const { replayer } = this;
    replayer.streams.waitForAll();
    const bytes = checkpointBytes(replayer);
    const isSlow = this.#seconds() - this.#startedAt > MIN_SECONDS + bytes / BYTES_A_SECOND;
    // A replay that passed over a failed event would not report it.
    if (!isSlow || replayer.failures.messages.length > 0) return;
    try {
      const { bavail, bsize } = statfsSync(folder);
      if (bytes < MAX_SHARE_OF_FREE_SPACE * bavail * bsize) {
        saveCheckpoint(replayer, folder, position);
      }
    } catch (error) {
      // With no checkpoint, as on a full disk, later workers replay from the start.
      if (!(error instanceof Error && "code" in error)) throw error;
    }
  }

  /** Every worker has to load the code, so that time is left out. */
  #seconds(): number {
    return performance.now() / 1000 - this.replayer.modules.seconds;
  }
}
