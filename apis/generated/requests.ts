// Written by `berth generate` from the kinds' schemas. Do not edit.

import * as cdk8s from 'cdk8s';
import type * as constructs from 'constructs';

export interface EnvironmentProps {
    /** The name is required: one made from the construct's path would change when the code moves. */
    readonly metadata: cdk8s.ApiObjectMetadata & { readonly name: string };
    readonly spec?: EnvironmentInput;
}

/** A fenced namespace with the right people in it. It is named <team>-<name>. */
export class Environment extends cdk8s.ApiObject {
    constructor(scope: constructs.Construct, id: string, props: EnvironmentProps) {
        super(scope, id, { ...props, apiVersion: 'berth.dev/v1alpha1', kind: 'Environment' });
    }
}

export interface TeamProps {
    /** The name is required: one made from the construct's path would change when the code moves. */
    readonly metadata: cdk8s.ApiObjectMetadata & { readonly name: string };
    readonly spec?: TeamInput;
}

/** Who may file requests in the namespace of this name, who may be granted access, and the budget. */
export class Team extends cdk8s.ApiObject {
    constructor(scope: constructs.Construct, id: string, props: TeamProps) {
        super(scope, id, { ...props, apiVersion: 'berth.dev/v1alpha1', kind: 'Team' });
    }
}

export interface PolicyProps {
    /** The name is required: one made from the construct's path would change when the code moves. */
    readonly metadata: cdk8s.ApiObjectMetadata & { readonly name: string };
    readonly spec: PolicyInput;
}

/** A rule in CEL, which applies beside the platform's own. It needs no release of the platform. */
export class Policy extends cdk8s.ApiObject {
    constructor(scope: constructs.Construct, id: string, props: PolicyProps) {
        super(scope, id, { ...props, apiVersion: 'berth.dev/v1alpha1', kind: 'Policy' });
    }
}

export interface PolicyExceptionProps {
    /** The name is required: one made from the construct's path would change when the code moves. */
    readonly metadata: cdk8s.ApiObjectMetadata & { readonly name: string };
    readonly spec: PolicyExceptionInput;
}

/** Waives one rule for one team until a date. The gate cannot be waived. */
export class PolicyException extends cdk8s.ApiObject {
    constructor(scope: constructs.Construct, id: string, props: PolicyExceptionProps) {
        super(scope, id, { ...props, apiVersion: 'berth.dev/v1alpha1', kind: 'PolicyException' });
    }
}

export interface LockoutProps {
    /** The name is required: one made from the construct's path would change when the code moves. */
    readonly metadata: cdk8s.ApiObjectMetadata & { readonly name: string };
    readonly spec: LockoutInput;
}

