/** A trace's summary, for people. */
import type { ProcessSummary, TraceSummary } from "../model/mod.ts";
import { counted, grouped, printable, shellLine, size } from "../support/format.ts";
import { paint } from "../support/terminal.ts";

const row = (label: string, text: string): string =>
  `  ${paint("dim", label.padEnd(12))} ${printable(text)}`;

function byName(counts: Record<string, number>): string {
  return Object.entries(counts).map(([name, count]) => `${name} (${grouped(count)})`).join(", ");
}

function processLines(process: ProcessSummary): string[] {
  const { counts, regions, device_error: error } = process;
  const rank = process.rank === null ? "" : `, rank ${process.rank}`;
  const image = process.image === 0 ? "" : ` (image ${process.image})`;
  const ending = process.exit_code === null
    ? "ended without calling exit"
    : `exited with ${process.exit_code}`;
  const optional = (label: string, text: string): string[] => text ? [row(label, text)] : [];
  return [
    "",
    paint("bold", printable(`process ${process.pid}${image} on ${process.host}${rank}`)),
    row(
      "command",
      `${shellLine(process.command)} (${ending}; ${process.seconds.toFixed(1)} s of GPU calls)`,
    ),
    ...optional("environment", process.environment.join(" ")),
    ...process.devices.map((it) =>
      row(
        `device ${it.ordinal}`,
        `${it.name}, ${it.architecture}, up to ${size(it.peak_bytes)} in use`,
      )
    ),
    row("events", grouped(counts.events)),
    row(
      "launches",
      `${grouped(counts.launches)} of ${counted(counts.kernels, "kernel")}, and ${
        counted(counts.graph_launches, "graph launch")
      }`,
    ),
    row(
      "transfers",
      `${counted(counts.uploads, "upload")} (${size(process.uploaded_bytes)}), ${
        counted(counts.readbacks, "readback")
      }, ${grouped(counts.copies)} on the device, ${counted(counts.fills, "fill")}`,
    ),
    row(
      "memory",
      `${counted(counts.allocations, "driver allocation")}, ${
        counted(counts.blocks, "allocator block")
      }`,
    ),
    row(
      "regions",
      `${counted(regions.blocks, "block")} and ${counted(regions.segments, "segment")} in sidecars`,
    ),
    ...optional("failed calls", byName(process.failed_calls)),
    ...optional(
      "device error",
      error ? `${error.status}, first reported by ${error.call} (event ${error.event})` : "",
    ),
    row("unsupported", byName(process.unsupported) || "nothing"),
    ...process.warnings.map((warning) => row("warning", warning)),
  ];
}

export function summaryText(summary: TraceSummary): string {
  const caveat = summary.replayable ? "" : " but with unsupported calls";
  const state = summary.complete ? `complete${caveat}` : "incomplete";
  return [
    paint(
      "bold",
      printable(
        `trace ${summary.path}: ${state}, ${size(summary.bytes)}, ${
          counted(summary.processes.length, "process")
        }, format ${summary.format}`,
      ),
    ),
    ...summary.recordings.map(({ command, host, started_at, status }) =>
      row(
        "recorded",
        `${shellLine(command)} on ${host} at ${started_at}${
          status === null ? "" : `, status ${status}`
        }`,
      )
    ),
    ...summary.problems.map((problem) => row("problem", problem)),
    ...summary.processes.flatMap(processLines),
  ].join("\n");
}
