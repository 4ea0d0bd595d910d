/**
 * What is live after each event: a pure fold over a trace, with no device.
 *
 * @module
 */
export { ChunkTotals, type Totals } from "./chunk_totals.ts";
export { Code, type Kernel, type Module } from "./code.ts";
export { blockFacts, callFacts, launchFacts } from "./findings/facts.ts";
export type {
  Annotations,
  BlockFacts,
  Finding,
  Inside,
  KernelAccess,
  LaunchFacts,
  Scalar,
  Side,
} from "./findings/finding.ts";
export {
  generatedFrame,
  isCalledByLibrary,
  isSameSourceCall,
  libraryFrame,
  userFrames,
} from "./findings/user_frames.ts";
export type { InputValues, NonFiniteFacts } from "./findings/non_finite.ts";
export { ByteSet } from "./memory/byte_set.ts";
export { elementsOf, isNumeric } from "./memory/elements.ts";
export { type Block, isHostMemory, isHostVisible, Memory, type Segment } from "./memory/memory.ts";
export {
  blockEvent,
  blocksIn,
  kernelPrologue,
  memoryPrologue,
  type MemoryState,
  type PastBlock,
  poolEvents,
} from "./memory/prologue.ts";
export { endOf, overlap, without } from "./memory/ranges.ts";
export { indexAt, stridesOf, typeText } from "./memory/tensors.ts";
export { type LiveTextures, type Texture, textureKey } from "./memory/textures.ts";
export { Model } from "./model.ts";
export { type Clock, GrowingClock } from "./order/clock.ts";
export { Ordering, takesImplicitOrder } from "./order/ordering.ts";
export { includes, type Point } from "./order/sequence.ts";
export { RECORDED_TEXT, type SourceFrame, Stacks } from "./stacks.ts";
export { isInVendorLibrary, isVendors } from "./vendor_kernels.ts";
export {
  type Access,
  type AccessSet,
  type ExactAccess,
  exactAccessesOf,
  rangeOf,
} from "./work/access_set.ts";
export { bodiesOf, type ConditionUse, isInBody } from "./work/graph_bodies.ts";
export { nodeEvent, type NodePlace, nodesOf, serialOrder } from "./work/graph_nodes.ts";
export type { Graph, GraphNode } from "./work/graphs.ts";
export {
  argumentAt,
  candidateWords,
  currentForm,
  type Reference,
  referencesIn,
  type Word,
  wordAt,
  writeWord,
} from "./work/references.ts";
export { hostSpanOf, sourceOf, sourceSpanOf, spanOf, targetOf, volumeOf } from "./work/spans.ts";
export { transferTargets } from "./work/transfer_targets.ts";
export { Work, workIn } from "./work/work_stream.ts";
