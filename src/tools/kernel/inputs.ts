/** A launch's inputs in a file, from which another worker can run that launch alone. */
import { type LaunchFacts, rangeOf, wordAt, writeWord } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import {
  type KernelRun,
  linear,
  oneRow,
  type Replayer,
  type ReplayRange,
  roundUp,
} from "../../replay/mod.ts";
import { writeAll } from "../../support/terminal.ts";

const STEP_BYTES = 32 << 20;

export type LaunchPlace = Pick<LaunchFacts, "event" | "node">;

export interface SavedLaunch extends LaunchPlace {
  /** It holds its module's variables, and then the ranges. */
  file: string;
  /** In recorded addresses. */
  ranges: Range[];
  /** Whether some of the memory that it can reach was too large to save. */
  isPartial: boolean;
}

export function keyOf({ event, node }: LaunchPlace): string {
  return `${event}-${node}`;
}

export function placeOf({ event, node }: KernelRun): LaunchPlace {
  return { event: event.number, node };
}

export function bytesIn(ranges: Range[]): number {
  return ranges.reduce((sum, it) => sum + it.bytes, 0);
}

/** What a run can reach, directly or through stored pointers. The smallest that fit in `maxBytes`. */
export function reachOf(
  replayer: Replayer,
  run: KernelRun,
  maxBytes: number,
): Pick<SavedLaunch, "ranges" | "isPartial"> {
  const { addresses, backing } = replayer;
  const trials = replayer.trialContext(run);
  const homes = run.references.map(rangeOf);
  const followed = trials.follow(run, trials.directReachOf(run)).ranges
    .map(({ address, bytes }) => ({ address: addresses.untranslate(address)!, bytes }));
  const parts = [...homes, ...followed].flatMap((it) => backing.partsOf(it));
  const all = [...new Map(parts.map((it) => [`${it.address}+${it.bytes}`, it])).values()];
  let left = maxBytes;
  const ranges = all.sort((a, b) => a.bytes - b.bytes).filter((it) => (left -= it.bytes) >= 0);
  return { ranges, isPartial: ranges.length < all.length };
}

/** In the order of the file, at this worker's addresses. */
function* stepsOf(
  { modules, addresses, model }: Replayer,
  run: KernelRun,
  { ranges }: SavedLaunch,
): Iterable<ReplayRange> {
  const { kernel: { module }, context } = run;
  // The program has asked for the address of every constant that it has set.
  const named = [...model.code.globals.values()]
    .filter((it) => it.module.id === module!.id && it.context === context);
  const all = [
    ...named.flatMap(({ name }) => modules.global(module!, context, name) ?? []),
    ...modules.writable(module!, context),
    ...run.globals,
    ...ranges.map(({ address, bytes }) => ({ address: addresses.translate(address), bytes })),
  ];
  for (const { address, bytes } of all) {
    for (let at = 0; at < bytes; at += STEP_BYTES) {
      yield { address: address + at, bytes: Math.min(bytes - at, STEP_BYTES) };
    }
  }
}

export function saveInputs(replayer: Replayer, run: KernelRun, launch: SavedLaunch): void {
  using file = Deno.openSync(launch.file, {
    write: true,
    create: true,
    truncate: true,
    mode: 0o600,
  });
  const trials = replayer.trialContext(run);
  for (const step of stepsOf(replayer, run, launch)) writeAll(file, trials.read(step));
}

/** Replaces each aligned word of `data`, which is for `address`, where `edit` gives another. */
export function editWords(
  data: Uint8Array,
  address: number,
  edit: (word: number) => number | undefined,
): void {
  for (let at = roundUp(address, 8) - address; at + 8 <= data.length; at += 8) {
    const word = edit(wordAt(data, at));
    if (word !== undefined) writeWord(data, at, word);
  }
}

/** `edit` may change each part, which is for `address`, before it goes to the device. */
export function restoreInputs(
  replayer: Replayer,
  run: KernelRun,
  launch: SavedLaunch,
  edit?: (data: Uint8Array, address: number) => void,
): void {
  const { addresses, device, model, streams } = replayer;
  // Most data is ruled out by its size, before the slower look-up.
  const isPointer = (word: number): boolean =>
    word > 0 && word < 2 ** 48 && model.memory.segmentAt(word) !== undefined;
  using file = Deno.openSync(launch.file);
  for (const { address, bytes } of stepsOf(replayer, run, launch)) {
    const data = new Uint8Array(bytes);
    for (let filled = 0; filled < bytes;) {
      const count = file.readSync(data.subarray(filled));
      if (count === null) throw new Error(`${launch.file} was cut short`);
      filled += count;
    }
    // The sanitizer takes some addresses for itself, so this worker may have had to move memory.
    if (addresses.isTranslated) {
      editWords(data, address, (word) => isPointer(word) ? addresses.translate(word) : undefined);
    }
    edit?.(data, address);
    device.upload(linear(address), oneRow(bytes), data, streams.use(run.deviceStream));
  }
}
