/** Remembers a pure function's results, which callers must not change. Past `size` texts, it starts afresh. */
export function memoized<T>(size: number, compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (results.size >= size && !results.has(text)) results.clear();
    return results.getOrInsertComputed(text, compute);
  };
}
