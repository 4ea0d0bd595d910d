/**
 * Works out why a guarded run went wrong. Either the program has a bug, or the guard has changed a word
 * that was no pointer, and a control run tells the two apart. Each call ends in a violation, or in a
 * new fact about the kernel.
 */
import { argumentAt, blockFacts, endOf, type Reference, type Side } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import { factsOf, type KernelRun, OutOfMemory, type TrialContext } from "../../replay/mod.ts";
import type { Fault } from "../workers/protocol.ts";
import type { Omission } from "./omissions.ts";
import { Ownership } from "./ownership.ts";
import {
  FULL_ALIGNMENT,
  type GuardedBlock,
  type GuardPlan,
  type GuardSettings,
  isAmbiguous,
  movedAmbiguousWords,
  VECTOR_ALIGNMENT,
} from "./plan.ts";
import { SIDES } from "./shadow.ts";
import type { ShadowTrials } from "./shadow_trials.ts";
import type { KernelFacts, Observed } from "./state.ts";
import type { ControlResult, Suspect, Trials } from "./trials.ts";

const ELEMENT_ALIGNMENT = 4;
/** A control run first copies this much around a segment, and then all that the guard's gap covers. */
const NEAR_BYTES = 32 << 20;

export type Symptom =
  | { kind: "fault"; fault: Fault }
  | { kind: "canary"; unit: GuardedBlock; side: Side };

/** Findings, and the words to leave alone so that the launch's other blocks can be checked. */
export interface Violation {
  type: "overruns" | "danglingUses";
  findings: Observed[];
  words: Reference[];
}

/**
 * With `again`, the kernel's facts have changed and the shadow runs must be repeated. With `harmless`,
 * they stand. With `unexplained`, they faulted and no block could be blamed.
 */
export type Conclusion = Violation | "again" | "harmless" | "unexplained";

export class Diagnosis {
  readonly #ownership: Ownership;

  constructor(
    private readonly context: TrialContext,
    private readonly trials: Trials,
    private readonly run: KernelRun,
    private readonly plan: GuardPlan,
    private readonly settings: GuardSettings,
    private readonly facts: KernelFacts,
  ) {
    this.#ownership = new Ownership(context, trials, run, facts);
  }

