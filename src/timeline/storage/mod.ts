/**
 * Lists that may be larger than memory, so that a timeline of any length fits in a fixed amount.
 *
 * @module
 */
export { type Columns, list, number, shared, struct, text, wideNumber } from "./codecs.ts";
export { sorted } from "./sort.ts";
export { type Codec, Table } from "./table.ts";
