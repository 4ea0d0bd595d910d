/** The flags and arguments that several commands have. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { RankList, ranksText } from "../record/mod.ts";
import { UserError } from "../support/errors.ts";
import { EventReader, LATEST_LINK, type RecordedProcess, type Trace } from "../trace/mod.ts";

export interface ProcessFlags {
  pid?: number;
  rank?: number;
  window?: number;
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0.");
}

export function ranksOption(): Option {
  return new Option("--ranks <list>", "record only these ranks, such as 0,2-3").argParser(
    (text) => {
      const ranks = RankList.parse(text);
      if (!ranks) throw new InvalidArgumentError("It must be a list of ranks, such as 0,2-3.");
      return ranks;
    },
  );
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Adds the trace argument, and the flags that choose among its processes. */
export function readsTrace(command: Command): Command {
  return command
    .argument("[trace]", "the trace's folder, or its pack", LATEST_LINK)
    .option("--pid <n>", "only the process with this pid", wholeNumber)
    .option("--rank <n>", "only the process with this rank", wholeNumber)
    .option("--window <n>", "only the window with this number", wholeNumber);
}

function rankOf({ chunks: [chunk] }: RecordedProcess): number | undefined {
  if (!chunk) return undefined;
  using reader = new EventReader(chunk);
  const first = reader.next();
  return first?.op === "process" ? first.rank : undefined;
}

export function chooseProcesses(trace: Trace, flags: ProcessFlags): RecordedProcess[] {
  const processes = chooseByIdentity(trace, flags);
  if (flags.window === undefined) return processes;
  const chosen = processes.flatMap((process) => {
    const chunks = process.chunks.filter(({ index }) => index === flags.window);
    return chunks.length > 0 ? [{ ...process, chunks }] : [];
  });
  if (chosen.length > 0) return chosen;
  throw new UserError(`${trace.path} has no window ${flags.window}; \`gtrace info\` lists them`);
}

function chooseByIdentity(trace: Trace, { pid, rank }: ProcessFlags): RecordedProcess[] {
  const chosen = trace.processes.filter((process) =>
    (pid === undefined || process.pid === pid) && (rank === undefined || rankOf(process) === rank)
  );
  if (chosen.length === 0 && (pid ?? rank) !== undefined) {
    const wanted = [pid === undefined ? [] : `pid ${pid}`, rank === undefined ? [] : `rank ${rank}`]
      .flat();
    const hint = rank === undefined
      ? "`gtrace info` lists them"
      : `it has ${ranksText(trace.processes.map((process) => rankOf(process) ?? -1))}`;
    throw new UserError(`${trace.path} has no process with ${wanted.join(" and ")}; ${hint}`);
  }
  return chosen;
}
