export interface GeneratedSecretProps {
  /** @default 32 letters and digits */
  readonly length?: number;
  /** The value is made again whenever this changes. */
  readonly rotation?: string | number;
  /** Set to false where replacing the value would lose data, as for an encryption key. A Lockout then only names it. */
  readonly replaceable?: boolean;
}

/**
 * Placeholders for secret values. Put one in a Secret's `stringData`, alone or inside a longer string, and the
 * controller fills in the value as it applies the Secret. The gate refuses a placeholder anywhere else.
 */
export interface SecretReferences {
  /** A random value that stays the same. One key of the Secret must hold it whole, which is where it is kept. */
  generated(props?: GeneratedSecretProps): string;
  /** A key of a Secret in the team's namespace, where the request is filed. */
  fromRequest(secret: string, key: string): string;
  /** A key of a Secret in `berth-system` that the composition lists in `platformSecrets`. */
  fromPlatform(secret: string, key: string): string;
}
