/** Turns results that are not finite into findings. */
import {
  type EarlyRun,
  failure,
  type Reason,
  resolveLaunch,
  type ToolContext,
  whyItEnded,
} from "../../engine/mod.ts";
import { type BlockFacts, type Finding, indexAt } from "../../model/mod.ts";
import { counted } from "../../support/format.ts";
import { TRIED_LINKS } from "./examination.ts";
import { EXAMINE_PASS } from "./examine_pass.ts";
import { NON_FINITE } from "./kind.ts";
import { END, type Span } from "./spans.ts";
import type { Survey } from "./survey_pass.ts";
import { MAX_TRAILS, TRACE_PASS, type Traced } from "./trace_pass.ts";
import type { Link, Trail } from "./trails.ts";

const passedOver = (id: string, why: string): Reason => ({
  id,
  cause: "limit",
  text: (count) => `--nan passed over ${counted(count, "result")} ${why}`,
});

export const MASKS = passedOver(
  "masks",
  "in which only minus infinity is not finite, as in a mask",
);

const EXCUSES: Record<keyof Traced["excused"], Reason> = {
  "intended": passedOver("intended", "with values that the program asked for, as with torch.full"),
  "handled": passedOver("handled", "with values that later work made finite"),
  "gradient-scaler": passedOver("gradient-scaler", "from steps that a gradient scaler skips"),
  "restored": passedOver("restored", "with values from before the window that led to nothing"),
  "unexplained": {
    id: "no-writer",
    cause: "failure",
    text: (count) =>
      `${counted(count, "result")} not finite, and no launch or upload was seen to write them`,
  },
};

const UNWRITTEN = passedOver(
  "unwritten",
  "that are finite when new memory holds zeros: see --poison",
);

const BEFORE_WINDOW = failure(
  "before-window",
  "a result is not finite because of values from before the window: record from an earlier point",
);

const STOPPED: Reason = {
  id: "after-finding",
  cause: "limit",
  text: () => "--nan stopped at its finding, since what follows comes of it",
};

const TOO_MANY = failure(
  "unfinished",
  `--nan stopped after ${MAX_TRAILS} findings: there may be more`,
);

/** The host's choice to skip a step is in the trace, and stays the same in a replay. */
const OTHER_OVERFLOW: Reason = {
  id: "other-overflow",
  cause: "limit",
  text: () =>
    "--nan stopped where this replay of nondeterministic work overflowed, in a step that the " +
    "program's gradient scaler had no need to skip",
};

export interface Searched extends Pick<Traced, "copies"> {
  hasFinding: boolean;
}

/**
 * `early` traces from where the program read its first NaN. `isReplaysOwn` says whether
 * nondeterminism may have made values that the program never had.
 */
export async function search(
  context: ToolContext,
  survey: Survey,
  early: EarlyRun<Traced> | undefined,
  isReplaysOwn: (trail: Trail) => boolean,
): Promise<Searched> {
  const { coverage } = context;
  const searched = { copies: survey.copies, hasFinding: false };
  const traced = survey.spans.length > 0 && await trace(context, survey.spans, early);
  if (!traced) return searched;
  for (const [excuse, count] of Object.entries(traced.excused)) {
    coverage.skip(EXCUSES[excuse as keyof Traced["excused"]], count);
  }
  const gone = new Set(survey.copies).difference(new Set(traced.copies)).size;
  if (!traced.hasStoppedEarly && gone > 0) coverage.skip(UNWRITTEN, gone);
  for (const trail of traced.trails) {
    const start = Math.max(trail.links.findLastIndex((it) => it.examined?.isIndependent), 0);
    const [blamed, ...rest] = trail.links.slice(start);
    if (blamed.examined?.wasThereBefore) coverage.skip(EXCUSES.unexplained);
    else if (trail.isPastScaler && isReplaysOwn(trail)) coverage.skip(OTHER_OVERFLOW, 0);
    else if (!blamed.isRestore) {
      searched.hasFinding = true;
      context.report(findingOf(context, { ...trail, links: rest }, blamed));
    } else coverage.skip(BEFORE_WINDOW);
  }
  if (traced.trails.length === MAX_TRAILS) coverage.skip(TOO_MANY);
  else if (traced.hasStoppedEarly && searched.hasFinding) coverage.skip(STOPPED, 0);
  return { ...searched, copies: traced.copies };
}

