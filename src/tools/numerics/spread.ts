/** Follows NaNs and infinities from the work that makes them, through the blocks that later work is given. */
import { type Block, endOf, type LaunchFacts } from "../../model/mod.ts";
import { type Range, RangeMap } from "../../regions/mod.ts";
import { type Counts, totalOf } from "./formats.ts";

/** A launch, an upload, a copy or a fill. */
export interface Maker {
  facts: LaunchFacts<number>;
  /** A launch's position. */
  position?: number;
  /** Whether it only moves values. */
  isCopy?: boolean;
  isCollective?: boolean;
  /** Whether its values come from the host, and whether they restore a window's snapshot. */
  isUpload?: boolean;
  isRestore?: boolean;
  /** Whether the program asked for such values, as with a mask or `torch.full`. */
  isAskedFor(written: { block: Block; counts: Counts }): boolean;
}

/** The contents of a block, from when some work left values in it that are not finite. */
export interface Bad {
  block: Block;
  counts: Counts;
  maker: Maker;
  /** The input that best explains it. Without one, it was made from finite values. */
  parent: Bad | undefined;
  /** Whether the maker got all such values in typed blocks, where a trial can make them finite. */
  isFromArgument: boolean;
  origin: Bad;
  /** Rises with each. */
  order: number;
  /** Whether its origin was asked for. */
  isIntended: boolean;
  /** Whether it replaced the contents of a tensor that an earlier step had allocated. */
  isInOldTensor: boolean;
  children: Bad[];
  /** Whether a launch was given it and wrote finite floats, as `where` and `softmax` do. */
  wasAbsorbed: boolean;
  /** Whether a gradient scaler has seen it, or what came of it. */
  wasSeenByScaler: boolean;
}

/** Stands for the work that was not traced. It is never reported. */
export const EARLIER_WORK = { isAskedFor: () => false } as unknown as Maker;

/** A block after a launch. */
export interface Seen {
  block: Block;
  /** Undefined if it holds no floats. */
  counts: Counts | undefined;
  /** Whether nothing says what it holds. */
  isUntyped: boolean;
  /** Whether no work had used it before. */
  isNew: boolean;
  isOld: boolean;
}

export interface Launch {
  seen: Seen[];
  stack: number;
  isScalerCheck: boolean;
  maker(): Maker;
}

interface Mark extends Range {
  bad: Bad;
  /**
   * Set on an untyped block, which may have got the values from the block of `bad`. A workspace passes
   * them on to the other launches of the call with this stack, and an output to `ANY_STACK`.
   */
  forStack?: number;
}

const ANY_STACK = -1;

export class Spread {
  /** The gradients that a scaler has tested, and the blocks that they were copied from. */
  readonly checkedByScaler = new WeakSet<Block>();
  readonly #marks = new RangeMap<Mark>();
  #order = 0;

