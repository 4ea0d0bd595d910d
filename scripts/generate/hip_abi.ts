/** AMD's numbers for capture and for replay, and assertions about capture's structures. */
import { fieldsOf, HIP_CONSTANTS, HIP_LAYOUTS } from "../../api/hip_abi.ts";
import { BANNER } from "./names.ts";

const constants = Object.entries(HIP_CONSTANTS);

export function rustHipAbi(): string {
  const assertions = Object.values(HIP_LAYOUTS).filter((it) => it.rust).flatMap((layout) => [
    ...layout.bytes ? [`size_of::<${layout.rust}>() == ${layout.bytes}`] : [],
    ...fieldsOf(layout).filter((field) => field.rust)
      .map(({ rust, offset }) => `offset_of!(${layout.rust}, ${rust}) == ${offset}`),
  ]);
  const declarations = constants.map(([name, [theirs, value]]) =>
    `pub const ${name}: ${theirs.startsWith("hipError") ? "i32" : "u32"} = ${value};\n`
  );
  return `// ${BANNER}
// Some are replay's.
#![allow(dead_code)]
${declarations.join("")}
const _: () = {
    use crate::{cuda::abi::*, hip::abi::*, timing::rocprofiler::records::*};
    use std::mem::offset_of;
${assertions.map((it) => `    assert!(${it});\n`).join("")}};
`;
}

export function typescriptHipAbi(): string {
  const layouts = Object.entries(HIP_LAYOUTS).filter(([name]) => /^hip/i.test(name))
    .map(([name, layout]) => {
      const at = Object.fromEntries(fieldsOf(layout).map((field) => [field.name, field.offset]));
      return `export const ${name} = ${JSON.stringify({ bytes: layout.bytes, at })};\n`;
    });
  return `// ${BANNER}
// deno-fmt-ignore-file
${constants.map(([name, [, value]]) => `export const ${name} = ${value};\n`).join("")}
${layouts.join("")}`;
}
