/** Reads tensors back from the device, a part at a time. */
import { type BlockFacts, elementsOf, type InputValues, stridesOf } from "../../model/mod.ts";
import type { TrialContext } from "../../replay/mod.ts";
import { DATA_TYPE_BYTES, type Tensor } from "../../trace/mod.ts";
import { formatOf } from "./formats.ts";

const STEP_BYTES = 16 << 20;
/** Repeated, it is an ordinary positive number in every type. */
const FINITE_BYTE = 0x3c;

export type Typed = Pick<BlockFacts, "address" | "bytes"> & { tensor: Tensor };

interface Part {
  offset: number;
  /** At replay's address. */
  address: number;
  data: Uint8Array;
  values: ArrayLike<number>;
  valueBytes: number;
}

function* partsOf(trials: TrialContext, block: Typed): Generator<Part> {
  const [home] = trials.locate(block);
  for (let offset = 0; offset < (home?.bytes ?? 0); offset += STEP_BYTES) {
    const address = home.address + offset;
    const data = trials.read({ address, bytes: Math.min(home.bytes - offset, STEP_BYTES) });
    const values = elementsOf(data, block.tensor);
    yield { offset, address, data, values, valueBytes: Math.floor(data.length / values.length) };
  }
}

/** The offset of the first value that passes the test. */
export function firstOffset(
  trials: TrialContext,
  block: Typed,
  test: (value: number) => boolean,
): number | undefined {
  for (const { offset, values, valueBytes } of partsOf(trials, block)) {
    for (let at = 0; at < values.length; at++) {
      if (test(values[at])) return offset + at * valueBytes;
    }
  }
  return undefined;
}

/** `count` says how many of its values are not. */
export function makeFinite(trials: TrialContext, block: Typed, count: number): void {
  if (count === 0) return;
  if (count * formatOf(block.tensor)!.bits === 8 * block.bytes) {
    const [{ address, bytes }] = trials.locate(block);
    trials.jobs.fill(address, bytes, FINITE_BYTE);
    return trials.jobs.submit();
  }
  for (const { address, data, values, valueBytes } of partsOf(trials, block)) {
    for (let at = 0; at < values.length; at++) {
      if (Number.isFinite(values[at])) continue;
      for (let byte = 0; byte < valueBytes; byte++) data[at * valueBytes + byte] = FINITE_BYTE;
    }
    trials.write(address, data);
  }
}

/** The input's element for one of the output's, if they have as many or the input is broadcast. */
export function matchingOffset(input: Tensor, output: Tensor, index: number[]): number | undefined {
  const sizeOf = ({ shape }: Tensor): number => shape.reduce((all, it) => all * it, 1);
  const extra = output.shape.length - input.shape.length;
  const isBroadcast = extra >= 0 &&
    input.shape.every((size, axis) => size === 1 || size === output.shape[axis + extra]);
  if (!isBroadcast && sizeOf(input) !== sizeOf(output)) return undefined;
  const terms = isBroadcast
    ? stridesOf(input).map((stride, axis) =>
      input.shape[axis] === 1 ? 0 : stride * index[axis + extra]
    )
    : stridesOf(output).map((stride, axis) => stride * index[axis]);
  return terms.reduce((sum, it) => sum + it, 0) * DATA_TYPE_BYTES[input.dtype];
}

/** The range of its finite values, and its value at this offset. */
export function valuesOf(
  trials: TrialContext,
  block: Typed,
  wanted: number | undefined,
): Pick<InputValues, "least" | "most" | "there"> {
  let [least, most, there] = [Infinity, -Infinity, undefined as string | undefined];
  for (const { offset, values, valueBytes } of partsOf(trials, block)) {
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      if (value < least && value > -Infinity) least = value;
      if (value > most && value < Infinity) most = value;
    }
    const value = wanted === undefined ? undefined : values[(wanted - offset) / valueBytes];
    if (value !== undefined) there = String(value);
  }
  return least <= most ? { least, most, there } : { there };
}
