/** One finding, for people: what happened, where in their code, and what to do next. */
import type { Finding, ProcessIdentity, Scalar } from "../model/mod.ts";
import { counted, grouped, hex } from "../support/format.ts";
import { paint } from "../support/terminal.ts";
import { at, excerpt, heading, history, nameOf, row } from "./layout.ts";

const SHOWN_SCALARS = 12;

const ADVICE: Partial<Record<Finding["kind"], string>> = {
  "stream-race": "make the freeing stream wait for this one, or call record_stream on the tensor",
  "host-overwrite":
    "wait for the copy, through an event or its stream, before writing to the buffer",
};

function headline(finding: Finding): string {
  const size = grouped(finding.block?.bytes ?? 0);
  const block = `${/^(8|1[18](,|$))/.test(size) ? "an" : "a"} ${size}-byte block`;
  const work = nameOf(finding);
  switch (finding.kind) {
    case "device-fault":
      return /assert/i.test(`${finding.error} ${finding.message}`)
        ? `${work} failed an assertion`
        : `${work} faulted with ${finding.error}`;
    case "use-after-free":
      return finding.block
        ? `${work} used ${block} after it was freed`
        : `${work} used memory that is in no live block`;
    case "out-of-bounds": {
      const verb = finding.access === "write" ? "wrote" : finding.access ?? "went";
      return `${work} ${verb} ${
        finding.side === "after" ? "past the end" : "before the start"
      } of ${block}`;
    }
    case "stream-race":
      return `${work} may still be using ${block} when another stream reuses it`;
    case "host-overwrite":
      return `the host changed the pinned source of ${work} before it had waited for the copy`;
    case "uninitialized-read":
      return `${work} read bytes of ${block} that nothing had written`;
  }
}

/** CUDA gives no types. Bits that make an everyday float and no everyday integer are shown as both. */
function scalarText({ index, bytes, value }: Scalar): string {
  const integer = BigInt.asIntN(8 * bytes, BigInt(value));
  if (integer > -(2n ** 24n) && integer < 2n ** 24n) return `${index}: ${integer}`;
  const bits = BigUint64Array.of(BigInt(value)).buffer;
  const float = bytes === 4 ? new Float32Array(bits)[0] : new Float64Array(bits)[0];
  const isEveryday = Math.abs(float) > 1e-12 && Math.abs(float) < 1e12;
  return `${index}: ${
    isEveryday
      ? `${value} (${Number(float.toPrecision(7))} as a float)`
      : bytes === 8
      ? value
      : integer
  }`;
}

function memoryRows({ kind, argument, block, neighbour, distance, side }: Finding): string[] {
  const rows: string[] = [];
  const which = argument
    ? [`argument ${argument.index}${argument.offset > 0 ? ` at offset ${argument.offset}` : ""}`]
    : [];
  if (kind === "host-overwrite") {
    rows.push(row("source", `${hex(block!.address)}, ${counted(block!.bytes, "byte")}`));
  } else if (block) {
    rows.push(row("block", [hex(block.address), ...which, ...history(block)].join(", ")));
  } else if (argument) rows.push(row("pointer", [hex(argument.address), ...which].join(", ")));
  if (distance) {
    rows.push(
      row(
        "reach",
        `${counted(distance, "byte")} ${side === "after" ? "past its end" : "before its start"}`,
      ),
    );
  }
  if (neighbour) {
    const facts = [hex(neighbour.address), counted(neighbour.bytes, "byte"), ...history(neighbour)];
    rows.push(row(kind === "out-of-bounds" ? "neighbour" : "reused as", facts.join(", ")));
  }
  return rows;
}

/** `extract` and `repeat` are the commands that cut it out and that reproduce it. */
export function findingLines(
  finding: Finding,
  { pid, rank }: ProcessIdentity,
  { extract, repeat }: { extract: string; repeat: string },
): string[] {
  const { kind, event, node, stream, grid, threads, scalars, other, ranges = [], count } = finding;
  const optional = (label: string, text: string | null | undefined): string[] =>
    text ? [row(label, text)] : [];
  const place = [
    `${event} of process ${pid}${rank === null ? "" : ` (rank ${rank})`}`,
    ...node === null ? [] : [`graph node ${node}`],
    `stream ${stream}`,
    ...grid.length > 0 ? [`grid ${grid.join("×")}`, `threads ${threads.join("×")}`] : [],
  ];
  const shownScalars = [
    ...scalars.slice(0, SHOWN_SCALARS).map(scalarText),
    ...scalars.length > SHOWN_SCALARS ? ["…"] : [],
  ];
  const otherText = other &&
    [
      nameOf(other),
      `event ${other.event}`,
      `stream ${other.stream}`,
      ...at("called", other.launchedAt),
    ].join(", ");
  return [
    paint("bold", heading("red", "error", headline(finding))),
    ...excerpt(finding.launchedAt),
    ...memoryRows(finding),
    ...optional(kind === "stream-race" ? "reused by" : "changes", otherText),
    ...optional("device", finding.message),
    row("event", place.join(", ")),
    ...optional("scalars", shownScalars.join(", ")),
    ...optional("ranges", ranges.join(" > ")),
    ...optional("test", finding.test),
    ...optional(
      "count",
      count > 1 ? `at least ${counted(count, "time")} from this line` : undefined,
    ),
    ...optional("help", ADVICE[kind]),
    row("extract", extract),
    row("repeat", repeat),
    "",
  ];
}
