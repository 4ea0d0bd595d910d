/** Numbers the flows of a trace, and hands each of their ends to its row. */
import { compareText, runsOf } from "../collections.ts";
import { number, shared, sorted, struct, Table, text, wideNumber } from "../storage/mod.ts";

export interface FlowEnd {
  flow: number;
  time: bigint;
}

/** Until all ends are known, `flow` is the place among them of this one, and then of its flow's first. */
type RowEnd<Row> = FlowEnd & { row: Row };
type NamedEnd<Row> = RowEnd<Row> & { scope: string; id: number };

export class Flows<Row> {
  readonly #ends = new Table(struct<NamedEnd<Row>>({
    flow: number(),
    time: wideNumber(),
    row: shared(),
    scope: text(),
    id: number(),
  }));

  add(category: string, name: string, row: Row, time: bigint): void {
    const id = Number(name);
    const isNumber = Number.isFinite(id) && `${id}` === name;
    const scope = isNumber ? category : `${category} ${name}`;
    this.#ends.push({ flow: this.#ends.length, time, row, scope, id: isNumber ? id : -1 });
  }

  /** Once only. Flows count from 1 in the order of their first ends. One with a single end is none. */
  *numbered(): Generator<RowEnd<Row>> {
    using byFirstEnd = sorted(
      this.#grouped(),
      struct<RowEnd<Row>>({ flow: number(), time: wideNumber(), row: shared() }),
      (a, b) => a.flow - b.flow,
    );
    let flow = 0;
    for (const ends of runsOf(byFirstEnd, (a, b) => a.flow === b.flow)) {
      flow++;
      if (ends.length > 1) yield* ends.map(({ row, time }) => ({ flow, time, row }));
    }
  }

  *#grouped(): Generator<RowEnd<Row>> {
    const byName = (a: NamedEnd<Row>, b: NamedEnd<Row>): number =>
      compareText(a.scope, b.scope) || a.id - b.id;
    using together = sorted(this.#ends, this.#ends.codec, byName);
    this.#ends[Symbol.dispose]();
    for (const ends of runsOf(together, (a, b) => byName(a, b) === 0)) {
      yield* ends.map(({ row, time }) => ({ flow: ends[0].flow, time, row }));
    }
  }
}
