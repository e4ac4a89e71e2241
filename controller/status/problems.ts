import type { Problem } from '../../apis/reasons.ts';
import { typeOf } from '../../apis/resources.ts';
import type { ApiError } from '../kube/errors.ts';

/** Says what a failed call means. An ApiError's message is Berth's own: it holds no text from the server. */
export function problemOf(error: ApiError): Problem {
  const { code, message, policy, resource, verb } = error;
  if (error.terminating) {
    return {
      reason: 'NamespaceTerminating',
      message: 'The namespace is being deleted.',
    };
  }
  if (policy) {
    return {
      reason: 'Forbidden',
      message: `The admission policy ${policy} refuses a call (${message}). Ask the platform team.`,
    };
  }
  if (code === 403) {
    return {
      reason: 'Forbidden',
      message: `A call is forbidden (${message}). Check the namespace's quota, and run berth doctor.`,
    };
  }
  if (code === 404 && (verb === 'list' || verb === 'watch')) {
    const remedy = 'Ask the platform team to install its CRD; Berth goes on by itself once it is there.';
    return { reason: 'KindNotInstalled', message: `The cluster does not serve ${typeOf(resource)}. ${remedy}` };
  }
  if (code === 400 || code === 413 || code === 422) {
    const remedy = 'Run berth render on this request to see what is sent.';
    return { reason: 'Rejected', message: `The API server rejects an object as invalid (${message}). ${remedy}` };
  }
  return { reason: 'Retrying', message: `A call to the API server failed (${message}). Berth is trying again.` };
}
