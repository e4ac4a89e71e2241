/** Sorts by text keys, each worked out once, and alike in every locale. */
export function sortedBy<T>(items: Iterable<T>, keysOf: (item: T) => readonly (string | number | undefined)[]): T[] {
  return Array.from(items, (item) => ({ item, key: keysOf(item).join('\0') }))
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))
    .map(({ item }) => item);
}
