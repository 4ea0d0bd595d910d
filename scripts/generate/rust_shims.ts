/** The functions that stand in for the driver's, and the tables that the lookups search. */
import { apiName, CALLS, type RecordedCall } from "../../api/calls.ts";
import { effectOf } from "./effects.ts";
import { BANNER } from "./names.ts";

/** What the handlers in api/ may name, for both vendors. */
export const HANDLER_IMPORTS = `use crate::driver::abi::*;
use crate::driver::graph_node::Work;
use crate::driver::transfer::Transfer;
use crate::generated::operations::*;
use crate::handlers::launches::{Request, Shape};
use crate::handlers::{callbacks, code, copies, graphs, launches, mapping, memory, pools, streams, values};
use crate::interpose::hook::{EXPORTED, Hook, PER_THREAD};
use crate::os::span::items;
use crate::os::symbols::Code;
use crate::tracking::capturing;
use crate::window::{self, Effect};
use crate::{collectives, timing};`;

export function parameterNames(call: { parameters: string }): string {
  return [...call.parameters.matchAll(/(\w+): /g)].map((match) => match[1]).join(", ");
}

function bypassOf(call: RecordedCall): string | undefined {
  return call.bypass ?? (effectOf(call) === "Effect::Work" ? "Work" : undefined);
}

/** What an entry point does: it tries the call's bypass, if it has one, and then runs the shim. */
function entry(call: RecordedCall, index: number): string {
  const [{ symbol, parameters }, bypass] = [call, bypassOf(call)];
  if (!bypass) return `use run_${symbol} as enter_${symbol};`;
  const names = parameterNames(call);
  return `#[inline(always)]
unsafe fn enter_${symbol}(route: usize, ${parameters}) -> Status {
    if let Some(driver) = HOOKS[${index}].known_driver(route) && let Some(_guard) = Bypass::${bypass}.try_enter() {
        let driver: unsafe extern "C" fn(${parameters}) -> Status = unsafe { transmute(driver) };
        return unsafe { driver(${names}) };
    }
    unsafe { run_${symbol}(route, ${names}) }
}`;
}

function shim(call: RecordedCall, index: number): string {
  const { symbol, parameters } = call;
  const names = parameterNames(call);
  const exported = (name: string, route: string): string =>
    `#[unsafe(no_mangle)]
pub unsafe extern "C" fn ${name}(${parameters}) -> Status { unsafe { enter_${symbol}(${route}, ${names}) } }
`;
  // `cold` has the compiler lay out the bypass without a jump.
  return `${bypassOf(call) ? "#[cold] " : ""}#[inline(never)]
unsafe fn run_${symbol}(route: usize, ${parameters}) -> Status {
    let hook = &HOOKS[${index}];
    let Some(driver) = hook.driver(route) else { return NOT_FOUND };
    let driver: unsafe extern "C" fn(${parameters}) -> Status = unsafe { transmute(driver) };
    let outcome = Cell::new(None);
    let real = |${parameters}| { let status = unsafe { driver(${names}) }; outcome.set(Some(status)); status };
    let forward = || real(${names});
    intercept(hook.id, ${
    effectOf(call)
  }, route & PER_THREAD != 0, &outcome, forward, |call| unsafe { ${call.handler} })
}
${entry(call, index)}
unsafe extern "C" fn found_${symbol}<const ROUTE: usize>(${parameters}) -> Status { unsafe { enter_${symbol}(ROUTE, ${names}) } }
${exported(symbol, "EXPORTED")}${
    call.perThread ? exported(`${symbol}_${call.perThread}`, "EXPORTED | PER_THREAD") : ""
  }`;
}

/** The part of a call that says how it is found. */
export type Hooked = Pick<RecordedCall, "id" | "symbol" | "since" | "perThread">;

export function hook({ id, symbol, since, perThread }: Hooked): string {
  const variant = perThread ? `Some(c"${symbol}_${perThread}")` : "None";
  const shims = `[found_${symbol}::<0> as Code, found_${symbol}::<PER_THREAD> as Code]`;
  return `    Hook::new(${id}, "${
    apiName(symbol)
  }", ${since}, c"${symbol}", ${variant}, ${shims}),\n`;
}

export function rustShims(): string {
  const harmless = Object.values(CALLS.harmless).sort();
  const unsupported = Object.entries(CALLS.unsupported);
  return `// ${BANNER}
#![allow(non_snake_case, unused_imports, unused_variables, unused_unsafe, clippy::all)]
use crate::cuda::contexts;
use crate::driver::texture_abi::*;
use crate::handlers::{arrays, textures};
use crate::interpose::bypass::Bypass;
use crate::interpose::intercept::intercept;
${HANDLER_IMPORTS}
use std::cell::Cell;
use std::ffi::c_char;
use std::mem::transmute;
use std::ptr::null;

pub static HOOKS: [Hook; ${CALLS.recorded.length}] = [
${CALLS.recorded.map(hook).join("")}];

/// Sorted.
pub static HARMLESS: [&str; ${harmless.length}] = [
${harmless.map((name) => `    "${name}",\n`).join("")}];

crate::interpose::unsupported::export! {
${unsupported.map(([id, name]) => `    ${id} ${name},\n`).join("")}}

${CALLS.recorded.map(shim).join("\n")}`;
}
