/** Something that a person should review or decide before adopting a namespace. */
export interface Decision {
  readonly topic: 'team' | 'tier' | 'adoption' | 'access' | 'network' | 'size' | 'labels' | 'policy';
  readonly message: string;
  /** The field that is drafted as UNDECIDED because of this, such as `spec.size`. */
  readonly undecided?: string;
  /** What to run once it is decided, or to find out more. */
  readonly command?: string;
}

/** One part of a draft. */
export interface Drafted<T> {
  readonly value: T;
  readonly decisions: readonly Decision[];
}
