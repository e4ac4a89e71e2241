import type { Ref, Resource } from '../../apis/object.ts';

export function groupPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

export function collectionPath({ apiVersion, plural }: Resource, namespace?: string): string {
  return `${groupPath(apiVersion)}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ''}/${plural}`;
}

export function objectPath(resource: Resource, { name, namespace }: Ref): string {
  return `${collectionPath(resource, namespace)}/${encodeURIComponent(name)}`;
}

/** Without a usable name, an object's URL would be that of its whole collection. */
export function isAddressable({ name, namespace }: Ref): boolean {
  return Boolean(name) && name !== '.' && name !== '..' && namespace !== '.' && namespace !== '..';
}

export function query(parameters: Record<string, string | number | boolean | undefined>): string {
  let text = '';
  for (const name in parameters) {
    const value = parameters[name];
    if (value) text += `${text ? '&' : '?'}${name}=${encodeURIComponent(value)}`;
  }
  return text;
}
