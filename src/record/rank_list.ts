/** A set of ranks, written like `0,2-3`. */

export class RankList {
  private constructor(private readonly ranges: [first: number, last: number][]) {}

  /** Undefined if the text is not such a list. */
  static parse(text: string): RankList | undefined {
    const ranges = text.split(",").map((part): [number, number] => {
      const [, first, last = first] = /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(part.trim()) ?? [];
      return [Number(first), Number(last)];
    });
    return ranges.every(([first, last]) => first <= last) ? new RankList(ranges) : undefined;
  }

  static of(ranks: Iterable<number>): RankList {
    const ranges: [number, number][] = [];
    for (const rank of [...new Set(ranks)].sort((a, b) => a - b)) {
      const latest = ranges.at(-1);
      if (latest?.[1] === rank - 1) latest[1] = rank;
      else ranges.push([rank, rank]);
    }
    return new RankList(ranges);
  }

  get lowest(): number {
    return Math.min(...this.ranges.map(([first]) => first));
  }

  has(rank: number): boolean {
    return this.ranges.some(([first, last]) => first <= rank && rank <= last);
  }

  toString(): string {
    return this.ranges.map(([first, last]) => first === last ? first : `${first}-${last}`).join();
  }
}

/** Says which ranks some processes have. A process without one has -1. */
export function ranksText(ranks: number[]): string {
  const known = new Set(ranks.filter((rank) => rank >= 0));
  if (known.size === 0) return "no process with a rank";
  return `${known.size === 1 ? "rank" : "ranks"} ${RankList.of(known)}`;
}
