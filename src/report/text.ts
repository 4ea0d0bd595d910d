/** The report for people: what happened, where in their code, and what to do next. */
import { kernelNames } from "../../ffi/bridge.ts";
import type {
  BlockFacts,
  Finding,
  LaunchFacts,
  ProcessResult,
  ReplayResult,
  SourceFrame,
} from "../model/mod.ts";
import { counted, grouped, hex, printable, shellLine } from "../support/format.ts";
import { paint } from "../support/terminal.ts";
import { placeOf, sourceLine, userFrame } from "./source.ts";
import { type Totals, totalsOf, verdictOf } from "./verdict.ts";

export interface TextOptions {
  /** The words that repeat this replay, without those that choose a process or an event. */
  command: string[];
  /** Whether the trace has more than one process. */
  needsPid: boolean;
  isGuarded: boolean;
}

const row = (label: string, text: string): string =>
  `  ${paint("dim", label.padEnd(9))} ${printable(text)}`;
const heading = (colour: "red" | "yellow" | "blue", label: string, text: string): string =>
  `${paint(colour, `${label}:`)} ${printable(text)}`;
const kernelOf = ({ symbol }: LaunchFacts): string => `kernel \`${kernelNames(symbol).short}\``;

function at(verb: string, stack: SourceFrame[] | undefined): string[] {
  const frame = stack && userFrame(stack);
  return frame ? [`${verb} at ${placeOf(frame)}`] : [];
}

function excerpt(stack: SourceFrame[]): string[] {
  const frame = userFrame(stack);
  if (!frame) return [];
  const line = sourceLine(frame);
  return [
    `  ${paint("blue", "-->")} ${printable(`${placeOf(frame)} in ${frame.function}`)}`,
    ...line
      ? [
        `${paint("blue", `${String(frame.line).padStart(4)} |`)} ${
          printable(line.replaceAll("\t", " "))
        }`,
      ]
      : [],
  ];
}

function headline(finding: Finding): string {
  const block = finding.block && `${grouped(finding.block.bytes)}-byte block`;
  const article = /^(8|1[18](,|-))/.test(block ?? "") ? "an" : "a";
  const kernel = kernelOf(finding);
  switch (finding.kind) {
    case "device-fault":
      return /ASSERT/.test(finding.error ?? "")
        ? `${kernel} failed an assertion`
        : `${kernel} faulted with ${finding.error}`;
    case "use-after-free":
      return block
        ? `${kernel} used ${article} ${block} after it was freed`
        : `${kernel} used memory that is in no live block`;
    case "out-of-bounds": {
      const verb = finding.access === "write" ? "wrote" : finding.access ?? "went";
      return `${kernel} ${verb} ${
        finding.side === "after" ? "past the end" : "before the start"
      } of ${article} ${block}`;
    }
  }
}

function findingLines(finding: Finding, process: ProcessResult, options: TextOptions): string[] {
  const { argument, block, neighbour, distance, message, count, node } = finding;
  const history = (
    it: BlockFacts,
  ): string[] => [...at("allocated", it.allocatedAt), ...at("freed", it.freedAt)];
  const lines = [
    paint("bold", heading("red", "error", headline(finding))),
    ...excerpt(finding.launchedAt),
  ];
  if (argument) {
    const which = `argument ${argument.index}${
      argument.offset > 0 ? ` at offset ${argument.offset}` : ""
    }`;
    lines.push(
      row(
        block ? "block" : "pointer",
        [hex(block?.address ?? argument.address), which, ...block ? history(block) : []].join(", "),
      ),
    );
  }
  if (distance) {
    lines.push(
      row(
        "reach",
        `${counted(distance, "byte")} ${
          finding.side === "after" ? "past its end" : "before its start"
        }`,
      ),
    );
  }
  if (neighbour) {
    const label = finding.kind === "use-after-free" ? "now holds" : "neighbour";
    lines.push(
      row(
        label,
        [hex(neighbour.address), counted(neighbour.bytes, "byte"), ...history(neighbour)].join(
          ", ",
        ),
      ),
    );
  }
  if (message) lines.push(row("device", message));
  const owner = `process ${process.pid}${process.rank === null ? "" : ` (rank ${process.rank})`}`;
  const where = `${finding.event} of ${owner}${node === null ? "" : `, graph node ${node}`}`;
  lines.push(row("event", `${where}, stream ${finding.stream}, grid ${finding.grid.join("×")}`));
  if (count > 1) lines.push(row("count", `at least ${counted(count, "launch")} from this line`));
  const selection = [
    ...options.needsPid ? ["--pid", String(process.pid)] : [],
    "--event",
    String(finding.event),
  ];
  return [...lines, row("repeat", shellLine([...options.command, ...selection])), ""];
}

function readbackLines({ nondeterministic, divergences, pid }: ProcessResult): string[] {
  return [
    ...nondeterministic.flatMap((launch) => [
      heading(
        "blue",
        "note",
        `${
          kernelOf(launch)
        } gives two results from the same inputs (event ${launch.event} of process ${pid})`,
      ),
      ...excerpt(launch.launchedAt),
    ]),
    ...divergences.flatMap(({ event, address, bytes, at }) => [
      heading(
        "yellow",
        "diverged",
        `the readback of ${counted(bytes, "byte")} from ${
          hex(address)
        } (event ${event} of process ${pid})`,
      ),
      ...excerpt(at),
    ]),
  ];
}

function summary(
  result: ReplayResult,
  { launches, readbacks }: Totals,
  isGuarded: boolean,
): string[] {
  const findings = result.processes.reduce((sum, it) => sum + it.findings.length, 0);
  const verdict = verdictOf(result);
  const opening = verdict === "findings"
    ? paint("red", `${counted(findings, "finding")}.`)
    : verdict === "clean"
    ? paint("green", "No findings.")
    : paint("yellow", "No findings, but the check is incomplete.");
  const all = Object.values(readbacks).reduce((a, b) => a + b);
  const parts = [
    isGuarded
      ? `${grouped(launches.guarded)} of ${counted(launches.total, "launch")} guarded`
      : `${counted(launches.total, "launch")} replayed with no guard`,
    `${grouped(readbacks.equal)} of ${counted(all, "readback")} equal`,
    ...readbacks.nondeterministic
      ? [`${grouped(readbacks.nondeterministic)} unverified (nondeterministic)`]
      : [],
    ...readbacks.unobserved
      ? [`${grouped(readbacks.unobserved)} unverified (never waited for)`]
      : [],
    ...readbacks.diverged ? [`${grouped(readbacks.diverged)} diverged`] : [],
  ];
  const reasons = (how: string, counts: Record<string, number>): string[] =>
    Object.entries(counts).map(([reason, count]) =>
      `  ${counted(count, "launch")} ${how}: ${reason}`
    );
  return [
    `${opening} ${parts.join(", ")}.`,
    ...reasons("partly guarded", launches.partlyGuardedFor),
    ...reasons("not guarded", launches.unguarded),
  ];
}

export function reportText(result: ReplayResult, options: TextOptions): string {
  const totals = totalsOf(result);
  const remarks = [
    ...result.processes.flatMap(readbackLines),
    ...totals.problems.map((problem) => heading("yellow", "incomplete", problem)),
    ...totals.notes.map((note) => heading("blue", "note", note)),
  ];
  return [
    ...result.processes.flatMap((process) =>
      process.findings.flatMap((it) => findingLines(it, process, options))
    ),
    ...remarks.length > 0 ? [...remarks, ""] : [],
    ...summary(result, totals, options.isGuarded),
  ].join("\n");
}
