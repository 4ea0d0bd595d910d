/**
 * What is known so far. A fault ends the process that met it, so this passes from each worker to the
 * next, which replays up to `position` with no checks and goes on from there.
 */
import { type Finding, type LaunchCounts, type LaunchFacts, launchFacts } from "../model/mod.ts";
import type { KernelRun } from "../replay/mod.ts";

/** What earlier launches of a kernel have shown. */
export interface Lessons {
  /** The alignment that its blocks' copies keep. */
  alignment: number;
  /**
   * Structs carry stale bytes, and a small field under the top of an old pointer looks like a pointer
   * into the middle of a block. Such words are moved with their blocks until a trial shows that this
   * kernel follows none of them (`dead`), or follows some (`live`).
   */
  doubtfulWords: "untested" | "dead" | "live";
  /** Offsets of doubtful words that it has been shown not to follow. */
  deadOffsets: number[];
  /** Offsets of words that mark the end of a block, where they could also be the next one's start. */
  endOffsets: number[];
  /** Why a word is left as it is, by its offset, or by `<offset>@<stack>` for one call site. */
  leftAlone: Record<string, string>;
  /** Whether it gives two results from the same inputs. */
  isNondeterministic: boolean;
  /** Whether it has changed its module's variables, which its shadow runs must then restore. */
  writesVariables: boolean;
  /** Whether each launch must be waited for. Otherwise that stops after a few quiet ones. */
  needsWatching: boolean;
  quietRuns: number;
}

export interface Ledger {
  /** Every kernel run before this one has been checked and counted. */
  position: number;
  launches: LaunchCounts;
  /** How many of them the user asked to have checked. */
  selected: number;
  findings: Finding<number>[];
  /** By kernel id. */
  lessons: Record<number, Lessons>;
  problems: string[];
  /** How often a launch that was not waited for turned out to need it. */
  surprises: number;
  /** Whether shadow runs have had copies that earlier ones left, or must not. */
  residents: "unused" | "used" | "barred";
}

export function emptyLedger(): Ledger {
  const launches = { total: 0, guarded: 0, partlyGuarded: 0, unguarded: {}, partlyGuardedFor: {} };
  return {
    position: 0,
    launches,
    selected: 0,
    findings: [],
    lessons: {},
    problems: [],
    surprises: 0,
    residents: "unused",
  };
}

export function lessonsOf(ledger: Ledger, kernel: number): Lessons {
  return ledger.lessons[kernel] ??= {
    alignment: 16,
    doubtfulWords: "untested",
    deadOffsets: [],
    endOffsets: [],
    leftAlone: {},
    isNondeterministic: false,
    writesVariables: false,
    needsWatching: false,
    quietRuns: 0,
  };
}

/** Adds a finding, or counts it with one for the same argument at the same place. Returns that one. */
export function addFinding(ledger: Ledger, finding: Finding<number>): Finding<number> {
  const identity = ({ kind, symbol, launchedAt, side, argument }: Finding<number>): string =>
    JSON.stringify([kind, symbol, launchedAt, side, argument?.index, argument?.offset]);
  const same = ledger.findings.find((other) => identity(other) === identity(finding));
  if (same) same.count += finding.count;
  else ledger.findings.push(finding);
  return same ?? finding;
}

export function factsOf({ event, node, kernel, references }: KernelRun): LaunchFacts<number> {
  return launchFacts(event, node, kernel, references);
}
