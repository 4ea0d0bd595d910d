/** Small helpers for maps and sorted lists. */

export function entry<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, value = create());
  return value;
}

/** How many items of a list, sorted by `keyOf`, have a key below `limit`. */
export function countBelow<Item>(items: Item[], keyOf: (item: Item) => number, limit: number) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (keyOf(items[middle]) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The value that all of them share, if there is exactly one. */
export function only<Value>(values: Iterable<Value> = []): Value | undefined {
  const distinct = values instanceof Set ? values : new Set(values);
  return distinct.size === 1 ? [...distinct][0] : undefined;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
