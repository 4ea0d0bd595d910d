/** The parts of a trace in which results went wrong. Only those are traced launch by launch. */

/** Its fields are events. */
export interface Span {
  /** The tensors were still finite here. */
  from: number;
  /** By here, one was not. */
  seenBy: number;
  /** They were finite again here. */
  until: number;
}

export const END = Number.MAX_SAFE_INTEGER;

/** With more events than this between `from` and `seenBy`, another replay is faster than saving each launch's memory. */
const MAX_SHORT_EVENTS = 50_000;

export function isSeenSoon({ from, seenBy }: Span): boolean {
  return seenBy - from <= MAX_SHORT_EVENTS;
}

/** Makes spans from scans of all live tensors, and from the results between those. */
export class SpanFinder {
  readonly #ended: Span[] = [];
  #from = 0;
  #seenBy: number | undefined;
  #hasBadResult = false;

  get spans(): Span[] {
    const open = { from: this.#from, seenBy: this.#seenBy!, until: END };
    return this.#hasBadResult ? [...this.#ended, open] : this.#ended;
  }

  noteScan(event: number, isFinite: boolean): void {
    if (!isFinite) {
      this.#seenBy ??= event;
      return;
    }
    if (this.#hasBadResult) {
      this.#ended.push({ from: this.#from, seenBy: this.#seenBy!, until: event });
    }
    [this.#from, this.#seenBy, this.#hasBadResult] = [event, undefined, false];
  }

  noteBadResult(event: number): void {
    this.#seenBy ??= event;
    this.#hasBadResult = true;
  }
}

export interface PlannedSpan extends Pick<Span, "from" | "until"> {
  /** Launches up to this event are examined as they are traced. */
  examineUntil: number;
}

/**
 * Starts each span a whole step early, in which a workspace with no type is seen to give finite
 * results. Launches are examined in the first span and the last, since those between are most often
 * steps that a gradient scaler skips.
 */
export function planned(spans: Span[], stepStarts: number[]): PlannedSpan[] {
  let step = 0;
  return spans.map((span, index) => {
    while (stepStarts[step] <= span.from) step++;
    const isExamined = (index === 0 || index === spans.length - 1) && isSeenSoon(span);
    return {
      from: stepStarts[step - 2] ?? 0,
      until: span.until,
      examineUntil: isExamined ? endOfStep(span.seenBy, stepStarts) : 0,
    };
  });
}

/** The event itself if the program has no steps. */
function endOfStep(event: number, stepStarts: number[]): number {
  return stepStarts.length === 0 ? event : stepStarts.find((it) => it > event) ?? END;
}
