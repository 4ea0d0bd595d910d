/** Uploads, copies and fills. */
import {
  type Device,
  type Extent,
  type Fill,
  linear,
  oneRow,
  type Pitched,
  type WordChange,
} from "../../../ffi/device.ts";
import { sourceOf, spanOf, targetOf, volumeOf } from "../../model/mod.ts";
import {
  type CopyEvent,
  type FillEvent,
  MissingPayload,
  type Payloads,
  type RecordedAddress,
  type ReduceValueEvent,
  type UploadEvent,
} from "../../trace/mod.ts";
import type { DeviceStream, Streams } from "../streams/streams.ts";
import type { Pointers } from "./pointers.ts";

export class Transfers {
  constructor(
    private readonly device: Device,
    private readonly pointers: Pointers,
    private readonly streams: Streams,
    private readonly payloads: Payloads,
  ) {}

  /** An end of a copy, at replay's address. */
  place(end: Pitched<RecordedAddress>, extent: Extent): Pitched {
    return { ...end, address: this.pointers.resolve(spanOf(end, extent)) };
  }

  placeFill({ target: address, targetPitch: pitch, width, rows, element, value }: FillEvent): Fill {
    const target = this.place({ address, pitch, layerPitch: 0 }, { width, rows, layers: 1 });
    return { target, width, rows, element: element || 1, value };
  }

  placeReduction({ target: address, bytes, value, reduction }: ReduceValueEvent): WordChange {
    return { address: this.pointers.resolve({ address, bytes }), bytes, value, reduction };
  }

  upload(event: UploadEvent, deviceStream: DeviceStream): void {
    const { content } = event;
    if (content.bytes !== volumeOf(event)) throw new MissingPayload("its data has the wrong size");
    const target = this.place(targetOf(event), event);
    if (content.bytes !== event.width) {
      this.device.upload(
        target,
        event,
        this.payloads.read(content),
        this.streams.use(deviceStream),
      );
    } else {
      let { address } = target;
      // Libraries pass pointers to their kernels through globals, as they do through arguments.
      const isGlobal = this.pointers.isInGlobal(event.target);
      for (const recorded of this.payloads.pieces(content)) {
        const piece = isGlobal ? this.pointers.translateArguments(recorded).parameters : recorded;
        this.device.upload(
          linear(address),
          oneRow(piece.length),
          piece,
          this.streams.use(deviceStream),
        );
        address += piece.length;
      }
    }
    if (event.blocking) this.streams.wait(deviceStream);
  }

  copy(event: CopyEvent, deviceStream: DeviceStream): void {
    if (volumeOf(event) === 0) return;
    const [source, target] = [
      this.place(sourceOf(event), event),
      this.place(targetOf(event), event),
    ];
    this.device.copy(source, target, event, this.streams.use(deviceStream));
  }

  fill(event: FillEvent, deviceStream: DeviceStream): void {
    if (event.width * event.rows === 0) return;
    const fill = this.placeFill(event);
    this.device.fill(fill, this.streams.use(deviceStream));
  }

  reduce(event: ReduceValueEvent, deviceStream: DeviceStream): void {
    const change = this.placeReduction(event);
    this.device.changeWord(change, this.streams.use(deviceStream));
  }

  /** Waits for the deviceStream, and returns the bytes at one of replay's addresses. */
  download(
    source: Pitched,
    extent: Extent,
    deviceStream: DeviceStream,
    bytes: Uint8Array = new Uint8Array(volumeOf(extent)),
  ): Uint8Array {
    this.streams.use(deviceStream);
    this.streams.wait(deviceStream);
    this.device.select(deviceStream.ordinal);
    this.device.download(source, extent, bytes, deviceStream.handle);
    return bytes;
  }
}
