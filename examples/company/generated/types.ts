// Written by `berth generate` from the kinds' schemas. Do not edit.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @description What the team asks of this Microservice. */
        MicroserviceSpec: {
            /** @description The team's request in whose namespace this one lives. It cannot be changed. */
            environment: string;
            /** @description It must name a numeric user other than root. */
            image: string;
            /** @default 8080 */
            port: number;
        };
        /**
         * @description What Berth last observed.
         * @default {}
         */
        RequestStatus: {
            /**
             * @description The generation last acted on.
             * @default -1
             */
            observedGeneration: number;
            /** @description Ready, with Reconciling (wait) or Stalled (act) while it is False; or Expired. */
            conditions?: {
                /** @description Ready, Reconciling, Stalled or Expired. Other controllers may add their own. */
                type: string;
                /**
                 * @description Whether the condition holds.
                 * @enum {string}
                 */
                status: "True" | "False" | "Unknown";
                /** @description Why, as one word from a closed list. */
                reason?: string;
                /** @description The cause and the next step. */
                message?: string;
                /** @description The generation that this condition describes. */
                observedGeneration?: number;
                /**
                 * Format: date-time
                 * @description Since when it has held.
                 */
                lastTransitionTime?: string;
            }[];
            /** @description The namespace that the request owns or lives in. */
            namespace?: string;
            /** @description Its UID, by which Berth knows it even if its record is removed. */
            namespaceUid?: string;
            /**
             * Format: date-time
             * @description The accepted expiry.
             */
            expiresAt?: string;
            /** @description Each grant's state. */
            access?: {
                /** @description A user, or a login of an outside system. */
                user?: string;
                /** @description A group. */
                group?: string;
                /** @description A service account: namespace/name. */
                serviceAccount?: string;
                /** @description The role. */
                role: string;
                /**
                 * @description Granted: bound. Pending: not bound yet. Removing: no longer wanted, but still bound.
                 * @enum {string}
                 */
                state: "Granted" | "Pending" | "Removing" | "Expired" | "LockedOut" | "Denied";
                /**
                 * Format: date-time
                 * @description Since when it has been in this state.
                 */
                since: string;
                /** @description When it ends, by its own until or that of the exception that allows it. */
                until?: string;
                /** @description True when the platform grants it, rather than the request. */
                standing?: boolean;
                /** @description The rule or the Lockout that withholds it. */
                by?: string;
            }[];
            /** @description What the composition reports. */
            outputs?: {
                [key: string]: string;
            };
            /** @description The first denials and warnings. berth check lists them all. */
            findings?: {
                /** @description The rule. */
                rule: string;
                /**
                 * @description Whether it blocks.
                 * @enum {string}
                 */
                severity: "deny" | "warn";
                /** @description The field of the request. */
                path: string;
                /** @description What is wrong. */
                message: string;
                /** @description What to do. */
                remedy: string;
            }[];
            /** @description The PolicyExceptions that waive a finding about it. */
            exceptions?: {
                /** @description The exception. */
                name: string;
                /** @description The rule that it waives. */
                rule: string;
            }[];
            /** @description Objects that are not ready and do not block the request. */
            notReady?: string[];
            /** @description The last foreign change that Berth took back. */
            lastRepair?: {
                /** @description The object, as Kind/name. */
                object: string;
                /** @description The field. Without it, the whole object had been deleted. */
                field?: string;
                /** @description The field manager that made the change, where the API server recorded one. */
                manager?: string;
                /**
                 * Format: date-time
                 * @description When it was taken back.
                 */
                at: string;
            };
            /** @description A revision of the platform that accepted the request. One that changes nothing is not noted. */
            revision?: string;
            /** @description Set while a platform change is on its way to this request. */
            rollout?: {
                /**
                 * @description Waiting for its wave, Moving, or Broken by the change, which halts the later waves.
                 * @enum {string}
                 */
                state: "Waiting" | "Moving" | "Broken";
                /** @description The wave that it belongs to. */
                tier: string;
                /** @description Whether it was Ready before the change. */
                wasReady: boolean;
                /** @description A revision under which it was Ready. Going back to that one takes it out of the rollout. */
                from?: string;
                /** @description Whether moving frees some of its team's budget. */
                shrinks?: boolean;
                /** @description The new revision, once that has accepted it. A later refusal is then not held against the platform. */
                acceptedBy?: string;
            };
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
export type MicroserviceSpec = components['schemas']['MicroserviceSpec'];
export type RequestStatus = components['schemas']['RequestStatus'];
