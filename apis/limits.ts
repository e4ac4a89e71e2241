/** Berth's hard limits. A refusal names the limit that was exceeded. */
export const LIMITS = {
  grants: 200,
  networkPeers: 100,
  renderedObjects: 500,
  renderedBytes: 8 * 1024 * 1024,
  /** The record is an annotation, and all of a namespace's annotations share 256 KiB. */
  recordBytes: 128 * 1024,
  outputBytes: 16 * 1024,
  /** How often in a row a render may change through what it observes. */
  rerenders: 20,
  /** Characters in one expression of a Policy. */
  expressionLength: 4096,
  platformCodeMs: 1000,
} as const;
