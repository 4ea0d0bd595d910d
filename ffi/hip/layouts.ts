/** CUDA's structures, as ffi/cuda builds them, laid out again for HIP. */
import {
  BY_ADDRESSES,
  HIP_MEMCPY3D,
  hipKernelNodeParams,
  hipMemcpy3DParms,
  hipMemsetParams,
  hipPitchedPtr,
} from "../generated/hip_abi.ts";

/** What a call takes for a pointer. Here it is always a typed array. */
export type Buffer = AllowSharedBufferSource | null;
/** Where the bytes go, where they are in CUDA's structure, and how many there are. */
type Move = [to: number, from: number, bytes: number];

/** In a `CUDA_MEMCPY3D`: the start of each side, places within a side, and the extent. */
const CUDA_COPY = { source: 0, target: 88, device: 48, pitch: 72, rows: 80, extent: 176 };

export function viewOf(buffer: Buffer): DataView {
  const { buffer: whole, byteOffset, byteLength } = buffer as ArrayBufferView;
  return new DataView(whole, byteOffset, byteLength);
}

function rearranged(from: Buffer, bytes: number, moves: Move[]): Uint8Array<ArrayBuffer> {
  const [{ buffer, byteOffset }, result] = [viewOf(from), new Uint8Array(bytes)];
  for (const [to, at, length] of moves) {
    result.set(new Uint8Array(buffer, byteOffset + at, length), to);
  }
  return result;
}

/** CUDA's has a spare word before each pitch. */
export function driverCopy(copy: Buffer): Uint8Array<ArrayBuffer> {
  const { at, bytes } = HIP_MEMCPY3D;
  const side = (to: number, from: number): Move[] => [
    [to, from, at.srcPitch],
    [to + at.srcPitch, from + CUDA_COPY.pitch, 16],
  ];
  return rearranged(copy, bytes, [
    ...side(at.srcXInBytes, CUDA_COPY.source),
    ...side(at.dstXInBytes, CUDA_COPY.target),
    [at.WidthInBytes, CUDA_COPY.extent, 24],
  ]);
}

/** For a copy between device addresses. */
export function pitchedCopy(copy: Buffer): Uint8Array<ArrayBuffer> {
  const [{ at, bytes }, pointer] = [hipMemcpy3DParms, hipPitchedPtr.at];
  const side = (to: number, from: number): Move[] => [
    [to + pointer.ptr, from + CUDA_COPY.device, 8],
    [to + pointer.pitch, from + CUDA_COPY.pitch, 8],
    [to + pointer.xsize, CUDA_COPY.extent, 8],
    [to + pointer.ysize, from + CUDA_COPY.rows, 8],
  ];
  const result = rearranged(copy, bytes, [
    ...side(at.srcPtr, CUDA_COPY.source),
    ...side(at.dstPtr, CUDA_COPY.target),
    [at.extent, CUDA_COPY.extent, 24],
  ]);
  result[at.kind] = BY_ADDRESSES;
  return result;
}

export function fillParameters(fill: Buffer): Uint8Array<ArrayBuffer> {
  const { at, bytes } = hipMemsetParams;
  return rearranged(fill, bytes, [
    [at.dst, 0, 8],
    [at.pitch, 8, 8],
    [at.value, 16, 4],
    [at.elementSize, 20, 4],
    [at.width, 24, 8],
    [at.height, 32, 8],
  ]);
}

export function kernelParameters(node: Buffer): Uint8Array<ArrayBuffer> {
  const { at, bytes } = hipKernelNodeParams;
  return rearranged(node, bytes, [
    [at.func, 0, 8],
    [at.gridDim, 8, 12],
    [at.blockDim, 20, 12],
    [at.sharedMemBytes, 32, 4],
    [at.kernelParams, 40, 8],
  ]);
}
