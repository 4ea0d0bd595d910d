/** What `gtrace explain` says of a kind of finding. */
import type { FindingKind } from "../engine/mod.ts";

/** Up to 76 characters that end at a space, or else one long word. */
const LINE = /\S.{0,75}(?=\s|$)|\S+/g;

function wrapped(text: string, bullet = "  "): string {
  return bullet + text.match(LINE)!.join(`\n${" ".repeat(bullet.length)}`);
}

/** `flag` turns on the check that finds it. */
export function explanationText({ name, explanation }: FindingKind, flag?: string): string {
  const { meaning, causes, fix } = explanation;
  return [
    [flag ? `${name} (found by ${flag})` : name, wrapped(meaning)],
    ["Usual causes", ...causes.map((it) => wrapped(it, "  - "))],
    ["Usual fix", wrapped(fix)],
  ].map((lines) => lines.join("\n")).join("\n\n");
}