  /** What best explains the values in a range. */
  at(range: Range): Bad | undefined {
    return likeliest(this.#on(range).filter((it) => it.forStack === undefined))?.bad;
  }

  /** For memory that has been allocated or overwritten. */
  clear(range: Range): void {
    for (const { address } of this.#on(range)) this.#marks.delete(address);
  }

  /** For a block from before tracing began. With no counts it has no type, and may hold anything. */
  assumeEarlier(block: Block, counts: Counts | undefined): void {
    const contents = { block, counts: counts ?? [1, 0, 0] as const, isOld: true };
    this.#add(block, contents, EARLIER_WORK, undefined, counts ? undefined : ANY_STACK);
  }

  /** Returns what the launch has made. */
  launch({ seen, stack, isScalerCheck, maker }: Launch): Bad[] {
    if (isScalerCheck) { for (const { block } of seen) this.checkedByScaler.add(block); }
    if (this.#marks.size === 0 && seen.every(({ counts }) => !counts || totalOf(counts) === 0)) {
      return [];
    }
    for (const { block } of seen) this.#forgetEarlierOwners(block);
    const own = seen.map(({ block }) =>
      this.#on(block).filter((it) => [undefined, stack, ANY_STACK].includes(it.forStack))
    );
    const inputs = own.flat();
    const changed = seen.filter(({ counts }, index) =>
      counts && totalOf(counts) > 0 &&
      counts.some((count, kind) => count !== sumOf(own[index], kind))
    );
    const [parent, made] = [likeliest(inputs), changed.length > 0 ? maker() : undefined];
    const hasFiniteOutput = seen.some((it) => it.isNew && it.counts && totalOf(it.counts) === 0);
    // A copy may have put floats into an untyped block, and they stay until it is overwritten.
    const hasLapsed = ({ forStack }: Mark): boolean =>
      forStack === ANY_STACK
        ? hasFiniteOutput && !made
        : forStack !== undefined && parent?.forStack !== stack;
    for (const { block, counts, isUntyped, isNew } of seen) {
      if (counts ? totalOf(counts) === 0 : isUntyped && this.#on(block).every(hasLapsed)) {
        this.clear(block);
      }
      if (isUntyped && parent && !made && this.#on(block).length === 0) {
        // PyTorch makes the results of some operators, such as `where`, by resizing an empty tensor.
        const forStack = isNew && !block.tensor && !hasFiniteOutput ? ANY_STACK : stack;
        this.#marks.add({ address: block.address, bytes: block.bytes, bad: parent.bad, forStack });
      }
    }
    const outputs = changed.map((it) => this.#add(it.block, it, made!, parent));
    for (const bad of outputs) bad.isFromArgument = inputs.every((it) => it.forStack === undefined);
    for (const { bad } of inputs) {
      bad.children.push(...outputs);
      if (outputs.length > 0 && bad === parent!.bad) bad.wasAbsorbed = false;
      else if (outputs.length === 0 && hasFiniteOutput) bad.wasAbsorbed = true;
    }
    // An output beside a finite one is often for the kernel's own use, as attention's log-sum-exp is.
    for (const bad of outputs) bad.wasAbsorbed = !parent && hasFiniteOutput && bad.counts[0] === 0;
    for (const { bad } of isScalerCheck ? inputs : []) {
      for (let it: Bad | undefined = bad; it && !it.wasSeenByScaler; it = it.parent) {
        it.wasSeenByScaler = true;
      }
      // Data-parallel training copies gradients out of buckets, which it keeps.
      for (let it = bad; it.maker.isCopy && it.parent; it = it.parent) {
        this.checkedByScaler.add(it.parent.block);
      }
    }
    return outputs;
  }

  /**
   * For an upload, a fill, a collective or a copy from `source`. `written` says what the target holds
   * now. With `isFollowed`, the values can only have come from a source whose own are counted.
   */
  transfer(
    target: Range,
    written: Pick<Seen, "block" | "counts" | "isOld"> | undefined,
    maker: () => Maker,
    source?: Range & { isFollowed: boolean },
  ): Bad | undefined {
    const parent = source && likeliest(this.#on(source));
    for (const old of this.#on(target)) {
      if (old.address >= target.address && endOf(old) <= endOf(target)) {
        this.#marks.delete(old.address);
      }
    }
    // Where the target's type is unknown, the values are taken to have moved.
    const now = written?.counts ? written : parent && { ...parent.bad, isOld: false };
    if (!now || totalOf(now.counts!) === 0 || source?.isFollowed && !parent) return;
    const bad = this.#add(target, now, maker(), parent);
    parent?.bad.children.push(bad);
    return bad;
  }

  /** A graph's output may lie where one of its temporaries has just been. */
  #forgetEarlierOwners(block: Block): void {
    for (const { address, bytes, bad } of this.#on(block)) {
      const isWholeBlock = address === bad.block.address && bytes === bad.block.bytes;
      const isOther = address !== block.address || bytes !== block.bytes;
      if (isWholeBlock && isOther && bad.block.freed) this.#marks.delete(address);
    }
  }

  #add(
    { address, bytes }: Range,
    { block, counts, isOld }: Pick<Seen, "block" | "counts" | "isOld">,
    maker: Maker,
    parent: Mark | undefined,
    forStack?: number,
  ): Bad {
    const bad = {
      block,
      counts: counts!,
      maker,
      parent: parent?.bad,
      isFromArgument: false,
      order: this.#order++,
      isIntended: parent?.bad.isIntended ?? maker.isAskedFor({ block, counts: counts! }),
      isInOldTensor: isOld,
      children: [] as Bad[],
      wasAbsorbed: false,
      wasSeenByScaler: false,
    } as Bad;
    bad.origin = parent?.bad.origin ?? bad;
    if (bytes === block.bytes) this.clear({ address, bytes });
    this.#marks.add({ address, bytes, bad, forStack });
    return bad;
  }

  #on({ address, bytes }: Range): Mark[] {
    return this.#marks.size === 0 ? [] : this.#marks.overlapping(address, bytes);
  }
}

function sumOf(marks: Mark[], kind: number): number {
  return marks.reduce((sum, it) => sum + (it.forStack === undefined ? it.bad.counts[kind] : 0), 0);
}

/** A mask is among the inputs of much that goes wrong for another reason. */
function likeliest(marks: Mark[]): Mark | undefined {
  const rank = ({ bad: { counts, isIntended, wasAbsorbed }, forStack }: Mark): number =>
    4 * Number(isIntended && counts[0] === 0) + 2 * Number(totalOf(counts) === counts[2]) +
    Number(forStack === undefined ? wasAbsorbed : forStack === ANY_STACK);
  return marks.toSorted((a, b) =>
    rank(a) - rank(b) || a.bad.origin.order - b.bad.origin.order ||
    Number(a.forStack !== undefined) - Number(b.forStack !== undefined) || b.bad.order - a.bad.order
  )[0];
}