  explain(symptom: Symptom): Conclusion {
    if (symptom.kind === "canary") {
      return this.#judgeBlock(symptom.unit, symptom.side, symptom.side);
    }
    if (symptom.fault.isMisaligned && this.#raiseAlignment()) return "again";
    return this.#blameInvalidated() ?? this.#dismissAmbiguousWords() ?? this.#blameBlock();
  }

  #blameInvalidated(): Conclusion | undefined {
    const { trials, facts } = this;
    const presumedUnused = this.plan.invalidated.filter((word) => word.kind !== "dangling");
    if (presumedUnused.length > 0 && trials.invalidate(presumedUnused) === "dereferenced") {
      Object.assign(facts, { ambiguousWords: "used", usesSmallWords: true });
      Object.assign(facts, { unusedOffsets: [], triedOffsets: [] });
      return "again";
    }
    const dangling = this.plan.invalidated.filter((word) => word.kind === "dangling");
    const word = dangling.find((it) => trials.invalidate([it]) === "dereferenced");
    if (!word) return undefined;
    if (!this.settings.reportsDangling) return this.#leaveInPlace([word], "no-live-block");

    const aliases = this.run.references.filter((it) =>
      it.kind === "dangling" && it.around.address === word.around.address
    );
    const home = { address: word.value, bytes: 1 };
    const isSound = this.context.locate(home).length === 0 ||
      this.#isSound(this.#control({ words: aliases, home }, 0, word.around).result);
    const isMisjudged = this.#ownership.areEnds([word], isSound) ||
      this.#ownership.areBiased([word], endOf(word.around), word.freed);
    if (isMisjudged) return "again";
    if (!isSound) return this.#leaveInPlace([word], "computed-with");
    const block = word.freed && blockFacts(word.freed);
    const holder = this.context.blockAt(word.value);
    return this.#report("danglingUses", [
      word,
      ...aliases.filter((it) => it !== word && it.value === word.value),
    ], {
      block,
      neighbour: holder && blockFacts(holder),
    });
  }

  #dismissAmbiguousWords(): Conclusion | undefined {
    const ambiguous = movedAmbiguousWords(this.run, this.plan);
    if (ambiguous.length === 0 || this.facts.ambiguousWords !== "untested") return undefined;
    if (!this.#areUnused(ambiguous)) return void (this.facts.ambiguousWords = "used");
    this.facts.ambiguousWords = "unused";
    return "again";
  }

  #blameBlock(): Conclusion {
    const { trials } = this;
    for (const unit of trials.suspects(this.plan.units)) {
      const faults = (layout: Side): boolean => trials.guard(unit, layout) !== undefined;
      const layout = SIDES.find(faults);
      if (!layout) continue;
      // Each control run with a moved count would fault or hang again.
      const isAllAmbiguous = unit.words.every((word) => isAmbiguous(this.run, word));
      if (isAllAmbiguous && this.#dismiss(unit.words)) return "again";
      if (layout === "before") return this.#judgeBlock(unit, layout, layout);
      return this.#judgeBlock(unit, layout, () => faults("before") ? undefined : layout);
    }
    // The blocks fault when they are guarded together, and none does alone.
    return "unexplained";
  }

  /** For two shadow runs whose results differ. */
  explainDifference(trials: ShadowTrials): Conclusion {
    const { plan, facts } = this;
    if (!trials.canCompareResults()) {
      facts.isNondeterministic = true;
      if (plan.alignment !== VECTOR_ALIGNMENT) return "harmless";
      // No comparison can show what it reads, so the slack is taken away where the kernel allows.
      facts.alignment = ELEMENT_ALIGNMENT;
      return "again";
    }
    for (const side of this.settings.sides) {
      const withSlack = plan.units.filter((unit) => trials.placementOf(unit).slack[side] > 0);
      if (withSlack.length === 0 || !trials.readsSlack(withSlack, side)) continue;
      const unit = withSlack.length === 1
        ? withSlack[0]
        : withSlack.find((it) => trials.readsSlack([it], side));
      if (unit) return this.#judgeBlock(unit, side, side);
    }
    // The results hold addresses, or depend on alignment.
    return "harmless";
  }

  /** `side` is where the access went, or finds that out where it can. */
  #judgeBlock(unit: GuardedBlock, layout: Side, side: Side | (() => Side | undefined)): Conclusion {
    const { trials } = this;
    const suspect = { words: unit.words, home: unit.block };
    const shift = trials.shiftOf(unit, layout);
    const segment = unit.words.find((word) => word.kind !== "dangling")?.segment ?? unit.block;
    const { result, around } = this.#control(suspect, shift, segment);
    let blanked: ControlResult | undefined;
    let changesResult = false;
    // A write of the first byte's own value shows only against the second.
    for (const blank of result.hasFaulted ? [] : Object.values(this.plan.canaries)) {
      blanked = trials.control(suspect, shift, around, blank);
      changesResult ||= !blanked.hasFaulted && !blanked.isFaithful;
      if (blanked.hasFaulted || blanked.writes?.before || blanked.writes?.after) break;
    }
    const { before, after } = blanked?.writes ?? {};
    const isWrite = Boolean(before || after);
    const isSound = isWrite || this.#isSound(result);
    const isMisjudged =
      this.#ownership.areEnds(isSound ? unit.words : this.run.references, isSound, unit) ||
      this.#ownership.areBiased(unit.words, endOf(unit.block), unit.block);
    if (isMisjudged) return "again";
    if (!isSound && (result.hasFaulted || !this.#isSoundTogether(unit, shift, around))) {
      return this.#explainByMove(unit, shift);
    }

    const reached = isWrite
      ? SIDES.filter((it) => blanked!.writes![it])
      : this.#sidesRead(unit, around, typeof side === "string" ? side : side());
    const sides = reached.filter((it) => this.settings.sides.includes(it));
    if (sides.length === 0) return this.#leaveInPlace(unit.words, "other-side");
    const isRead = changesResult && trials.canCompareResults();
    const violations = sides.map((it) =>
      this.#report(
        "overruns",
        unit.words,
        this.#overrun(unit, it, blanked?.writes?.[it], isRead),
      )
    );
    return {
      type: "overruns",
      findings: violations.flatMap((it) => it.findings),
      words: unit.words,
    };
  }

  /** A fault in both layouts is an access far from the block, or one at each end. */
  #sidesRead(unit: GuardedBlock, around: Range, known: Side | undefined): Side[] {
    if (known) return [known];
    const { block, words } = unit;
    const faultsWithout = (side: Side): boolean => {
      const [start, end] = side === "after"
        ? [around.address, endOf(block)]
        : [block.address, endOf(around)];
      const shift = this.trials.shiftOf(unit, side);
      return this.trials.control({ words, home: block }, shift, {
        address: start,
        bytes: end - start,
      }).hasFaulted;
    };
    return !faultsWithout("after") ? ["before"] : faultsWithout("before") ? SIDES : ["after"];
  }

  /** `written` is in offsets from the block's start. */
  #overrun(
    { block }: GuardedBlock,
    side: Side,
    written: Range | undefined,
    isRead: boolean,
  ): Partial<Observed> {
    const touched = written ?? { address: side === "after" ? block.bytes : -1, bytes: 1 };
    const ends = [touched.address, endOf(touched) - 1];
    const [nearest, furthest] = side === "after" ? ends : ends.reverse();
    const neighbour = this.context.memory.neighbourAt(block.address + nearest) ??
      this.context.memory.neighbourAt(block.address + furthest);
    return {
      side,
      block: blockFacts(block),
      access: written ? "write" : isRead ? "read" : undefined,
      distance: written && (side === "after" ? furthest + 1 - block.bytes : -furthest),
      neighbour: neighbour && blockFacts(neighbour),
    };
  }

  /** A read that lands in the launch's own output sees it change only if that moves too. */
  #isSoundTogether(unit: GuardedBlock, shift: number, around: Range): boolean {
    const words = this.run.references.filter((word) =>
      unit.words.some((own) => own.offset === word.offset) ||
      word.kind === "block" && !isAmbiguous(this.run, word) &&
        word.block.address >= around.address && endOf(word.block) <= endOf(around)
    );
    return words.length > unit.words.length &&
      this.#isSound(this.trials.control({ words, home: unit.block }, shift, around));
  }

  /** The move itself changes what the kernel does. */
  #explainByMove(unit: GuardedBlock, shift: number): Conclusion {
    if (shift % FULL_ALIGNMENT !== 0 && this.#raiseAlignment()) return "again";
    const ambiguous = unit.words.filter((word) => isAmbiguous(this.run, word));
    if (ambiguous.length > 0 && this.#dismiss(ambiguous)) return "again";
    return this.#leaveInPlace(unit.words, "depends-on-address");
  }

  /** Returns whether the kernel does not dereference them. If so, they are no longer moved. */
  #dismiss(words: Reference[]): boolean {
    if (!this.#areUnused(words)) return false;
    this.facts.unusedOffsets.push(...words.map((word) => word.offset));
    return true;
  }

  /** Tries the near neighbourhood, and then the far one. Returns the last that was tried. */
  #control(
    suspect: Suspect,
    shift: number,
    centre: Range,
  ): { result: ControlResult; around: Range } {
    const widened = (by: number): Range => ({
      address: centre.address - by,
      bytes: centre.bytes + 2 * by,
    });
    const size = (range: Range): number =>
      this.context.locate(range).reduce((sum, it) => sum + it.bytes, 0);
    const [near, far] = [widened(NEAR_BYTES), widened(this.context.gapBytes)];
    const first = { result: this.trials.control(suspect, shift, near), around: near };
    if (!first.result.hasFaulted || size(far) === size(near)) return first;
    try {
      return { result: this.trials.control(suspect, shift, far), around: far };
    } catch (error) {
      if (error instanceof OutOfMemory) return first;
      throw error;
    }
  }

  #isSound(control: ControlResult): boolean {
    return !control.hasFaulted && (control.isFaithful || !this.trials.canCompareResults());
  }

  #areUnused(words: Reference[]): boolean {
    const effect = this.trials.invalidate(words);
    return effect === "ignored" || effect === "used" && !this.trials.canCompareResults();
  }

  #raiseAlignment(): boolean {
    if (this.plan.alignment >= FULL_ALIGNMENT) return false;
    this.facts.alignment = this.plan.alignment < VECTOR_ALIGNMENT
      ? VECTOR_ALIGNMENT
      : FULL_ALIGNMENT;
    return true;
  }

  #leaveInPlace(words: Reference[], reason: Omission): Conclusion {
    for (const { offset } of words) this.facts.leftInPlace[offset] = reason;
    return "again";
  }

  #report(
    type: Violation["type"],
    words: Reference[],
    details: Partial<Observed>,
  ): Violation {
    const word = words.find((it) => !isAmbiguous(this.run, it)) ?? words[0];
    const { index, offset } = argumentAt(this.run.kernel, word.offset)!;
    const argument = { index, offset, address: word.value };
    return { type, findings: [{ count: 1, ...factsOf(this.run), argument, ...details }], words };
  }
}
