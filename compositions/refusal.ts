/** The only error from a render whose message is shown to the requester. */
class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly path: string;

  constructor(path: string, message: string) {
    super(message);
    this.path = path;
  }
}

/** Stops the render and tells the requester what is wrong at `path`, such as `spec.image`, and what to do. */
export function refuse(path: string, message: string): never {
  throw new Refusal(path, message);
}

/** Compares by name, since a platform's tests may load a second copy of the class. */
export function isRefusal(error: unknown): error is Refusal {
  return error instanceof Error && error.name === 'Refusal' && 'path' in error;
}
