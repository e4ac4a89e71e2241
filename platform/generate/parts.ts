/** Every generated file carries this, which is how Berth knows that it may replace or remove one. */
export const NOTICE = "Written by `berth generate` from the kinds' schemas. Do not edit.";

export const PARTS = ['types', 'constructs', 'schemas', 'openapi', 'reference'] as const;

export type Part = (typeof PARTS)[number];
