/** Feeds one parser changed inputs. A refusal is fine; any other error is a fault. */
import { join } from "node:path";
import { UserError } from "../../src/support/errors.ts";
import { Mutator, type Split } from "./mutator.ts";

const MAX_CORPUS = 1000;

export interface Target {
  /** Valid inputs, made from these traces where the parser reads part of a trace. */
  seeds(traces: string[], folder: string): Uint8Array[] | Promise<Uint8Array[]>;
  split?: Split;
  /** Returns the kind of outcome. An input with a new kind is kept, to be changed further. */
  run(input: Uint8Array, folder: string): unknown;
}

export class Fuzzer {
  inputs = 0;
  readonly outcomes = new Set<string>();
  readonly #mutator: Mutator;

  private constructor(
    private readonly target: Target,
    private readonly corpus: Uint8Array[],
    private readonly folder: string,
    seed: number,
  ) {
    this.#mutator = new Mutator(seed, target.split);
  }

  static async start(target: Target, traces: string[], folder: string, seed: number) {
    return new Fuzzer(target, await target.seeds(traces, folder), folder, seed);
  }

  /** Holds the latest input, even after a crash or a hang. */
  get inputPath(): string {
    return join(this.folder, "input");
  }

  async step(): Promise<void> {
    const input = this.#mutator.next(this.corpus);
    this.inputs++;
    Deno.writeFileSync(this.inputPath, input);
    const outcome = (await outcomeOf(this.target, input, this.folder)).replace(/\d+/g, "");
    if (!this.outcomes.has(outcome) && this.corpus.length < MAX_CORPUS) {
      this.corpus.push(input);
      this.outcomes.add(outcome);
    }
  }
}

async function outcomeOf(target: Target, input: Uint8Array, folder: string) {
  try {
    return String(await target.run(input, folder));
  } catch (error) {
    // Some commands turn every error into a message.
    const isDisguised =
      /is not (a function|iterable)|Cannot read prop|Cannot convert|cannot be conv|Invalid (array|string|count|time)|call stack/;
    if (!(error instanceof UserError) || isDisguised.test(error.message)) throw error;
    return error.message.replaceAll(folder, "").slice(0, 60);
  }
}
