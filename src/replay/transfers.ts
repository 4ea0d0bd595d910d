/** Uploads, copies and fills. */
import {
  type Device,
  type Extent,
  type Fill,
  linear,
  oneRow,
  type Pitched,
} from "../../ffi/device.ts";
import type { Range } from "../regions/mod.ts";
import {
  type CopyEvent,
  type FillEvent,
  MissingPayload,
  type Payloads,
  type UploadEvent,
} from "../trace/mod.ts";
import type { Pointers } from "./pointers.ts";
import type { Lane, Streams } from "./streams.ts";

type WithSource = Extent & Pick<CopyEvent, "source" | "sourcePitch" | "sourceLayerPitch">;
type WithTarget = Extent & Pick<CopyEvent, "target" | "targetPitch" | "targetLayerPitch">;

export function sourceOf(event: WithSource): Pitched {
  return { address: event.source, pitch: event.sourcePitch, layerPitch: event.sourceLayerPitch };
}

export function targetOf(event: WithTarget): Pitched {
  return { address: event.target, pitch: event.targetPitch, layerPitch: event.targetLayerPitch };
}

/** From an end's first byte to its last. */
export function spanOf(
  { address, pitch, layerPitch }: Pitched,
  { width, rows, layers }: Extent,
): Range {
  return { address, bytes: (layers - 1) * layerPitch + (rows - 1) * pitch + width };
}

export const sourceSpanOf = (event: WithSource): Range => spanOf(sourceOf(event), event);

export const volumeOf = ({ width, rows, layers }: Extent): number => width * rows * layers;

/** What an event reads and writes on the device, in recorded addresses. */
export function spansOf(
  event: UploadEvent | CopyEvent | FillEvent,
): { read?: Range; written: Range } {
  const written = event.op === "fill" ? { ...event, layers: 1, targetLayerPitch: 0 } : event;
  return {
    read: event.op === "copy" ? sourceSpanOf(event) : undefined,
    written: spanOf(targetOf(written), written),
  };
}

export class Transfers {
  constructor(
    private readonly device: Device,
    private readonly pointers: Pointers,
    private readonly streams: Streams,
    private readonly payloads: Payloads,
  ) {}

  /** An end of a copy, at replay's address. */
  place(end: Pitched, extent: Extent): Pitched {
    return { ...end, address: this.pointers.resolve(spanOf(end, extent)) };
  }

  placeFill({ target: address, targetPitch: pitch, width, rows, element, value }: FillEvent): Fill {
    const target = this.place({ address, pitch, layerPitch: 0 }, { width, rows, layers: 1 });
    return { target, width, rows, element: element || 1, value };
  }

  upload(event: UploadEvent, lane: Lane): void {
    const { content } = event;
    if (content.bytes !== volumeOf(event)) throw new MissingPayload("its data has the wrong size");
    const target = this.place(targetOf(event), event);
    if (content.bytes !== event.width) {
      this.device.upload(target, event, this.payloads.read(content), this.streams.use(lane));
    } else {
      let { address } = target;
      // Libraries pass pointers to their kernels through globals, as they do through arguments.
      const isGlobal = this.pointers.isInGlobal(event.target);
      for (const recorded of this.payloads.pieces(content)) {
        const piece = isGlobal ? this.pointers.translateArguments(recorded).parameters : recorded;
        this.device.upload(linear(address), oneRow(piece.length), piece, this.streams.use(lane));
        address += piece.length;
      }
    }
    if (event.blocking) this.streams.wait(lane);
  }

  copy(event: CopyEvent, lane: Lane): void {
    if (volumeOf(event) === 0) return;
    const [source, target] = [
      this.place(sourceOf(event), event),
      this.place(targetOf(event), event),
    ];
    this.device.copy(source, target, event, this.streams.use(lane));
  }

  fill(event: FillEvent, lane: Lane): void {
    if (event.width * event.rows === 0) return;
    const fill = this.placeFill(event);
    this.device.fill(fill, this.streams.use(lane));
  }

  /** Waits for the lane, and returns the bytes at one of replay's addresses. */
  download(source: Pitched, extent: Extent, lane: Lane): Uint8Array {
    const bytes = new Uint8Array(volumeOf(extent));
    this.streams.use(lane);
    this.streams.wait(lane);
    this.device.select(lane.ordinal);
    this.device.download(source, extent, bytes, lane.handle);
    return bytes;
  }
}
