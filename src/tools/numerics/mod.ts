/** Finds the work that first made a NaN or an infinity that reaches a result. */
import { failure, type Reason, type Tool, type ToolContext, whyItEnded } from "../../engine/mod.ts";
import { elementsOf, isHostMemory, isNumeric, type Segment } from "../../model/mod.ts";
import { counted } from "../../support/format.ts";
import type { Content, Tensor } from "../../trace/mod.ts";
import { EXAMINE_PASS } from "./examine_pass.ts";
import { formatOf } from "./formats.ts";
import { NON_FINITE } from "./kind.ts";
import { MASKS, search } from "./search.ts";
import { END, isSeenSoon, type Span } from "./spans.ts";
import { type Survey, SURVEY_PASS } from "./survey_pass.ts";
import { TRACE_PASS } from "./trace_pass.ts";
import type { Trail } from "./trails.ts";

const numerics: Tool<{ nan?: boolean }> = {
  name: "numerics",
  subject: "block",
  looksFor: { what: "the first NaN", flag: "--nan" },
  kinds: [NON_FINITE],
  passes: [SURVEY_PASS, TRACE_PASS, EXAMINE_PASS],
  observer: SURVEY_PASS,
  flags: [{
    usage: "--nan",
    help: "find the launch that first made a NaN or an infinity that reaches a result",
    isRepeated: true,
  }],
  isOn: (flags) => flags.nan === true,

  async check(context): Promise<void> {
    const { coverage, workers } = context;
    const { recordedNaNs, guess } = await readTrace(context);
    await using early = guess && isSeenSoon(guess) && !workers.task.guard
      ? workers.runEarly(TRACE_PASS, { spans: [guess], followsPointers: false })
      : undefined;
    const { main, reachedEnd, readbacks } = await context.replayed();
    if (!reachedEnd) return coverage.skip(CUT_SHORT, 0);
    if (coverage.checked === 0) coverage.skip(NO_TYPES, 0);
    const observed = main.observed?.[SURVEY_PASS.name] as Survey | undefined;
    const { ending, answer: survey } = observed
      ? { ending: main.ending, answer: observed }
      : await workers.run(SURVEY_PASS, undefined);
    if (ending.kind !== "done" || !survey) {
      return coverage.skip(failure("unfinished", `--nan did not finish: ${whyItEnded(ending)}`));
    }
    if (survey.masks > 0) coverage.skip(MASKS, survey.masks);
    const isReplaysOwn = ({ copy, links: [{ facts }] }: Trail): boolean =>
      copy
        ? readbacks.unstable.has(copy.event) && !recordedNaNs.includes(copy.event)
        : readbacks.unstable.size > 0 && recordedNaNs.every((event) => event < facts.event);
    const { copies, hasFinding } = await search(context, survey, early, isReplaysOwn);
    if (hasFinding) return;
    const missed = copies.length === 0 && recordedNaNs.find((it) => readbacks.unstable.has(it));
    if (missed) coverage.skip(notReproduced(missed));
    if (survey.untyped !== undefined) coverage.skip(untypedNaN(survey.untyped));
  },
};

interface Recorded {
  /** The small readbacks that have a NaN. */
  recordedNaNs: number[];
  /** From the readback before the first of them. */
  guess: Span | undefined;
}

/** Also counts the blocks with and without a type. */
async function readTrace({ scan, coverage, regions }: ToolContext): Promise<Recorded> {
  const [segments, withNaN] = [new Set<Segment>(), [] as number[]];
  const awaited = new Map<number, { event: number; tensor: Tensor }>();
  let [untyped, lastFinite] = [0, 0];
  const count = (tensor: Tensor | undefined): number =>
    isNumeric(tensor) ? coverage.checked++ : untyped++;
  const look = ({ form, data }: Content, event: number, tensor: Tensor): void => {
    if (form === "inline" && Array.from(elementsOf(data.slice(), tensor)).some(Number.isNaN)) {
      withNaN.push(event);
    } else if (withNaN.length === 0) lastFinite = event;
  };
  await scan(({ event, model: { memory } }) => {
    if (event.op === "allocateBlock" && event.bytes > 0) count(event.tensor);
    else if (event.op === "allocate" && event.bytes > 0) {
      segments.add(memory.segmentAt(event.address)!);
    } else if (event.op === "readback") {
      const tensor = memory.ownerAt(event.source)?.tensor;
      if (!tensor || !formatOf(tensor)) return;
      if (event.ticket === 0) look(event.content, event.number, tensor);
      else awaited.set(event.ticket, { event: event.number, tensor });
    } else if (event.op === "readbackResult" && awaited.has(event.ticket)) {
      const readback = awaited.get(event.ticket)!;
      awaited.delete(event.ticket);
      look(event.content, readback.event, readback.tensor);
    }
  }, { ignoresLaunches: true });
  for (const { op, kind, tensor } of regions.records()) {
    if (op === "add" && kind === "block") count(tensor);
  }
  for (const segment of segments) if (!segment.isPool && !isHostMemory(segment)) untyped++;
  if (untyped > 0) coverage.skip(UNTYPED, untyped);
  const guess = withNaN.length > 0
    ? { from: lastFinite, seenBy: withNaN[0], until: END }
    : undefined;
  return { recordedNaNs: withNaN, guess };
}

const UNTYPED: Reason = {
  id: "untyped",
  cause: "limit",
  text: (count) =>
    `${counted(count, "block")} not checked for NaNs: the trace has no type for them`,
};

const WHERE_TYPES_COME_FROM =
  "gtrace records the types of PyTorch and CuPy, and a sidecar can give them for another pool";

const NO_TYPES: Reason = {
  id: "no-types",
  cause: "limit",
  text: () =>
    "--nan only looked for a NaN's bits in the readbacks of a process in which no block has a " +
    `type: ${WHERE_TYPES_COME_FROM}`,
};

const untypedNaN = (event: number): Reason =>
  failure(
    "untyped-nan",
    `the result at event ${event} has the bits of a NaN, and --nan cannot trace it, as its block ` +
      `has no type: ${WHERE_TYPES_COME_FROM}`,
  );

const CUT_SHORT: Reason = {
  id: "cut-short",
  cause: "limit",
  text: () => "--nan did not run, as the replay did not reach the end",
};

const notReproduced = (event: number): Reason =>
  failure(
    "not-reproduced",
    `the program read a NaN at event ${event}, and this replay of its nondeterministic work did ` +
      "not: replay again, or record a window that starts just before",
  );

export default numerics;
