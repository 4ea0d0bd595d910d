/** Tries one launch of a trail: whether it needs its bad inputs to go wrong, and what it was given. */
import {
  type Block,
  blockFacts,
  indexAt,
  type InputValues,
  isNumeric,
  overlap,
} from "../../model/mod.ts";
import { argumentInto, type KernelRun, type Trial, type TrialContext } from "../../replay/mod.ts";
import { type Counts, formatOf, totalOf } from "./formats.ts";
import type { ReachedBlocks } from "./reached_blocks.ts";
import { countIn, hasBitsOfNaN } from "./results.ts";
import { firstOffset, makeFinite, matchingOffset, type Typed, valuesOf } from "./values.ts";

/** A trail's first links are tried. A later one is seldom the cause. */
export const TRIED_LINKS = 8;
const MAX_INPUTS = 4;

export interface Examined {
  /** Whether the launch goes just as wrong when all its inputs are made finite. */
  isIndependent?: boolean;
  /** Whether its block had the values already, from work that was not seen to write them. */
  wasThereBefore?: boolean;
  /** Whether a stored pointer leads it to a block that had such values, which the trail has missed. */
  hasHiddenInput?: boolean;
  /** Of the first such value, in the block. */
  offset?: number;
  inputs?: InputValues<number>[];
}

export interface Subject {
  run: KernelRun;
  /** Memory is as this has saved it, before the examination and after. */
  trial: Trial;
  reached: ReachedBlocks;
  output: Typed;
  isFirst: boolean;
  isFromArgument: boolean;
}

export function examine(trials: TrialContext, subject: Subject): Examined {
  const { run, trial, output, isFirst } = subject;
  const count = (block: Pick<Block, "address" | "bytes" | "tensor">): Counts => {
    const counts = countIn(trials, block, formatOf(block.tensor));
    trials.measures.collect();
    return counts ?? [0, 0, 0];
  };
  const isBad = (block: Block): boolean => totalOf(count(block)) > 0;
  const reached = subject.reached.of(run, trials);
  const blocks = reached.filter((block): block is Block & Typed => isNumeric(block.tensor));
  const before = count(output);
  trial.launch();
  const after = count(output);
  const changed = trial.changes();
  trial.restore();
  if (totalOf(after) === 0) return {};
  if (isFirst && isSame(before, after)) return { wasThereBefore: true };
  if (
    isFirst &&
    subject.reached.of(run, trials, true).some((it) => !reached.includes(it) && isBad(it))
  ) {
    return { hasHiddenInput: true };
  }

  let isIndependent = false;
  if (!isFirst && subject.isFromArgument) {
    for (const block of blocks) makeFinite(trials, block, totalOf(count(block)));
    trial.launch();
    isIndependent = isSame(count(output), after);
    trial.restore();
  }
  if (!isFirst && !isIndependent) return {};
  trial.launch();
  const offset = firstOffset(trials, output, worstOf(after));
  trial.restore();
  // New memory holds zeros, so a block that had anything else and is changed is an input too.
  const inputs = blocks.filter((block) =>
    !trials.locate(block).some((home) => changed.some((range) => overlap(range, home))) ||
    firstOffset(trials, block, (value) => value !== 0) !== undefined
  );
  const untyped = reached.filter((block) => !block.tensor && hasBitsOfNaN(trials, [block]));
  const values = inputValues(trials, run, inputs, output, offset);
  return {
    isIndependent,
    offset,
    inputs: [...untyped.map((it) => inputFacts(run, it)), ...values],
  };
}

const isSame = (one: Counts, other: Counts): boolean => one.every((it, kind) => it === other[kind]);

/** Beside a NaN, an infinity may be a mask's. */
export function worstOf(counts: Counts): (value: number) => boolean {
  return counts[0] > 0 ? Number.isNaN : (value) => value === (counts[1] > 0 ? Infinity : -Infinity);
}

/** Those that have an element for the output's come first. */
function inputValues(
  trials: TrialContext,
  run: KernelRun,
  inputs: (Block & Typed)[],
  output: Typed,
  offset: number | undefined,
): InputValues<number>[] {
  const index = offset === undefined ? undefined : indexAt(output.tensor, offset);
  return inputs.map((block) => ({
    block,
    at: index && matchingOffset(block.tensor, output.tensor, index),
  }))
    .sort((a, b) => Number(a.at === undefined) - Number(b.at === undefined))
    .slice(0, MAX_INPUTS)
    .map(({ block, at }) => ({ ...inputFacts(run, block), ...valuesOf(trials, block, at) }));
}

function inputFacts(run: KernelRun, block: Block): InputValues<number> {
  return { argument: argumentInto(run, block)?.index, block: blockFacts(block) };
}
