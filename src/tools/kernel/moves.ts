/**
 * Gives the sanitizer the bounds that it cannot know, by moving a launch's blocks out of their pool.
 * A block with an allocation of its own is checked to the byte, and one that is alone in terabytes
 * of addresses shows which block a wild address came from.
 */
import {
  argumentAt,
  type BlockFacts,
  blockFacts,
  endOf,
  type Finding,
  type Reference,
  writeWord,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import {
  type KernelRun,
  linear,
  oneRow,
  OutOfMemory,
  type Replayer,
  roundUp,
} from "../../replay/mod.ts";
import { editWords } from "./inputs.ts";

/** These addresses are above the guard's, and below those of a process's heap and libraries. */
const [FIRST_FAR, FAR_PITCH, FAR_PLACES] = [2 ** 45, 2 ** 41, 24];
/** An address that is this near to a moved block was computed from it. */
const NEAR_BYTES = FAR_PITCH / 4;

export type MovePlan =
  /** The block gets an allocation of exactly its size. */
  | { kind: "exact"; block: Range; isIndirect?: boolean }
  /** Its pointers are made to point at nothing. */
  | { kind: "nowhere"; block: Range; isIndirect?: boolean }
  /** Each block among the arguments is put far from all else. */
  | { kind: "apart" }
  /** For a module's variable, whose bounds the sanitizer knows. */
  | { kind: "none" };

export interface Move {
  /** At its recorded address. */
  from: Range;
  to: number;
  /** With `apart`, what has been moved. */
  block?: BlockFacts<number>;
  argument?: Finding["argument"];
}

/** The move that an address in the sanitizer's process comes from, and the recorded address. */
export function movedBack(
  moves: Move[],
  address: number,
): { move: Move; address: number } | undefined {
  const [move, rival] = moves.filter(({ to }) => Math.abs(address - to) < NEAR_BYTES);
  return move && !rival ? { move, address: move.from.address + address - move.to } : undefined;
}

export class Mover {
  readonly moves: Move[] = [];
  readonly parameters: Uint8Array;

  /** Finds the new places, and points the arguments there. */
  constructor(
    private readonly replayer: Replayer,
    private readonly run: KernelRun,
    private readonly plan: MovePlan,
  ) {
    this.parameters = run.parameters.slice();
    if (plan.kind === "apart") this.#moveApart();
    else if (plan.kind !== "none") {
      const { block } = plan;
      const to = plan.kind === "exact"
        ? replayer.device.allocate(block.bytes)
        : this.#reserve(block, 0);
      const isInside = (address: number): boolean =>
        block.address <= address && address < endOf(block);
      // A pointer to a block's end is not inside it, and belongs to it all the same.
      const words = run.references.filter((it) =>
        (it.kind === "dangling") === (plan.kind === "nowhere") &&
        isInside(it.kind === "block" ? it.block.address : it.value)
      );
      this.#point(words, { from: block, to });
    }
  }

  /** Points the pointers that are stored in this memory at the moved block too. */
  readonly editStored = (data: Uint8Array, address: number): void => {
    if (!("block" in this.plan) || !this.plan.isIndirect) return;
    const [{ from, to }] = this.moves;
    const start = this.replayer.addresses.translate(from.address);
    editWords(
      data,
      address,
      (word) => word >= start && word < start + from.bytes ? to + word - start : undefined,
    );
  };

  /** Call it when the blocks hold the launch's inputs. */
  copy(): void {
    if (this.plan.kind === "nowhere") return;
    const { device, addresses, streams, backing } = this.replayer;
    for (const { from, to } of this.moves) {
      for (const { address, bytes } of backing.partsOf(from)) {
        const [source, target] = [addresses.translate(address), to + address - from.address];
        device.copy(
          linear(source),
          linear(target),
          oneRow(bytes),
          streams.use(this.run.deviceStream),
        );
      }
    }
  }

  #moveApart(): void {
    const { device } = this.replayer;
    const { kernel, references, deviceStream: { ordinal } } = this.run;
    const byBlock = Map.groupBy(references.filter((it) => it.kind === "block"), (it) => it.block);
    for (const [block, words] of [...byBlock].slice(0, FAR_PLACES)) {
      const bytes = roundUp(block.address % device.pageBytes + block.bytes, device.pageBytes);
      let physical: bigint;
      try {
        physical = device.createPhysical(bytes, ordinal);
      } catch (error) {
        if (error instanceof OutOfMemory) continue;
        throw error;
      }
      const to = this.#reserve(block, this.moves.length);
      device.map(to - block.address % device.pageBytes, bytes, physical, [ordinal]);
      const { index, offset } = argumentAt(kernel, words[0].offset)!;
      const argument = { index, offset, address: words[0].value };
      this.#point(words, { from: block, to, block: blockFacts(block), argument });
    }
  }

  /** The block keeps its offset in a page, and so its alignment. */
  #reserve({ address, bytes }: Range, place: number): number {
    const { device } = this.replayer;
    const offset = address % device.pageBytes;
    const room = roundUp(offset + bytes, device.placementBytes);
    return device.reserve(room, FIRST_FAR + place * FAR_PITCH) + offset;
  }

  #point(words: Reference[], move: Move): void {
    const { address, bytes } = move.from;
    for (const { offset, value } of words) {
      writeWord(this.parameters, offset, move.to + value - address);
    }
    this.moves.push({ ...move, from: { address, bytes } });
  }
}