/** Takes one subject out of every binding that Berth owns, whatever Git says, and ends the sessions, tokens and credentials that it may hold. */
export class Lockout extends cdk8s.ApiObject {
    constructor(scope: constructs.Construct, id: string, props: LockoutProps) {
        super(scope, id, { ...props, apiVersion: 'berth.dev/v1alpha1', kind: 'Lockout' });
    }
}

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @description What the team asks of this Environment. */
        EnvironmentInput: {
            /** @description What runs here. It becomes the namespace's label app.kubernetes.io/part-of. */
            application?: string;
            /**
             * @description How much this matters. Rules are stricter for higher tiers, and platform changes reach them last.
             * @default development
             * @enum {string}
             */
            tier?: "preview" | "development" | "staging" | "production";
            /**
             * @description The quota, which counts against the team's budget.
             * @default small
             * @enum {string}
             */
            size?: "small" | "medium" | "large";
            /** @description Who gets which role. A subject that leaves this list loses its access before anything else is done. */
            access?: {
                /** @description A user, as the cluster authenticates them. */
                user?: string;
                /** @description A group, as the cluster authenticates it. */
                group?: string;
                /** @description A service account: namespace/name. */
                serviceAccount?: string;
                /**
                 * @description The role to grant.
                 * @enum {string}
                 */
                role: "viewer" | "developer" | "deployer";
                /**
                 * Format: date-time
                 * @description When this grant ends, such as 2030-01-31T17:00:00Z. Without it, never.
                 */
                until?: string;
            }[];
            /** @description The network is closed both ways, except for DNS and the namespace itself. This opens it. */
            network?: {
                /** @description Who may connect to this environment. */
                allowFrom?: {
                    /** @description Another environment: team/name, or just the name within your own team. */
                    environment?: string;
                    /** @description A namespace, by name. */
                    namespace?: string;
                    /** @description A block of addresses, such as 203.0.113.0/24. */
                    cidr?: string;
                    /**
                     * @description A peer that the platform names.
                     * @enum {string}
                     */
                    peer?: "internet" | "anywhere";
                    /** @description The ports to open. Without it: a named peer's own ports, or all. */
                    ports?: number[];
                    /**
                     * @description The only protocol to open. Without it, ports are TCP.
                     * @enum {string}
                     */
                    protocol?: "TCP" | "UDP" | "SCTP";
                }[];
                /** @description What this environment may connect to. */
                allowTo?: {
                    /** @description Another environment: team/name, or just the name within your own team. */
                    environment?: string;
                    /** @description A namespace, by name. */
                    namespace?: string;
                    /** @description A block of addresses, such as 203.0.113.0/24. */
                    cidr?: string;
                    /**
                     * @description A peer that the platform names.
                     * @enum {string}
                     */
                    peer?: "internet" | "anywhere";
                    /** @description The ports to open. Without it: a named peer's own ports, or all. */
                    ports?: number[];
                    /**
                     * @description The only protocol to open. Without it, ports are TCP.
                     * @enum {string}
                     */
                    protocol?: "TCP" | "UDP" | "SCTP";
                }[];
            };
            /**
             * @description The Pod Security level to enforce, where it is stricter than the platform's. Without it, the platform's, which is usually baseline.
             * @enum {string}
             */
            podSecurity?: "baseline" | "restricted";
            /** @description An existing namespace to adopt, which an administrator has annotated berth.dev/adopt: <team>/<name>. It cannot be changed. */
            namespace?: string;
            /** @description How long after its creation the request expires, such as 72h or 7d. Without it, never. */
            expiresAfter?: string;
            /**
             * Format: date-time
             * @description When the request expires, such as 2030-01-31T17:00:00Z. A later time revives it.
             */
            expiresAt?: string;
            /**
             * @description What happens to the data when the request is deleted or expires. Access is removed either way.
             * @default Retain
             * @enum {string}
             */
            deletionPolicy?: "Retain" | "Delete";
        };
        /** @description What the platform allows this team. */
        TeamInput: {
            /** @description Who may create, edit and delete the team's requests. */
            owners?: {
                /** @description A user, as the cluster authenticates them. */
                user?: string;
                /** @description A group, as the cluster authenticates it. */
                group?: string;
                /** @description A service account: namespace/name. */
                serviceAccount?: string;
            }[];
            /** @description Who may be granted access. Without it, nobody. */
            members?: {
                /** @description A user, as the cluster authenticates them. */
                user?: string;
                /** @description A group, as the cluster authenticates it. */
                group?: string;
                /** @description Service accounts: namespace/name. */
                serviceAccount?: string;
            }[];
            /** @description Labels for each of the team's environments. */
            labels?: {
                [key: string]: string;
            };
            /** @description The hostnames that the team may route with an Ingress or a Gateway API route. Without it, none. */
            hosts?: string[];
            /** @description Limits on the sum of the team's namespaces, retained ones included. Only an increase is denied. */
            budget?: {
                /** @description How many namespaces. */
                environments?: number;
                /** @description How many Databases, and other resources outside the cluster. */
                databases?: number;
                /** @description The CPU that their quotas may request, such as "40". */
                cpu?: number | string;
                /** @description The memory that their quotas may request, such as 80Gi. */
                memory?: number | string;
                /** @description Limits on the sum of any other key of their quotas, such as services.loadbalancers, requests.nvidia.com/gpu or count/secrets. */
                quota?: {
                    [key: string]: number | string;
                };
            };
        };
        /** @description What must hold, and what to say where it does not. */
        PolicyInput: {
            /**
             * @description What it is asked about: each grant, the request as a whole, or each object that the request renders.
             * @enum {string}
             */
            judges: "Grant" | "Request" | "Object";
            /** @description The kinds of request that it judges, such as Environment. Without it, all. */
            kinds?: string[];
            /** @description CEL that says whether it applies. Without it, always. */
            when?: string;
            /** @description CEL that must be true. */
            require: string;
            /**
             * @description With Warn, it only reports.
             * @default Deny
             * @enum {string}
             */
            mode?: "Deny" | "Warn";
            /**
             * Format: date-time
             * @description It warns until this time, and denies from then on.
             */
            warnUntil?: string;
            /** @description What is wrong, for the request's author. */
            message: string;
            /** @description What the author can do about it. */
            remedy?: string;
        };
        /** @description What is waived, for whom, why, and until when. */
        PolicyExceptionInput: {
            /** @description The rule or the Policy to waive. */
            rule: string;
            /** @description The team whose requests it covers. */
            team: string;
            /** @description The request that it covers. Without it, all of the team's requests. */
            request?: string;
            /** @description The kind of request that it covers, such as Environment. Without it, every kind. */
            kind?: string;
            /** @description The subject whose grants it covers. Without it, any subject and the request's own findings. */
            subject?: {
                /** @description A user, as the cluster authenticates them. */
                user?: string;
                /** @description A group, as the cluster authenticates it. */
                group?: string;
                /** @description A service account: namespace/name. */
                serviceAccount?: string;
            };
            /** @description Why, for the audit trail. */
            reason: string;
            /**
             * Format: date-time
             * @description When it lapses. Access that depends on it is removed then.
             */
            until: string;
        };
        /** @description Who is locked out, and why. */
        LockoutInput: {
            /** @description Who is locked out. */
            subject: {
                /** @description A user, as the cluster authenticates them. */
                user?: string;
                /** @description A group, as the cluster authenticates it. */
                group?: string;
                /** @description A service account: namespace/name. */
                serviceAccount?: string;
            };
            /** @description The user's groups, so that access through them is found and reported. The groups keep their access. */
            groups?: string[];
            /** @description The groups that the user has been taken out of. What those gave gets a Revocation, and is contained. */
            formerGroups?: string[];
            /**
             * @description Safe, which is the default, replaces pods without taking a workload down, deletes token Secrets and replaces generated credentials. Force also deletes the pods that cannot be replaced safely. None removes the bindings only.
             * @enum {string}
             */
            contain?: "Safe" | "Force" | "None";
            /** @description Why, for the audit trail. */
            reason?: string;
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
export type EnvironmentInput = components['schemas']['EnvironmentInput'];
export type TeamInput = components['schemas']['TeamInput'];
export type PolicyInput = components['schemas']['PolicyInput'];
export type PolicyExceptionInput = components['schemas']['PolicyExceptionInput'];
export type LockoutInput = components['schemas']['LockoutInput'];
