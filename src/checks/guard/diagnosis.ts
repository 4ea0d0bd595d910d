/**
 * Works out why a shadow run went wrong. Either the program has a bug, or the guard has changed a word
 * that was no pointer, and a control run tells the two apart. Each call ends in a finding or a lesson.
 */
import {
  argumentAt,
  blockFacts,
  endOf,
  type Finding,
  type Reference,
  type Side,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import { type KernelRun, OutOfMemory, type Workbench } from "../../replay/mod.ts";
import { factsOf, type Lessons } from "../ledger.ts";
import type { CheckOptions } from "../options.ts";
import type { Fault } from "../protocol.ts";
import type { ControlResult, Laboratory, Suspect } from "./laboratory.ts";
import { Ownership } from "./ownership.ts";
import { FULL_ALIGNMENT, type GuardPlan, isDoubtful, type Unit } from "./plan.ts";
import { SIDES } from "./shadow.ts";

const VECTOR_ALIGNMENT = 16;
const ELEMENT_ALIGNMENT = 4;
/** A control run first copies this much around a segment, and then all that the guard's gap covers. */
const NEAR_BYTES = 32 << 20;

export type Symptom =
  | { kind: "fault"; fault: Fault }
  | { kind: "canary"; unit: Unit; side: Side }
  | { kind: "difference" };

/** Findings, and the words to leave alone so that the launch's other blocks can be checked. */
export interface Conviction {
  findings: Finding<number>[];
  words: Reference[];
}

/** `again` has changed the lessons. `harmless` lets the shadow runs stand. */
export type Verdict = Conviction | "again" | "harmless";

export class Diagnosis {
  readonly #ownership: Ownership;

  constructor(
    private readonly bench: Workbench,
    private readonly laboratory: Laboratory,
    private readonly run: KernelRun,
    private readonly plan: GuardPlan,
    private readonly checks: CheckOptions,
    private readonly lessons: Lessons,
  ) {
    this.#ownership = new Ownership(bench, laboratory, run, lessons);
  }

  explain(symptom: Symptom): Verdict {
    switch (symptom.kind) {
      case "canary":
        return this.#judgeUnit(symptom.unit, symptom.side, symptom.side);
      case "difference":
        return this.#explainDifference();
      case "fault":
        if (symptom.fault.isMisaligned && this.#raiseAlignment()) return "again";
        return this.#blamePoison() ?? this.#dismissDoubtfulWords() ?? this.#blameUnit();
    }
  }

  #blamePoison(): Verdict | undefined {
    const { laboratory, lessons } = this;
    const presumedDead = this.plan.poisoned.filter((word) => word.kind !== "stray");
    if (presumedDead.length > 0 && laboratory.poison(presumedDead) === "followed") {
      Object.assign(lessons, { doubtfulWords: "live", deadOffsets: [] });
      return "again";
    }
    const strays = this.plan.poisoned.filter((word) => word.kind === "stray");
    const word = strays.find((it) => laboratory.poison([it]) === "followed");
    if (!word) return undefined;
    if (!this.checks.strict) return this.#leaveAlone([word], "in no live block");

    const aliases = this.run.references.filter((it) =>
      it.kind === "stray" && it.around.address === word.around.address
    );
    const home = { address: word.value, bytes: 1 };
    const isSound = this.bench.locate(home).length === 0 ||
      this.#isSound(this.#control({ words: aliases, home }, 0, word.around).result);
    const isMisread = this.#ownership.areEnds([word], isSound) ||
      this.#ownership.areBiased([word], endOf(word.around), word.freed);
    if (isMisread) return "again";
    if (!isSound) return this.#leaveAlone([word], "a word that is computed with, not followed");
    const block = word.freed && blockFacts(word.freed);
    const holder = this.bench.blockAt(word.value);
    return this.#convict("use-after-free", [
      word,
      ...aliases.filter((it) => it !== word && it.value === word.value),
    ], {
      block,
      neighbour: holder && blockFacts(holder),
    });
  }

  #dismissDoubtfulWords(): Verdict | undefined {
    const doubtful = this.plan.units.flatMap((unit) => unit.words).filter((word) =>
      isDoubtful(this.run, word)
    );
    if (doubtful.length === 0 || this.lessons.doubtfulWords !== "untested") return undefined;
    if (!this.#areDead(doubtful)) return void (this.lessons.doubtfulWords = "live");
    this.lessons.doubtfulWords = "dead";
    return "again";
  }

  #blameUnit(): Verdict {
    const { laboratory } = this;
    for (const unit of this.plan.units) {
      const faults = (layout: Side): boolean => laboratory.guard(unit, layout) !== undefined;
      if (faults("after")) {
        return this.#judgeUnit(unit, "after", () => faults("before") ? undefined : "after");
      }
      if (faults("before")) return this.#judgeUnit(unit, "before", "before");
    }
    // Each block has now been guarded alone, on both sides, with no fault.
    return "harmless";
  }

  #explainDifference(): Verdict {
    const { laboratory, plan, lessons } = this;
    if (laboratory.isNondeterministic()) {
      lessons.isNondeterministic = true;
      if (plan.alignment !== VECTOR_ALIGNMENT) return "harmless";
      // No comparison can show what it reads, so the slack is taken away where the kernel allows.
      lessons.alignment = ELEMENT_ALIGNMENT;
      return "again";
    }
    for (const side of this.checks.sides) {
      const withSlack = plan.units.filter((unit) => laboratory.placementOf(unit).slack[side] > 0);
      if (withSlack.length === 0 || !laboratory.readsSlack(withSlack, side)) continue;
      const unit = withSlack.length === 1
        ? withSlack[0]
        : withSlack.find((it) => laboratory.readsSlack([it], side));
      if (unit) return this.#judgeUnit(unit, side, side);
    }
    // The results hold addresses, or depend on alignment.
    return "harmless";
  }

  /** `side` is where the access went, or finds that out where it can. */
  #judgeUnit(unit: Unit, layout: Side, side: Side | (() => Side | undefined)): Verdict {
    const { laboratory } = this;
    const suspect = { words: unit.words, home: unit.block };
    const shift = laboratory.placementOf(unit).at[layout] - unit.range.address;
    const segment = unit.words.find((word) => word.kind !== "stray")?.segment ?? unit.block;
    const { result, around } = this.#control(suspect, shift, segment);
    let blanked: ControlResult | undefined;
    let changesResult = false;
    // A write of the first byte's own value shows only against the second.
    for (const blank of result.hasFaulted ? [] : Object.values(this.plan.canaries)) {
      blanked = laboratory.control(suspect, shift, around, blank);
      changesResult ||= !blanked.hasFaulted && !blanked.isFaithful;
      if (blanked.hasFaulted || blanked.writes?.before || blanked.writes?.after) break;
    }
    const { before, after } = blanked?.writes ?? {};
    const isWrite = Boolean(before || after);
    const isSound = isWrite || this.#isSound(result);
    const isMisread =
      this.#ownership.areEnds(isSound ? unit.words : this.run.references, isSound, unit) ||
      this.#ownership.areBiased(unit.words, endOf(unit.block), unit.block);
    if (isMisread) return "again";
    if (!isSound && (result.hasFaulted || !this.#isSoundTogether(unit, shift, around))) {
      return this.#acquit(unit, shift);
    }

    const reached = isWrite
      ? SIDES.filter((it) => blanked!.writes![it])
      : this.#sidesRead(unit, around, typeof side === "string" ? side : side());
    const sides = reached.filter((it) => this.checks.sides.includes(it));
    if (sides.length === 0) return this.#leaveAlone(unit.words, "a fault on the other side");
    const isRead = changesResult && !laboratory.isNondeterministic();
    const convictions = sides.map((it) =>
      this.#convict(
        "out-of-bounds",
        unit.words,
        this.#overrun(unit, it, blanked?.writes?.[it], isRead),
      )
    );
    return { findings: convictions.flatMap((it) => it.findings), words: unit.words };
  }

  /** A fault in both layouts is an access far from the block, or one at each end. */
  #sidesRead(unit: Unit, around: Range, known: Side | undefined): Side[] {
    if (known) return [known];
    const { block, range, words } = unit;
    const faultsWithout = (side: Side): boolean => {
      const [start, end] = side === "after"
        ? [around.address, endOf(block)]
        : [block.address, endOf(around)];
      const shift = this.laboratory.placementOf(unit).at[side] - range.address;
      return this.laboratory.control({ words, home: block }, shift, {
        address: start,
        bytes: end - start,
      }).hasFaulted;
    };
    return !faultsWithout("after") ? ["before"] : faultsWithout("before") ? SIDES : ["after"];
  }

  /** `written` is in offsets from the block's start. */
  #overrun(
    { block }: Unit,
    side: Side,
    written: Range | undefined,
    isRead: boolean,
  ): Partial<Finding<number>> {
    const touched = written ?? { address: side === "after" ? block.bytes : -1, bytes: 1 };
    const ends = [touched.address, endOf(touched) - 1];
    const [nearest, furthest] = side === "after" ? ends : ends.reverse();
    const neighbour = this.bench.blockAt(block.address + nearest) ??
      this.bench.blockAt(block.address + furthest);
    return {
      side,
      block: blockFacts(block),
      access: written ? "write" : isRead ? "read" : undefined,
      distance: written && (side === "after" ? furthest + 1 - block.bytes : -furthest),
      neighbour: neighbour && blockFacts(neighbour),
    };
  }

  /** A read that lands in the launch's own output sees it change only if that moves too. */
  #isSoundTogether(unit: Unit, shift: number, around: Range): boolean {
    const words = this.run.references.filter((word) =>
      unit.words.some((own) => own.offset === word.offset) ||
      word.kind === "block" && !isDoubtful(this.run, word) &&
        word.block.address >= around.address && endOf(word.block) <= endOf(around)
    );
    return words.length > unit.words.length &&
      this.#isSound(this.laboratory.control({ words, home: unit.block }, shift, around));
  }

  /** The move itself changes what the kernel does. */
  #acquit(unit: Unit, shift: number): Verdict {
    if (shift % FULL_ALIGNMENT !== 0 && this.#raiseAlignment()) return "again";
    const doubtful = unit.words.filter((word) => isDoubtful(this.run, word));
    if (doubtful.length === 0 || !this.#areDead(doubtful)) {
      return this.#leaveAlone(unit.words, "moving a block changes what the kernel does");
    }
    this.lessons.deadOffsets.push(...doubtful.map((word) => word.offset));
    return "again";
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
      this.bench.locate(range).reduce((sum, it) => sum + it.bytes, 0);
    const [near, far] = [widened(NEAR_BYTES), widened(this.bench.gapBytes)];
    const first = { result: this.laboratory.control(suspect, shift, near), around: near };
    if (!first.result.hasFaulted || size(far) === size(near)) return first;
    try {
      return { result: this.laboratory.control(suspect, shift, far), around: far };
    } catch (error) {
      if (error instanceof OutOfMemory) return first;
      throw error;
    }
  }

  #isSound(control: ControlResult): boolean {
    return !control.hasFaulted && (control.isFaithful || this.laboratory.isNondeterministic());
  }

  #areDead(words: Reference[]): boolean {
    const effect = this.laboratory.poison(words);
    return effect === "ignored" || effect === "used" && this.laboratory.isNondeterministic();
  }

  #raiseAlignment(): boolean {
    if (this.plan.alignment >= FULL_ALIGNMENT) return false;
    this.lessons.alignment = this.plan.alignment < VECTOR_ALIGNMENT
      ? VECTOR_ALIGNMENT
      : FULL_ALIGNMENT;
    return true;
  }

  #leaveAlone(words: Reference[], reason: string): Verdict {
    for (const { offset } of words) this.lessons.leftAlone[offset] = reason;
    return "again";
  }

  #convict(
    kind: Finding["kind"],
    words: Reference[],
    details: Partial<Finding<number>>,
  ): Conviction {
    const word = words.find((it) => !isDoubtful(this.run, it)) ?? words[0];
    const { index, offset } = argumentAt(this.run.kernel, word.offset)!;
    const argument = { index, offset, address: word.value };
    return { findings: [{ kind, count: 1, ...factsOf(this.run), argument, ...details }], words };
  }
}
