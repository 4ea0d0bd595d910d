/** Calls of frameworks and libraries, which capture sees through hooks of its own. */
export const LIBRARY_CALLS: Record<number, string> = {
  900: "c10::allocate",
  901: "c10::free",
  902: "cupy::malloc",
  903: "cupy::free",
  910: "nvtxRangePush",
  911: "nvtxRangePop",
  912: "nvtxRangeStart",
  913: "nvtxRangeEnd",
};
