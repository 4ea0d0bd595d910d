/** Records the cases of tests/programs/checked.cpp, and sums up their findings. */
import { programCommand, record } from "./gtrace.ts";

export const GUARD = ["--guard-blocks", "--regions-strict"];

export const recorded = async (name: string, status = 0) =>
  record(await programCommand("checked", [name]), { status });

export const brief = (
  { kind, side, kernel, block, argument, access, distance }: Record<string, never>,
) => [
  kind,
  side,
  kernel,
  block?.["bytes"],
  argument && [argument["index"], argument["offset"]],
  access,
  distance,
];
