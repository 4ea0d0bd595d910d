/** Reads a process's first event, to tell whether its rank is one of those to record. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { PackWriter, type Ring } from "../../ffi/bridge.ts";
import { BatchReader } from "../trace/mod.ts";
import type { RankList } from "./rank_list.ts";

/** Far above the numbers that the recording's own pack writer reaches. */
const FIRST_ADOPTED_PACK = 900_000;

export class RankGate {
  /** The processes that were let go. One without a rank has -1. */
  readonly passedOver: { pid: number; rank: number }[] = [];
  readonly #admittedPids = new Set<number>();
  #nextPack = FIRST_ADOPTED_PACK;

  constructor(private readonly wanted: RankList, private readonly recording: string) {}

  /** The first batch of a ring that has data, or undefined if its process is not wanted. */
  admit(ring: Ring): Uint8Array | undefined {
    // Draining stores payloads before it yields an event, so they wait outside the packs.
    const waiting = join(this.recording, "undecided");
    const packs = new PackWriter(waiting);
    try {
      const batch = ring.drain(packs);
      const rank = rankIn(batch);
      if (!this.wanted.has(rank)) return void this.passedOver.push({ pid: ring.pid, rank });
      this.#adoptPacks(waiting);
      this.#admittedPids.add(ring.pid);
      return batch;
    } finally {
      packs.close();
      rmSync(waiting, { recursive: true, force: true });
    }
  }

  /** Producers write sidecars whether or not their process is recorded. */
  removeStraySidecars(): void {
    for (const { pid } of this.passedOver) {
      if (this.#admittedPids.has(pid)) continue;
      try {
        Deno.removeSync(join(this.recording, `pid-${pid}`), { recursive: true });
      } catch {
        // Most have none, and readers ignore sidecars without events.
      }
    }
  }

  #adoptPacks(folder: string): void {
    try {
      for (const { name } of [...Deno.readDirSync(folder)]) {
        const target = join(this.recording, "packs", `${this.#nextPack++}.pack`);
        Deno.renameSync(join(folder, name), target);
      }
    } catch (error) {
      // The folder is made at the first payload, and a first batch seldom has one.
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
  }
}

function rankIn(batch: Uint8Array): number {
  const reader = new BatchReader(batch, 0, 0);
  const first = reader.step() ? reader.decode() : undefined;
  if (first?.op !== "process") throw new Error("its first event does not say who it is");
  return first.rank;
}
