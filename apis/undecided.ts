/**
 * What `berth import` writes where a person has to choose. It goes only into fields with an enum, so the API server
 * refuses the request even when the client's validation is off. An unknown field would just be dropped.
 */
export const UNDECIDED = 'UNDECIDED';
