/** Tells the kernels that come ready-built in a vendor's library, which their users cannot change. */
import type { Kernel } from "./code.ts";

const VENDOR_LIBRARY =
  /^lib(cublas|cudnn|cufft|cusolver|cusparse|cudss|curand|cutensor|nccl|nvshmem|npp|nvjpeg|nvinfer|torch_cuda)|^(lib)?(xla|jax)[_.]/;
/** For a library that is linked statically, and for a trace that names no library. */
const VENDOR_SYMBOL =
  /^_ZN?\d+(cutlass|cudnn|cublas|nccl)|^_ZN2at6native|^(nvjet|cudnn|nccl|sm\d+_xmma)/;

export function isVendors({ name, library }: Pick<Kernel, "name" | "library">): boolean {
  return VENDOR_LIBRARY.test(library.split("/").at(-1)!) || VENDOR_SYMBOL.test(name);
}
