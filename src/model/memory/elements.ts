/** The values of a tensor's elements. A complex number counts as two. */
import type { Tensor } from "../../trace/mod.ts";

/** A byte buffer may be viewed as any type, so its own says nothing about its contents. */
export function isNumeric(tensor: Tensor | undefined): tensor is Tensor {
  return tensor !== undefined && tensor.dtype !== "uint8" && tensor.dtype !== "float4_e2m1fn_x2";
}

/** `special` gives the value of a byte that the formula does not. */
function float8(
  mantissaBits: number,
  bias: number,
  special: (byte: number) => number | undefined,
): (bytes: Uint8Array) => Float32Array {
  const values = Float32Array.from({ length: 256 }, (_, byte) => {
    const exponent = (byte & 0x7f) >> mantissaBits;
    const fraction = byte % 2 ** mantissaBits / 2 ** mantissaBits;
    const size = exponent === 0
      ? fraction * 2 ** (1 - bias)
      : (1 + fraction) * 2 ** (exponent - bias);
    return (byte & 0x80 ? -1 : 1) * (special(byte) ?? size);
  });
  return (bytes) => {
    const decoded = new Float32Array(bytes.length);
    for (let at = 0; at < bytes.length; at++) decoded[at] = values[bytes[at]];
    return decoded;
  };
}

/** Here and above, a loop is several times as fast as `map`. */
function bfloat16(bytes: Uint8Array): Float32Array {
  const words = new Uint32Array(viewedAs(Uint16Array)(bytes));
  for (let at = 0; at < words.length; at++) words[at] <<= 16;
  return new Float32Array(words.buffer);
}

const nanAt = (...codes: number[]) => (byte: number) => codes.includes(byte) ? NaN : undefined;

interface ArrayOf<T> {
  BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike, offset: number, length: number): T;
}

const viewedAs = <T>(type: ArrayOf<T>) => (bytes: Uint8Array): T =>
  new type(bytes.buffer, bytes.byteOffset, Math.floor(bytes.length / type.BYTES_PER_ELEMENT));

const DECODERS: Record<Tensor["dtype"], (bytes: Uint8Array) => ArrayLike<number>> = {
  bool: (bytes) => bytes,
  uint8: (bytes) => bytes,
  float4_e2m1fn_x2: (bytes) => bytes,
  int8: viewedAs(Int8Array),
  uint16: viewedAs(Uint16Array),
  int16: viewedAs(Int16Array),
  uint32: viewedAs(Uint32Array),
  int32: viewedAs(Int32Array),
  uint64: (bytes) => Float64Array.from(viewedAs(BigUint64Array)(bytes), Number),
  int64: (bytes) => Float64Array.from(viewedAs(BigInt64Array)(bytes), Number),
  float16: viewedAs(Float16Array),
  complex32: viewedAs(Float16Array),
  bfloat16,
  float32: viewedAs(Float32Array),
  complex64: viewedAs(Float32Array),
  float64: viewedAs(Float64Array),
  complex128: viewedAs(Float64Array),
  float8_e5m2: float8(
    2,
    15,
    (byte) => (byte & 0x7c) !== 0x7c ? undefined : byte & 3 ? NaN : Infinity,
  ),
  float8_e4m3fn: float8(3, 7, nanAt(0x7f, 0xff)),
  float8_e5m2fnuz: float8(2, 16, nanAt(0x80)),
  float8_e4m3fnuz: float8(3, 8, nanAt(0x80)),
  float8_e8m0fnu: (bytes) =>
    new Float32Array(bytes).map((it) => it === 0xff ? NaN : 2 ** (it - 127)),
};

/** The bytes must be aligned for the type, within their buffer. */
export function elementsOf(bytes: Uint8Array, { dtype }: Pick<Tensor, "dtype">): ArrayLike<number> {
  return DECODERS[dtype](bytes);
}
