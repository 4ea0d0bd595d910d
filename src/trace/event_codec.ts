/** A batch of events, back to back: what a ring yields and a frame holds. */
import { FieldReader, FieldWriter, type Header, MalformedEvent } from "./fields.ts";
import { decodeFields, encodeFields, type Event, OPERATION_IDS } from "./generated/operations.ts";

const HEADER_BYTES = 40;

type WithoutHeader<T> = T extends Event ? Omit<T, keyof Header> & Partial<Header> : never;

/** An event to be written. What its header leaves out is 0, or for `time` the previous event's. */
export type NewEvent = WithoutHeader<Event>;

/** Steps through a batch. Headers are cheap; fields are decoded only on request. */
export class BatchReader implements Header {
  readonly #fields: FieldReader;
  #start = 0;
  #next = 0;
  operation = 0;
  number: number;
  call = 0;
  duration = 0;
  thread = 0;
  stack = 0;
  status = 0;
  context = 0;

  /** `time` is that of the event before the batch. */
  constructor(private readonly batch: Uint8Array, firstNumber: number, public time: number) {
    this.#fields = new FieldReader(batch);
    this.number = firstNumber - 1;
  }

  /** Moves to the next event, or returns false at the end. */
  step(): boolean {
    const [start, fields] = [this.#next, this.#fields];
    if (start === this.batch.length) return false;
    fields.select(start, this.batch.length);
    const length = fields.u32();
    if (length < HEADER_BYTES || length > this.batch.length - start) {
      throw new MalformedEvent("an event has an impossible length");
    }
    this.#start = start;
    this.#next = start + length;
    this.number++;
    this.operation = fields.u16();
    this.call = fields.u16();
    this.time += fields.size();
    this.duration = fields.size();
    this.thread = fields.u32();
    this.stack = fields.u32();
    this.status = fields.i32();
    this.context = fields.u16();
    return true;
  }

  /** The current event. */
  decode(): Event {
    this.#fields.select(this.#start + HEADER_BYTES, this.#next);
    return decodeFields(this.operation, this.#fields, this);
  }
}

/** `time` is that of the event before the batch. */
export function encodeEvents(events: Iterable<NewEvent>, time: number): Uint8Array {
  const out = new FieldWriter();
  for (const event of events) {
    const start = out.length;
    const elapsed = Math.max((event.time ?? time) - time, 0);
    time += elapsed;
    out.u32(0);
    out.u16(OPERATION_IDS[event.op]);
    out.u16(event.call ?? 0);
    out.size(elapsed);
    out.size(event.duration ?? 0);
    out.u32(event.thread ?? 0);
    out.u32(event.stack ?? 0);
    out.i32(event.status ?? 0);
    out.u16(event.context ?? 0);
    out.u16(0);
    encodeFields(event as Event, out);
    out.patchU32(start, out.length - start);
  }
  return out.written();
}
