/** Adds to a finding the place inside its kernel, by running that one launch under memcheck. */
import type { DetailContext, Details } from "../../engine/mod.ts";
import type { Finding, Inside } from "../../model/mod.ts";
import { counted, hex } from "../../support/format.ts";
import { keyOf, type SavedLaunch } from "./inputs.ts";
import { movedBack, type MovePlan } from "./moves.ts";
import { breakdownOf, type Sanitized, SanitizedReplays } from "./sanitized_replays.ts";

/** Each takes a process of its own. */
const MAX_FINDINGS = 20;
/** Larger blocks seldom hold the indices that decide where a kernel goes, and take long to save. */
const LIMITS = { launchBytes: 1 << 30, totalBytes: 1 << 30 };
const WATCHDOG_MS = 20_000;
/** No block is this low, so an address below it was not changed by a move. */
const LOW_BYTES = 2 ** 32;
/** As the driver prints it. */
const ASSERTION = /^(.+?):(\d+): (.*?): block: \[(\d+,\d+,\d+)\], thread: \[(\d+,\d+,\d+)\]/;

type Found = Finding<number>;

/** A failed assertion says where it was, with no sanitizer. */
export function insideOfAssertion(message: string): Inside | undefined {
  const [, file, line, name, ...indexes] = ASSERTION.exec(message) ?? [];
  if (!file) return undefined;
  const [block, thread] = indexes.map((it) => it.split(",").map(Number));
  return { at: { file, line: Number(line), function: name }, block, thread };
}

function planFor({ kind, block, argument, isIndirect }: Found): MovePlan | undefined {
  if (kind === "device-fault") return { kind: "apart" };
  if (block?.variable) return { kind: "none" };
  const range = block ??
    (argument && !isIndirect ? { address: argument.address, bytes: 1 } : undefined);
  const move = kind === "out-of-bounds" ? "exact" : kind === "use-after-free" && "nowhere";
  if (!range || !move) return undefined;
  return { kind: move, block: { address: range.address, bytes: range.bytes }, isIndirect };
}

/** Blocks run in no fixed order, and a report should not change with that. */
function compareThreads(one: Inside, other: Inside): number {
  const [first, second] = [one, other].map((it) =>
    [...it.thread ?? [], ...it.block ?? []].reverse()
  );
  return first.map((value, axis) => value - second[axis]).find((it) => it) ?? 0;
}

/** What the finding gains. Undefined if the sanitizer saw nothing that fits it. */
export function detailsFrom(
  { records, moves }: Pick<Sanitized, "records" | "moves">,
  { side }: Pick<Found, "side">,
  plan: MovePlan,
): Partial<Found> | undefined {
  const accesses = records.filter(({ isError }) => isError).map((it) => it.inside);
  for (const inside of accesses.sort(compareThreads)) {
    const seen = inside.space ? NaN : Number(inside.address);
    const back = movedBack(moves, seen);
    const address = back && back.address >= 0 ? hex(back.address) : undefined;
    if (plan.kind === "none") return { inside: { ...inside, address } };
    if (plan.kind === "apart") {
      const isUnchanged = inside.space || seen < LOW_BYTES || moves.length === 0;
      const { block, argument } = back?.move ?? {};
      return { inside: isUnchanged ? inside : { ...inside, address }, block, argument };
    }
    const isBefore = back && back.address < plan.block.address;
    if (back && (!side || isBefore === (side === "before"))) {
      return { inside: { ...inside, address } };
    }
  }
  return undefined;
}

/** Many tests may meet one bug, and a report shows the first. */
function wantingInside(findings: readonly Found[]): Found[] {
  const all = findings.filter((it) => it.symbol !== null && !it.inside && planFor(it));
  const identity = ({ kind, symbol, launchedAt, side, argument }: Found): string =>
    JSON.stringify([kind, symbol, launchedAt, side, argument?.index]);
  const groups = Map.groupBy(all.sort((a, b) => a.event - b.event), identity);
  return [...groups.values()].map(([first]) => first);
}

export class InsideDetails implements Details {
  readonly witness: Details["witness"];
  /** Or why there are none. Undefined where there is nothing to say about that. */
  readonly #replays: SanitizedReplays | string | undefined;
  /** How many findings have no place, by the reason. */
  readonly #lacking = new Map<string, number>();

  constructor(private readonly context: DetailContext) {
    const { workers, requirements, checks } = context;
    // With a replacement, the sanitizer would be shown the recorded kernel and not the new one.
    if (checks.replacements.length > 0 || requirements.process?.vendor === "hip") return;
    const replays = this.#replays = SanitizedReplays.open(workers, requirements);
    if (typeof replays !== "string") this.witness = replays.witness(LIMITS);
  }

  [Symbol.dispose](): void {
    if (typeof this.#replays === "object") this.#replays[Symbol.dispose]();
  }

  async add(findings: readonly Found[]): Promise<void> {
    await this.#addAll(findings);
    for (const [why, count] of this.#lacking) {
      this.context.note(`${counted(count, "finding")} without the place inside the kernel: ${why}`);
    }
  }

  async #addAll(findings: readonly Found[]): Promise<void> {
    for (const finding of findings) finding.inside ??= insideOfAssertion(finding.message ?? "");
    const [replays, wanted] = [this.#replays, wantingInside(findings)];
    if (replays === undefined) return;
    if (typeof replays === "string") return this.#without(wanted.length, replays);
    let left = wanted.slice(0, MAX_FINDINGS);
    this.#without(wanted.length - left.length, "run a finding's repeat command to get it");
    for (let saved = replays.witnessed(); left.length > 0;) {
      for (const launch of saved) {
        for (const finding of left.filter((it) => keyOf(it) === keyOf(launch))) {
          const breakdown = await this.#addTo(finding, launch, replays);
          if (breakdown) return this.#without(left.length, breakdown);
          left = left.filter((it) => it !== finding);
        }
      }
      replays.discard(saved);
      if (left.length === 0) return;
      const more = await replays.save(left, LIMITS);
      saved = more.saved;
      if (saved.length > 0) continue;
      return this.#without(left.length, more.problem ?? "the launch did not run again");
    }
  }

  /** Returns why the sanitizer is not worth starting again, if it is not. */
  async #addTo(
    finding: Found,
    launch: SavedLaunch,
    replays: SanitizedReplays,
  ): Promise<string | undefined> {
    const plan = planFor(finding)!;
    const result = await replays.run("memcheck", { launches: [launch], plan }, WATCHDOG_MS);
    const breakdown = breakdownOf(result);
    if (breakdown) return breakdown;
    const details = detailsFrom(result, finding, plan);
    const why = result.problem ? ` (${result.problem})` : "";
    if (result.lacksRoom) this.#without(1, "the GPU has no room for a copy of its block");
    else if (!details) this.#without(1, `compute-sanitizer did not see the access${why}`);
    else Object.assign(finding, details, { access: finding.access ?? details.inside!.access });
    return undefined;
  }

  #without(count: number, why: string): void {
    if (count > 0) this.#lacking.set(why, count + (this.#lacking.get(why) ?? 0));
  }
}
