/** Writes the file that `--report` names: a page if it ends in .html, and JSON otherwise. */
import type { ReplayRequest } from "../checks/mod.ts";
import {
  type Finding,
  regionsOf,
  type ReplayResult,
  type Surroundings,
  surroundingsOf,
} from "../model/mod.ts";
import {
  failureHtml,
  failureJson,
  reportHtml,
  reportJson,
  type TextOptions,
} from "../report/mod.ts";
import { reasonOf, UserError } from "../support/errors.ts";

interface ReportFlags {
  report?: string;
}

function save({ report: path }: ReportFlags, page: () => string, json: () => unknown): void {
  if (path === undefined) return;
  const text = /\.html?$/i.test(path) ? page() : `${JSON.stringify(json(), null, 2)}\n`;
  try {
    Deno.writeTextFileSync(path, text);
  } catch (error) {
    throw new UserError(`cannot write the report to ${path}: ${reasonOf(error)}`);
  }
}

export function saveFailure(flags: ReportFlags, reason: string): void {
  save(flags, () => failureHtml(reason), () => failureJson(reason));
}

export function saveResult(
  flags: ReportFlags,
  request: ReplayRequest,
  result: ReplayResult,
  options: TextOptions,
): void {
  const page = () => reportHtml(result, options, allSurroundings(request, result));
  save(flags, page, () => reportJson(result));
}

function allSurroundings(
  { trace, processes, regions }: ReplayRequest,
  result: ReplayResult,
): Map<Finding, Surroundings> {
  return new Map(processes.flatMap((process) => {
    const findings = result.processes
      .filter(({ pid, host }) => pid === process.pid && host === process.recording.manifest.host)
      .flatMap(({ findings }) => findings);
    if (findings.length === 0) return [];
    // The replay has shown the sidecars' warnings.
    const log = regionsOf(trace, process, regions, () => {});
    return process.chunks.flatMap((chunk) => [...surroundingsOf(chunk, log, findings)]);
  }));
}
