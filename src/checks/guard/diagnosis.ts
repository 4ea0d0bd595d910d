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
import { blockEndingAt, type GuardPlan, isDoubtful, type Unit } from "./plan.ts";
import type { ControlResult, Laboratory, Suspect } from "./laboratory.ts";
import { CANARIES } from "./shadow.ts";
import { factsOf, type Lessons } from "../ledger.ts";
import type { CheckOptions } from "../options.ts";
import type { Fault } from "../protocol.ts";

/** What the driver promises for an allocation. */
const FULL_ALIGNMENT = 256;
/** A control run first copies this much around a segment, and then all that the guard's gap covers. */
const NEAR_BYTES = 32 << 20;

export type Symptom =
  | { kind: "fault"; fault: Fault }
  | { kind: "canary"; unit: Unit; side: Side }
  | { kind: "difference" };

/** A finding, and the words to leave alone so that the launch's other blocks can be checked. */
export interface Conviction {
  finding: Finding<number>;
  words: Reference[];
}

/** `again` has changed the lessons. `harmless` lets the shadow runs stand. */
export type Verdict = Conviction | "again" | "harmless";

export class Diagnosis {
  constructor(
    private readonly bench: Workbench,
    private readonly laboratory: Laboratory,
    private readonly run: KernelRun,
    private readonly plan: GuardPlan,
    private readonly checks: CheckOptions,
    private readonly lessons: Lessons,
  ) {}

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

    // One past a live block is also the start of what lay next to it.
    const [range] = word.endOf ? this.bench.locate(word.endOf) : [];
    if (
      word.endOf && range && !laboratory.guard({ block: word.endOf, range, words: [word] }, "after")
    ) {
      return this.#takeAsEnds([word]) ?? this.#leaveAlone([word], "an end pointer");
    }
    const home = { address: word.value, bytes: 1 };
    const isMapped = this.bench.locate(home).length > 0;
    if (isMapped && !this.#isSound(this.#control({ words: [word], home }, 0, word.around).result)) {
      return this.#takeAsEnds(word.endOf ? [word] : []) ??
        this.#leaveAlone([word], "a word that is computed with, not followed");
    }
    const block = word.freed && blockFacts(word.freed);
    const holder = this.bench.blockAt(word.value);
    return this.#convict("use-after-free", [word], {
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
      return "harmless";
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
    // A write of the first byte's own value shows only against the second.
    for (const blank of result.hasFaulted ? [] : Object.values(CANARIES)) {
      blanked = laboratory.control(suspect, shift, around, blank);
      if (blanked.hasFaulted || blanked.writes?.before || blanked.writes?.after) break;
    }
    const { before, after } = blanked?.writes ?? {};
    // A write into a neighbour that is an argument too makes the results differ.
    if (!before && !after && !this.#isSound(result)) return this.#acquit(unit, shift);

    const findSide = (): Side => {
      const lower = { address: around.address, bytes: endOf(unit.block) - around.address };
      const known = typeof side === "string" ? side : side();
      return known ?? (laboratory.control(suspect, shift, lower).hasFaulted ? "after" : "before");
    };
    const found = after && this.checks.sides.includes("after")
      ? "after"
      : before
      ? "before"
      : findSide();
    if (!this.checks.sides.includes(found)) {
      return this.#leaveAlone(unit.words, "a fault on the other side");
    }

    const written = found === "after" ? after : before;
    const { address, bytes } = unit.block;
    const nearest = found === "after"
      ? written?.address ?? bytes
      : written
      ? endOf(written) - 1
      : -1;
    const furthest = written && (found === "after" ? endOf(written) - 1 : written.address);
    const neighbour = this.bench.blockAt(address + nearest) ??
      (written && this.bench.blockAt(address + furthest!));
    return this.#convict("out-of-bounds", unit.words, {
      side: found,
      block: blockFacts(unit.block),
      access: written
        ? "write"
        : blanked && !blanked.hasFaulted && !blanked.isFaithful
        ? "read"
        : undefined,
      distance: written && (found === "after" ? furthest! + 1 - bytes : -furthest!),
      neighbour: neighbour && blockFacts(neighbour),
    });
  }

  /** The move itself changes what the kernel does. */
  #acquit(unit: Unit, shift: number): Verdict {
    const { references } = this.run;
    const ends = references.filter((word) => {
      const ended = blockEndingAt(word, references);
      return ended && (ended.block === unit.block || unit.words.includes(word));
    });
    if (this.#takeAsEnds(ends)) return "again";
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

  /** Undefined if that has been tried already. */
  #takeAsEnds(words: Reference[]): Verdict | undefined {
    const fresh = words.map((word) => word.offset).filter((it) =>
      !this.lessons.endOffsets.includes(it)
    );
    this.lessons.endOffsets.push(...fresh);
    return fresh.length > 0 ? "again" : undefined;
  }

  #raiseAlignment(): boolean {
    if (this.plan.alignment >= FULL_ALIGNMENT) return false;
    this.lessons.alignment = FULL_ALIGNMENT;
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
    return { finding: { kind, count: 1, ...factsOf(this.run), argument, ...details }, words };
  }
}
