/** The report as SARIF 2.1.0, for code scanning. */
import { isAbsolute } from "node:path";
import type { FindingKind, MergedFinding, ReplayResult } from "../engine/mod.ts";
import type { SourceFrame } from "../model/mod.ts";
import { counted, printable } from "../support/format.ts";
import { buildInfo } from "../support/installation.ts";
import { repositoryPath } from "../support/repository.ts";
import { headline, otherLabel } from "./finding_text.ts";
import { sentenceOf } from "./layout.ts";
import { repositoryFrames, sourceLine } from "./source.ts";
import { totalsOf } from "./totals.ts";

export const SARIF_TOOL = "gtrace";
const SCHEMA =
  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const SHOWN_TESTS = 10;

type Json = Record<string, unknown>;

/** Even in plain text, SARIF reads `{0}` as a placeholder and `[a](b)` as a link. */
function message(text: string): Json {
  return { text: printable(text).replace(/[{}]/g, "$&$&").replaceAll("](", "] (") };
}

function artifactOf(file: string): Json {
  const encoded = (path: string): string =>
    path.toWellFormed().split("/").map(encodeURIComponent).join("/");
  const inside = isAbsolute(file) ? repositoryPath(file) : file;
  return inside
    ? { uri: encoded(inside), uriBaseId: "%SRCROOT%" }
    : { uri: `file://${encoded(file)}` };
}

function locationOf(frame: SourceFrame): Json {
  const { text } = sourceLine(frame);
  const region = { startLine: frame.line, snippet: text ? { text } : undefined };
  return {
    physicalLocation: {
      artifactLocation: artifactOf(frame.file),
      region: frame.line > 0 ? region : undefined,
    },
    logicalLocations: [{ name: frame.function, kind: "function" }],
  };
}

/** With no frame, there is no location. */
function placeOf(stack: SourceFrame[] = []): Json[] {
  return repositoryFrames(stack).slice(0, 1).map(locationOf);
}

function ruleOf(kind: FindingKind): Json {
  return {
    id: kind.name,
    shortDescription: message(kind.name.replaceAll("-", " ")),
    fullDescription: message(kind.explanation.meaning),
    help: message(kind.explanation.fix),
    defaultConfiguration: { level: "error" },
  };
}

function resultOf({ finding, count, tests }: MergedFinding, kind: FindingKind): Json {
  const { launchedAt, forwardAt, inside, block, other, fingerprint, rule } = finding;
  const shown = [...tests.slice(0, SHOWN_TESTS), ...tests.length > SHOWN_TESTS ? ["…"] : []];
  const where = tests.length > 0
    ? `, in ${counted(tests.length, "test")}: ${shown.join(", ")}`
    : "";
  const related = Object.entries({
    "inside the kernel": inside?.at && [inside.at],
    "the other access": inside?.other?.at && [inside.other.at],
    "forward operation": forwardAt,
    allocated: block?.allocatedAt,
    freed: block?.freedAt,
    [otherLabel(finding, kind)]: other?.launchedAt,
  }).flatMap(([label, stack]) => placeOf(stack).map((it) => ({ ...it, message: message(label) })));
  return {
    ruleId: kind.name,
    level: "error",
    message: message(headline(finding, kind) + where),
    locations: placeOf(launchedAt),
    relatedLocations: related.map((location, index) => ({ id: index + 1, ...location })),
    stacks: [{ frames: repositoryFrames(launchedAt).map((it) => ({ location: locationOf(it) })) }],
    partialFingerprints: { "gtrace/v1": fingerprint },
    occurrenceCount: count,
    suppressions: rule ? [{ kind: "external", justification: rule }] : [],
    properties: { tests },
  };
}

export function reportSarif(result: ReplayResult): Json {
  const { findings, suppressed, baselined, problems, programFailure } = totalsOf(result);
  const rules = [...result.kinds.values()].map(ruleOf);
  const resultsOf = (merged: MergedFinding[], baselineState?: string): Json[] =>
    merged.map((it) => ({ ...resultOf(it, result.kinds.get(it.finding.kind)!), baselineState }));
  const run = {
    tool: { driver: { name: SARIF_TOOL, version: buildInfo().release, rules } },
    invocations: [{
      executionSuccessful: problems.length === 0,
      toolExecutionNotifications: [
        ...problems.map((it) => ({ level: "error", message: message(sentenceOf(it)) })),
        ...programFailure ? [{ level: "warning", message: message(programFailure) }] : [],
      ],
    }],
    results: [
      ...resultsOf(findings, result.gone && "new"),
      ...resultsOf(baselined, "unchanged"),
      ...resultsOf(suppressed),
    ],
  };
  return { $schema: SCHEMA, version: "2.1.0", runs: [run] };
}
