// Faults on the device, then in WebAssembly, whose bounds checks are V8's own SIGSEGV handler.

const { symbols: driver } = Deno.dlopen("libcuda.so.1", {
  cuInit: { parameters: ["u32"], result: "i32" },
  cuCtxCreate_v2: { parameters: ["buffer", "u32", "i32"], result: "i32" },
  cuMemcpyDtoH_v2: { parameters: ["u64", "u64", "usize"], result: "i32" },
  cuMemAlloc_v2: { parameters: ["buffer", "usize"], result: "i32" },
});

const output = new BigUint64Array(1);
const UNMAPPED = 8n;
driver.cuInit(0);
driver.cuCtxCreate_v2(output, 0, 0);
driver.cuMemAlloc_v2(output, 4n);
const status = driver.cuMemcpyDtoH_v2(UNMAPPED, output[0]!, 4n);

// (module (memory 0) (func (export "f") (result i32) (i32.load (i32.const 0))))
const loadOutOfBounds = Uint8Array.fromHex(
  "0061736d010000000105016000017f030201000503010000070501016600000a0901070041002802000b",
);
const { instance } = await WebAssembly.instantiate(loadOutOfBounds);
try {
  (instance.exports.f as () => number)();
} catch (error) {
  console.log(`${status} ${(error as Error).name}`);
}
