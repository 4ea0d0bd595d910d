/** The flags that `replay` and `check` share, and what they ask for. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { readSuppressions, type ReplayRequest } from "../checks/mod.ts";
import type { Side } from "../model/mod.ts";
import { LATEST_LINK, openTrace } from "../trace/mod.ts";
import {
  chooseProcesses,
  positiveNumber,
  type ProcessFlags,
  repeated,
  wholeNumber,
} from "./shared.ts";

export interface ReplayFlags extends ProcessFlags {
  report?: string;
  event?: number;
  kernelFilter?: string;
  guardBlocks?: boolean;
  guardSegments?: boolean;
  guardSide?: Side | "both";
  guardExactAlign?: boolean;
  guardMinBytes?: number;
  guardMaxBytes?: number;
  guardBudgetMb?: number;
  regionsStrict?: boolean;
  races?: boolean;
  poison?: boolean;
  suppressions?: string;
  timing?: boolean;
  replaceKernel?: { name: string; path: string }[];
  multiThread?: boolean;
  /** False after `--no-regions`. */
  regions?: string[] | boolean;
  requireDeterministic?: boolean;
  warnUntranslatedArgs?: boolean;
  placement?: boolean;
  device?: [number, number][];
  continueOnError?: boolean;
  skipDeviceSync?: boolean;
  syncAfterLaunch?: boolean;
  syncAfterEvent?: boolean;
  syncWatchdogMs?: number;
  traceKernels?: boolean;
  traceSync?: boolean;
  progressKernels?: number;
  progressSeconds?: number;
  verbose?: boolean;
}

function devicePairs(text: string): [number, number][] {
  if (!/^\d+$|^\d+=\d+(,\d+=\d+)*$/.test(text)) {
    throw new InvalidArgumentError("It must be like 1, or like 0=2,1=3.");
  }
  return text.split(",").map((pair) =>
    [-1, ...pair.split("=").map(Number)].slice(-2) as [number, number]
  );
}

function replacement(
  text: string,
  earlier: ReplayFlags["replaceKernel"] = [],
): ReplayFlags["replaceKernel"] {
  const [, name, path] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!path) throw new InvalidArgumentError("It must be NAME=PATH.");
  return [...earlier, { name, path }];
}

export function addReplayFlags(command: Command): Command {
  return command
    .option(
      "--report <file>",
      "also write the report: as a page if the name ends in .html, or else as JSON",
    )
    .optionsGroup("Checks:")
    .option("--guard-blocks", "put unmapped memory around each block that a launch is given")
    .option("--guard-segments", "the same, around whole driver allocations")
    .option("--regions-strict", "find launches that use freed memory inside a pool")
    .option(
      "--races",
      "find blocks reused across unordered streams, and pinned sources changed in flight",
    )
    .option("--poison", "find results that depend on memory that nothing wrote")
    .option("--suppressions <file>", "silence the findings that this file's rules match")
    .option("--event <n>", "check only this launch, and stop after it", wholeNumber)
    .option(
      "--kernel-filter <text>",
      "check only kernels whose names hold this; with no check, time them",
    )
    .option("--require-deterministic", "give no clean verdict if a readback cannot be verified")
    .optionsGroup("The guard:")
    .addOption(
      new Option("--guard-side <side>", "which ends to guard").choices(["before", "after", "both"])
        .default("both"),
    )
    .option("--guard-exact-align", "keep each block's offset within a page, and rely on canaries")
    .option("--guard-min-bytes <n>", "leave smaller blocks unguarded", wholeNumber)
    .option("--guard-max-bytes <n>", "leave larger blocks unguarded", wholeNumber)
    .option(
      "--guard-budget-mb <n>",
      "device memory for guarded copies (default: half of what is free)",
      wholeNumber,
    )
    .optionsGroup("Memory:")
    .option(
      "--regions <path>",
      "add region sidecars from a file or folder; may be repeated",
      (path, earlier) => repeated(path, Array.isArray(earlier) ? earlier : []),
    )
    .option("--no-regions", "ignore region sidecars")
    .option(
      "--warn-untranslated-args",
      "name each pointer argument whose memory is not in the trace",
    )
    .option("--no-placement", "translate addresses, rather than putting memory where it was")
    .option("--device <map>", "the device to replay on, or pairs such as 0=2,1=3", devicePairs)
    .optionsGroup("Kernels:")
    .option(
      "--timing",
      "time each launch alone, print a table, and keep the times for gtrace timeline",
    )
    .option(
      "--replace-kernel <name=path>",
      "also run the kernel from a cubin, PTX or fat binary, and compare results and times",
      replacement,
    )
    .optionsGroup("Running:")
    .option("--multi-thread", "accepted for scripts written for HRR; changes nothing")
    .option("--continue-on-error", "go on past an event that fails, and past a launch that faults")
    .option("--sync-after-launch", "wait for the device after each launch")
    .option("--sync-after-event", "wait for the device after each event")
    .option("--skip-device-sync", "leave out the program's stream and device synchronisations")
    .option(
      "--sync-watchdog-ms <n>",
      "give up on a longer wait; 0 never does (default: a minute, or 10 times the recording)",
      wholeNumber,
    )
    .option("--trace-kernels", "print a line before each launch")
    .option("--trace-sync", "print a line around each synchronisation")
    .option("--progress-kernels <n>", "print progress after this many launches", wholeNumber)
    .option("--progress-seconds <s>", "print progress this often", positiveNumber)
    .option("--verbose", "print each event");
}

