/** Tells a vendor's kernels from the user's. */
import type { Kernel } from "./code.ts";

const VENDOR_LIBRARY =
  /^lib(cublas|cudnn|cufft|cusolver|cusparse|cudss|curand|cutensor|nccl|nvshmem|npp|nvjpeg|nvinfer|torch_cuda)|^(lib)?(xla|jax)[_.]/;
/** For a library that is linked statically, and for a trace that names no library. */
const VENDOR_SYMBOL =
  /^_ZN?\d+(cutlass|cudnn|cublas|nccl)|^_ZN2at6native|^(nvjet|cudnn|nccl|sm\d+_xmma)/;

/** Such a kernel comes ready-built, so its users cannot change it. */
export function isInVendorLibrary({ library }: Kernel): boolean {
  return VENDOR_LIBRARY.test(library.split("/").at(-1)!);
}

/** Also true of a vendor's template that the user has compiled, such as CUTLASS's. */
export function isVendors(kernel: Kernel): boolean {
  return isInVendorLibrary(kernel) || VENDOR_SYMBOL.test(kernel.name);
}
