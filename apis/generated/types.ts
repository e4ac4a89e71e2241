// Written by `berth generate` from the kinds' schemas. Do not edit.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @description What the team asks of this Environment. */
        EnvironmentSpec: {
            /** @description What runs here. It becomes the namespace's label app.kubernetes.io/part-of. */
            application?: string;
            /**
             * @description How much this matters. Rules are stricter for higher tiers, and platform changes reach them last.
             * @default development
             * @enum {string}
             */
            tier: "preview" | "development" | "staging" | "production";
            /**
             * @description The quota, which counts against the team's budget.
             * @default small
             * @enum {string}
             */
            size: "small" | "medium" | "large";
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
            deletionPolicy: "Retain" | "Delete";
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
        /** @description What the platform allows this team. */
        TeamSpec: {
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
        /**
         * @description What Berth last observed.
         * @default {}
         */
        TeamStatus: {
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
            /** @description Where the team files its requests. */
            namespace?: string;
            /** @description Those of spec.hosts that no other Team holds. */
            hosts?: string[];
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
        };
        /** @description What must hold, and what to say where it does not. */
        PolicySpec: {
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
            mode: "Deny" | "Warn";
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
        /**
         * @description What Berth last observed.
         * @default {}
         */
        PolicyStatus: {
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
            /** @description Whether its expressions fit the platform's schemas. */
            compiled?: boolean;
            /** @description How many requests it denies, in whole or in a grant. */
            denied?: number;
            /** @description How many requests it warns. */
            warned?: number;
            /** @description How many requests it fails on as it runs. Those get nothing new. */
            failed?: number;
        };
        /** @description What is waived, for whom, why, and until when. */
        PolicyExceptionSpec: {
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
        /**
         * @description What Berth last observed.
         * @default {}
         */
        PolicyExceptionStatus: {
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
            /** @description How many requests and retained namespaces depend on it. */
            waivesCount?: number;
            /** @description The first 100 of them, as Kind team/name. */
            waives?: string[];
            /** @description Why it may not do what was meant, such as a rule, team or request that does not exist. */
            warnings?: string[];
        };
        /** @description Who is locked out, and why. */
        LockoutSpec: {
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
        /**
         * @description What Berth last observed.
         * @default {}
         */
        LockoutStatus: {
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
            /** @description How many grants it has removed. */
            removedCount?: number;
            /** @description The first 100 of them. */
            removed?: {
                /** @description Where. */
                namespace: string;
                /** @description The role that was lost. */
                role: string;
                /** @description The Revocation's outcome. */
                outcome: string;
                /** @description The Revocation's name. */
                revocation: string;
            }[];
            /** @description How many bindings still let the subject in. */
            remainingCount?: number;
            /** @description The first 100 of them. */
            remaining?: {
                /** @description Where. Without it, cluster-wide. */
                namespace?: string;
                /** @description The binding, as Kind/name. */
                binding: string;
                /** @description The subject or the group that the binding names. */
                through: string;
                /** @description The role that it binds, as Kind/name. Missing while Berth itself is removing the subject. */
                role?: string;
                /** @description When Berth first found it. */
                since?: string;
            }[];
            /** @description spec.groups as Berth last saw it. */
            groups?: string[];
            /** @description The groups whose access is on record as lost: those in spec.formerGroups, and those that left spec.groups. */
            formerGroups?: string[];
            /** @description The bindings, cluster-wide or in a system namespace, that once let the subject take something along. Berth does not contain those. */
            formerClusterWide?: string[];
            /** @description It was filed under a release that contained nothing, so it contains nothing until spec.contain is set. */
            predatesContainment?: boolean;
            /** @description How many things keep it from being Contained. */
            leftCount?: number;
            /** @description The first 100 of them. */
            left?: {
                /** @description Where. Without it, cluster-wide. */
                namespace?: string;
                /** @description What, as Kind/name. */
                object: string;
                /** @description Why it is left, and what to do. */
                why: string;
                /** @description Who can act. */
                who: string;
            }[];
        };
        /** @description The evidence. The guard keeps it from being changed. */
        RevocationSpec: {
            /** @description Who lost access. One field is set. */
            subject: {
                /** @description A user, or a login of an outside system. */
                user?: string;
                /** @description A group. */
                group?: string;
                /** @description A service account: namespace/name. */
                serviceAccount?: string;
            };
            /** @description The role that was lost. */
            role: string;
            /** @description The ClusterRole behind it. */
            clusterRole?: string;
            /** @description Where. */
            namespace: string;
            /** @description The system outside the cluster, when the access was to one. */
            system?: string;
            /** @description The request, or the Team, through which it was held. */
            request: {
                /** @description Its kind. */
                kind: string;
                /** @description Its team. */
                team: string;
                /** @description Its name. */
                name: string;
            };
            /**
             * @description Why. RemovedFromRequest: it left spec.access. RoleLowered: it holds another role instead. GrantExpired: its until passed. RequestExpired: the request expired. RequestDeleted: the request was deleted. HostEnded: the request that it lived in was deleted or expired. NamespaceLost: the namespace is no longer the request's. RemovedFromTeam: it left the Team's owners. TeamDeleted: the Team is gone. PolicyDenied: a rule denies it. ExceptionLapsed: the exception that allowed it lapsed or was deleted. Lockout: a Lockout names it. RemovedFromPlatform: the platform no longer grants it. RemovedByOthers: someone else took it out of the binding, or deleted that. LeftGroup: its Lockout says that it has left a group that gets in. NeverGranted: someone else had added it to the binding.
             * @enum {string}
             */
            cause: "RemovedFromRequest" | "RoleLowered" | "GrantExpired" | "RequestExpired" | "RequestDeleted" | "HostEnded" | "NamespaceLost" | "RemovedFromTeam" | "TeamDeleted" | "PolicyDenied" | "ExceptionLapsed" | "Lockout" | "RemovedFromPlatform" | "RemovedByOthers" | "LeftGroup" | "NeverGranted";
            /** @description The rule, exception, Lockout, group or field manager behind the cause. */
            by?: string;
            /** @description The roles that the subject still holds there through Berth. */
            remainingRoles?: string[];
            /** @description What the lost rights let the subject take along, until a Lockout contains it. Sessions: an open exec, attach or port-forward. Tokens: a token of one of the namespace's service accounts. Secrets: the values of the namespace's Secrets. Credentials: a password that Berth generated, such as a Database's. */
            mayHold?: ("Sessions" | "Tokens" | "Secrets" | "Credentials")[];
            /**
             * Format: date-time
             * @description When Berth granted it.
             */
            grantedAt?: string;
            /**
             * Format: date-time
             * @description When Berth removed it, or found it removed.
             */
            removedAt: string;
            /**
             * Format: date-time
             * @description When Berth granted it again, if that was before the checks.
             */
            regrantedAt?: string;
            /**
             * Format: date-time
             * @description When the checks were made.
             */
            verifiedAt: string;
            /**
             * @description Verified: the subject can no longer act there, beyond its remainingRoles. Residual: it still can, through a binding in residual. GroupsUnchecked: a user is out by name, but groups still get in and Berth was not told the user's groups. Regranted: Berth had granted the role again by the time of the checks.
             * @enum {string}
             */
            outcome: "Verified" | "Residual" | "GroupsUnchecked" | "Regranted";
            /** @description The groups that the subject was checked with. */
            groups?: string[];
            /** @description What was asked. */
            checks: {
                /** @description The verb. */
                verb: string;
                /** @description The resource, as kubectl auth can-i takes it. */
                resource: string;
                /** @description The answer. */
                allowed: boolean;
            }[];
            /** @description The bindings that still let the subject in. Berth leaves them alone. */
            residual?: string[];
            /** @description Groups that still get in, and that the user may be in. */
            uncheckedGroups?: string[];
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
export type EnvironmentSpec = components['schemas']['EnvironmentSpec'];
export type RequestStatus = components['schemas']['RequestStatus'];
export type TeamSpec = components['schemas']['TeamSpec'];
export type TeamStatus = components['schemas']['TeamStatus'];
export type PolicySpec = components['schemas']['PolicySpec'];
export type PolicyStatus = components['schemas']['PolicyStatus'];
export type PolicyExceptionSpec = components['schemas']['PolicyExceptionSpec'];
export type PolicyExceptionStatus = components['schemas']['PolicyExceptionStatus'];
export type LockoutSpec = components['schemas']['LockoutSpec'];
export type LockoutStatus = components['schemas']['LockoutStatus'];
export type RevocationSpec = components['schemas']['RevocationSpec'];