/** Traces the spans, and then more for as long as the values seem to come from somewhere else. */
async function trace(
  context: ToolContext,
  spans: Span[],
  early: EarlyRun<Traced> | undefined,
): Promise<Traced | undefined> {
  const [{ seenBy, until }] = spans;
  const guessed = until === END ? (await early?.result())?.answer : undefined;
  await early?.[Symbol.asyncDispose]();
  const whole = [{ from: 0, seenBy, until: END }];
  let traced = guessed && guessed.resumedAt < seenBy
    ? await examined(context, guessed, false)
    : await traceAndExamine(context, spans, false);
  if (traced?.resumedAt && (traced.beginsEarlier || isIncomplete(traced))) {
    traced = await traceAndExamine(context, whole, false);
  }
  return traced && isIncomplete(traced) ? await traceAndExamine(context, whole, true) : traced;
}

function isIncomplete({ trails, excused }: Traced): boolean {
  return "unexplained" in excused ||
    trails.some(({ links: [{ examined }] }) =>
      examined?.wasThereBefore || examined?.hasHiddenInput
    );
}

async function traceAndExamine(
  context: ToolContext,
  spans: Span[],
  followsPointers: boolean,
): Promise<Traced | undefined> {
  const asks = { spans, followsPointers };
  const first = await context.workers.run(TRACE_PASS, asks);
  const { ending, answer } = first.ending.kind === "done"
    ? first
    : await context.workers.run(TRACE_PASS, { ...asks, onlyTraces: true });
  if (ending.kind === "done") return await examined(context, answer!, followsPointers);
  context.coverage.skip(failure("unfinished", `--nan did not finish: ${whyItEnded(ending)}`));
  return undefined;
}

/** Adds the examinations that the tracing pass has not made. */
async function examined(
  { workers }: ToolContext,
  traced: Traced,
  followsPointers: boolean,
): Promise<Traced> {
  const lacking = traced.trails.flatMap(({ links }) =>
    // A trail whose start is wrong will be traced again.
    links.slice(0, links[0].examined?.wasThereBefore && !followsPointers ? 1 : TRIED_LINKS)
      .map((link, index) => ({ link, isFirst: index === 0 }))
      .filter(({ link, isFirst }) => !link.examined && (isFirst || link.position !== undefined))
  );
  if (lacking.length === 0 || traced.beginsEarlier) return traced;
  const links = lacking.map(({ link, isFirst }) => ({ ...link, isFirst }));
  const { answer = [] } = await workers.run(EXAMINE_PASS, { links, followsPointers });
  answer.forEach((it, index) => lacking[index].link.examined = it);
  return traced;
}

function findingOf(
  { requirements: { stacks } }: ToolContext,
  { links, omitted, copy }: Trail,
  { facts, block, counts, isCollective, examined: { offset, inputs = [] } = {} }: Link,
): Finding<number> {
  const resolved = (it: BlockFacts<number>): BlockFacts => (
    { ...it, allocatedAt: stacks.resolve(it.allocatedAt), freedAt: undefined }
  );
  return {
    kind: NON_FINITE.name,
    count: 1,
    ...facts,
    block: { ...block, freedAt: undefined },
    other: copy,
    nonFinite: {
      counts,
      isCollective,
      index: offset === undefined ? undefined : indexAt(block.tensor!, offset),
      inputs: inputs.map((it) => ({ ...it, block: resolved(it.block) })),
      chain: links.map((it) => ({
        work: resolveLaunch(it.facts, stacks),
        block: resolved(it.block),
        counts: it.counts,
      })),
      omitted,
    },
  };
}
