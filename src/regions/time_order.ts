/**
 * The indices of `times`, in order of time and then of index. It merges the runs that are already
 * in order, so a few sorted files cost a few passes, and a single one costs no merging.
 */
export function timeOrder(times: Float64Array): Uint32Array {
  let order = new Uint32Array(times.length);
  let runEnds: number[] = [];
  for (let i = 0; i < times.length; i++) {
    order[i] = i;
    if (i + 1 === times.length || times[i + 1] < times[i]) runEnds.push(i + 1);
  }
  let merged = new Uint32Array(runEnds.length > 1 ? times.length : 0);
  while (runEnds.length > 1) {
    const mergedEnds: number[] = [];
    for (let run = 0, start = 0; run < runEnds.length; run += 2) {
      const middle = runEnds[run];
      const end = runEnds[run + 1] ?? middle;
      for (let left = start, right = middle, to = start; to < end; to++) {
        const fromLeft = right === end ||
          (left < middle && times[order[left]] <= times[order[right]]);
        merged[to] = fromLeft ? order[left++] : order[right++];
      }
      mergedEnds.push(end);
      start = end;
    }
    [order, merged] = [merged, order];
    runEnds = mergedEnds;
  }
  return order;
}
