/**
 * Explains all of a long trace's differing readbacks from its start. The device looks for
 * nondeterminism up to the first of them, and from there the taint spreads on the host alone. That
 * taints no more than the device would have, so what it leaves unexplained is worth a whole pass.
 */
import type { Survey } from "../../model/mod.ts";
import { dryRun, type KernelRun, type Replayer, sourceSpanOf } from "../../replay/mod.ts";
import type { Chunk, Event } from "../../trace/mod.ts";
import type { Passes } from "../protocol.ts";
import { Determinism } from "./determinism.ts";
import type { PassInspector } from "./pass.ts";

export class Forecast implements PassInspector<"forecast"> {
  readonly wantsReferences = true;
  readonly #determinism: Determinism;
  readonly #reached: Passes["forecast"]["answer"]["reached"] = [];

  constructor(
    private readonly replayer: Replayer,
    private readonly input: { chunk: Chunk; survey: Survey },
    private readonly until: number,
  ) {
    this.#determinism = new Determinism(replayer, { thoroughUntil: 0, differing: [] });
  }

  launch(run: KernelRun, execute: () => void): void {
    this.#determinism.launch(run, execute);
  }

  event(event: Event): void {
    this.#determinism.event(event);
    if (event.op !== "readback" || event.status !== 0) return;
    const span = sourceSpanOf(event);
    if (this.#determinism.excuses(span)) this.#reached.push([event.number, span.address]);
  }

  isDone({ number }: Event): boolean {
    return number > this.until;
  }

  finish(): void {
    if (this.#determinism.answer().length === 0) return;
    dryRun({ ...this.input, model: this.replayer.model }, this.until, {
      launch: (references) => this.#determinism.foresee(references),
      event: (event) => this.event(event),
    });
  }

  answer(): Passes["forecast"]["answer"] {
    return { sources: this.#determinism.answer(), reached: this.#reached };
  }
}
