/**
 * A replay's state before one kernel run, in a folder. Another replay passes over the work before
 * that run, loads the state, and goes on.
 */
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { linear, oneRow } from "../../ffi/device.ts";
import { candidateWords } from "../model/mod.ts";
import type { Range } from "../regions/mod.ts";
import { writeAll } from "../support/terminal.ts";
import type { ReplayRange } from "./memory/address_map.ts";
import type { ReadbackState } from "./memory/readbacks.ts";
import type { Replayer } from "./replayer.ts";
import type { ReplayRequirements } from "./requirements.ts";

/** Small enough to stay in the processor's cache between the file and the driver. */
const STEP_BYTES = 4 << 20;
const WORD_BYTES = 8;

interface SavedRange extends Range {
  device: number;
}

export interface Checkpoint {
  position: number;
  /** Their bytes are in the memory file, in this order. */
  ranges: SavedRange[];
  variables: { module: number; context: number; name: string; bytes: Uint8Array }[];
  readbacks: ReadbackState;
}

/**
 * Not if the order of its work depends on what is in memory, which passing over work would change,
 * or if it has arrays or textures, which are not saved.
 */
export function allowsCheckpoints(requirements: ReplayRequirements): boolean {
  return !requirements.hasConditionals && requirements.awaitedWords.size === 0 &&
    requirements.writesInFlight.length === 0 &&
    requirements.count("createArray") + requirements.count("createTexture") === 0;
}

export function checkpointBytes(replayer: Replayer): number {
  return liveRanges(replayer).reduce((sum, { bytes }) => sum + bytes, 0);
}

/** The description is written last, so a folder that has one holds a whole checkpoint. */
export function saveCheckpoint(replayer: Replayer, folder: string, position: number): void {
  const { addresses, modules, model, readbacks, streams } = replayer;
  streams.waitForAll();
  if (readCheckpoint(folder)) Deno.removeSync(join(folder, "state"));
  const ranges = liveRanges(replayer);
  using memory = Deno.createSync(join(folder, "memory"));
  const buffer = new Uint8Array(STEP_BYTES);
  for (const { address, bytes, device } of stepsOf(ranges)) {
    const range = { address: addresses.translate(address), bytes };
    writeAll(memory, read(replayer, range, device, buffer.subarray(0, bytes)));
  }
  const variables = modules.variables().map(({ range, ...place }) => (
    { ...place, bytes: read(replayer, range, model.deviceOf(place.context)) }
  ));
  const checkpoint: Checkpoint = { position, ranges, variables, readbacks: readbacks.state };
  Deno.writeFileSync(join(folder, "draft"), serialize(checkpoint));
  Deno.renameSync(join(folder, "draft"), join(folder, "state"));
}

export function readCheckpoint(folder: string): Checkpoint | undefined {
  try {
    return deserialize(Deno.readFileSync(join(folder, "state")));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** The replay must have passed over all the work before the checkpoint. */
export function restoreCheckpoint(replayer: Replayer, folder: string, saved: Checkpoint): void {
  const { addresses, backing, modules, model, readbacks, streams } = replayer;
  streams.waitForAll();
  for (const range of saved.ranges) {
    replayer.peers.bringIn(range);
    backing.ensure(range, range.device);
  }
  using memory = Deno.openSync(join(folder, "memory"));
  const buffer = new Uint8Array(STEP_BYTES);
  for (const { address, bytes, device } of stepsOf(saved.ranges)) {
    for (let at = 0; at < bytes;) {
      const count = memory.readSync(buffer.subarray(at, bytes));
      if (count === null) throw new Error(`the checkpoint in ${folder} has been cut short`);
      at += count;
    }
    write(replayer, addresses.translate(address), buffer.subarray(0, bytes), device);
  }
  for (const { module, context, name, bytes } of saved.variables) {
    const range = modules.global(model.code.modules.get(module)!, context, name)!;
    const device = model.deviceOf(context);
    // The loader has put this process's own addresses of code and variables there.
    const loaded = read(replayer, range, device);
    for (const { offset } of candidateWords(loaded).filter(isAddressOfLoader)) {
      bytes.set(loaded.subarray(offset, offset + WORD_BYTES), offset);
    }
    write(replayer, range.address, bytes, device);
  }
  readbacks.state = saved.readbacks;
}

/** Smaller words are more likely a pair of numbers. */
function isAddressOfLoader({ offset, value }: { offset: number; value: number }): boolean {
  return offset % WORD_BYTES === 0 && value >= 2 ** 40;
}

function liveRanges({ model: { memory }, backing }: Replayer): SavedRange[] {
  return [...memory.segments.values(), ...memory.declaredSegments.values()].flatMap((segment) =>
    backing.partsOf(segment).map((part) => ({ ...part, device: segment.device }))
  );
}

function* stepsOf(ranges: SavedRange[]): Iterable<SavedRange> {
  for (const { address, bytes, device } of ranges) {
    for (let at = 0; at < bytes; at += STEP_BYTES) {
      yield { address: address + at, bytes: Math.min(bytes - at, STEP_BYTES), device };
    }
  }
}

function read(
  { transfers, streams, gpus }: Replayer,
  { address, bytes }: ReplayRange,
  recordedDevice: number | undefined,
  into?: Uint8Array,
): Uint8Array {
  const stream = streams.ownStream(gpus.replayOrdinal(recordedDevice));
  return transfers.download(linear(address), oneRow(bytes), stream, into);
}

function write(
  { device, streams, gpus }: Replayer,
  address: ReplayRange["address"],
  bytes: Uint8Array,
  recordedDevice: number | undefined,
): void {
  const stream = streams.ownStream(gpus.replayOrdinal(recordedDevice));
  device.upload(linear(address), oneRow(bytes.length), bytes, streams.use(stream));
  streams.wait(stream);
}
