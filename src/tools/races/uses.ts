/** The memory that a piece of work may use, in a form that outlives its visit. */
import {
  argumentAt,
  type Block,
  endOf,
  type ExactAccess,
  type Finding,
  hostSpanOf,
  type Kernel,
  type LaunchFacts,
  type Point,
  Work,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { Probe } from "./probe_pass.ts";
import { type Rows, rowsOf } from "./rows.ts";

export type Mode = "read" | "write";

export interface Use {
  point: Point;
  /** For a kernel, the whole block that its argument points into. */
  range: Range;
  /** Unknown for a transfer in a graph's pool. */
  block: Block | undefined;
  /** There, blocks share addresses, and only the graph's edges keep them apart. */
  isInGraphPool: boolean;
  /** The same for the same kernel and word, or call, at the same line. */
  site: string;
  facts(): LaunchFacts<number>;
  /** For a transfer, which says what it does. */
  exact?: { mode: Mode; rows: Rows[] };
  /** For a kernel, whose word may turn out to be stale bytes. */
  word?: Probe;
  kernel?: Kernel;
  argument?: Finding["argument"];
}

export function usesOf(work: Work): Use[] {
  const { event, point, model: { code } } = work;
  // A reduction is atomic, and is made to signal.
  if (!point || event.op === "reduceValue") return [];
  const describe = work.describer();
  let described: LaunchFacts<number> | undefined;
  const facts = (): LaunchFacts<number> => described ??= describe();
  const uses: Use[] = [];
  for (const access of work.accesses) {
    if (access.known === "exactly") {
      uses.push(exactUse(work, access, facts));
      continue;
    }
    const { reference } = access;
    if (event.op !== "launch" || reference.kind !== "block") continue;
    const { block, segment, value, offset } = reference;
    if (value === endOf(block)) continue;
    const kernel = code.kernels.get(event.kernel)!;
    const argument = argumentAt(kernel, offset);
    uses.push({
      point,
      range: block,
      block,
      isInGraphPool: segment.isGraphPool,
      site: `${event.kernel}.${offset}@${event.stack}`,
      facts,
      kernel,
      word: { event: event.number, node: work.node?.index ?? null, offset },
      argument: argument && { index: argument.index, offset: argument.offset, address: value },
    });
  }
  const onHost = pinnedAccessOf(work);
  return onHost ? [...uses, exactUse(work, onHost, facts)] : uses;
}

/** The pinned memory that a copy goes on using after its call has returned. */
function pinnedAccessOf({ event }: Work): ExactAccess | undefined {
  if (event.op === "readback" && event.ticket !== 0) {
    return { known: "exactly", mode: "write", range: hostSpanOf(event) };
  }
  // An upload does not tell the pitch of its source.
  return event.op === "upload" && event.ticket !== 0 && event.rows * event.layers === 1
    ? { known: "exactly", mode: "read", range: { address: event.host, bytes: event.width } }
    : undefined;
}

function exactUse(work: Work, access: ExactAccess, facts: Use["facts"]): Use {
  const { event, point, model: { memory } } = work;
  const { mode, range } = access;
  const isInGraphPool = memory.segmentAt(range.address)?.isGraphPool ?? false;
  const rows = rowsOf(event, access);
  return {
    point: point!,
    range,
    block: isInGraphPool ? undefined : memory.ownerAt(range.address),
    isInGraphPool,
    site: `${event.op}.${mode}@${event.stack}`,
    facts,
    exact: { mode, rows },
  };
}