export function requestFor(
  path: string,
  flags: ReplayFlags,
  driver: string | undefined,
): ReplayRequest {
  const trace = openTrace(path);
  const side = flags.guardSide ?? "both";
  const hasCheck = flags.guardBlocks || flags.guardSegments || flags.regionsStrict || flags.races ||
    flags.poison;
  return {
    trace,
    processes: chooseProcesses(trace, flags),
    regions: {
      useOwn: flags.regions !== false,
      extraPaths: Array.isArray(flags.regions) ? flags.regions : [],
    },
    suppressions: flags.suppressions === undefined ? [] : readSuppressions(flags.suppressions),
    progressSeconds: flags.progressSeconds,
    options: {
      driver,
      devices: flags.device ?? [],
      placement: flags.placement === false ? "off" : "required",
      serial: false,
      expandGraphs: false,
      skipDeviceSync: flags.skipDeviceSync ?? false,
      syncAfterEvent: flags.syncAfterEvent ?? false,
      watchdogMs: flags.syncWatchdogMs,
      continueOnError: flags.continueOnError ?? false,
      warnUntranslated: flags.warnUntranslatedArgs ?? false,
      traceKernels: flags.traceKernels ?? false,
      traceSync: flags.traceSync ?? false,
      verbose: flags.verbose ?? false,
    },
    checks: {
      guard: flags.guardBlocks ? "blocks" : flags.guardSegments ? "segments" : "none",
      sides: side === "both" ? ["after", "before"] : [side],
      exactAlign: flags.guardExactAlign ?? false,
      minBytes: flags.guardMinBytes ?? 0,
      maxBytes: flags.guardMaxBytes ?? 0,
      budgetBytes: flags.guardBudgetMb && flags.guardBudgetMb * 2 ** 20,
      strict: flags.regionsStrict ?? false,
      races: flags.races ?? false,
      poison: flags.poison ?? false,
      timing: flags.timing ?? (flags.kernelFilter !== undefined && !hasCheck),
      replacements: flags.replaceKernel ?? [],
      progressLaunches: flags.progressKernels || undefined,
      event: flags.event,
      kernelFilter: flags.kernelFilter,
      syncAfterLaunch: flags.syncAfterLaunch ?? false,
      requireDeterministic: flags.requireDeterministic ?? false,
    },
  };
}

/** The flags that decide what is found. The link is followed, since it moves with the next recording. */
export function repeatCommand(path: string, flags: ReplayFlags): string[] {
  const when = (isSet: unknown, ...words: string[]): string[] => isSet ? words : [];
  const isLink = path === LATEST_LINK && Deno.lstatSync(path).isSymlink;
  return [
    "gtrace",
    "replay",
    isLink ? Deno.readLinkSync(path) : path,
    ...when(flags.guardBlocks, "--guard-blocks"),
    ...when(flags.guardSegments, "--guard-segments"),
    ...when(flags.guardExactAlign, "--guard-exact-align"),
    ...when(flags.regionsStrict, "--regions-strict"),
    ...when(flags.races, "--races"),
    ...when(flags.poison, "--poison"),
    ...(flags.replaceKernel ?? []).flatMap((
      { name, path },
    ) => ["--replace-kernel", `${name}=${path}`]),
    ...Array.isArray(flags.regions)
      ? flags.regions.flatMap((it) => ["--regions", it])
      : when(flags.regions === false, "--no-regions"),
    ...when(flags.continueOnError, "--continue-on-error"),
    ...when(
      flags.device,
      "--device",
      flags.device?.map((pair) => pair.filter((it) => it >= 0).join("=")).join() ?? "",
    ),
  ];
}
