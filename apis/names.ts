const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`;
const WORD = '[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?';

/** Kubernetes' name syntaxes, written so that Go and JavaScript read them alike. */
export const PATTERNS = {
  dnsLabel: `^${LABEL}$`,
  dnsSubdomain: `^${SUBDOMAIN}$`,
  namespacedName: `^${LABEL}/${SUBDOMAIN}$`,
  /** `team/name`, or a name alone. */
  request: '^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/)?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$',
  host: `^(\\*\\.)?${SUBDOMAIN}$`,
  cidr: '^[0-9a-fA-F:.]+/[0-9]{1,3}$',
  labelValue: `^(${WORD})?$`,
} as const;

const DNS_LABEL = new RegExp(PATTERNS.dnsLabel);
const DNS_SUBDOMAIN = new RegExp(PATTERNS.dnsSubdomain);
const LABEL_VALUE = new RegExp(PATTERNS.labelValue);

export const isDnsLabel = (name: string): boolean => name.length <= 63 && DNS_LABEL.test(name);
export const isDnsSubdomain = (name: string): boolean => name.length <= 253 && DNS_SUBDOMAIN.test(name);
export const isLabelValue = (value: string): boolean => value.length <= 63 && LABEL_VALUE.test(value);

export function isLabelKey(key: string): boolean {
  const slash = key.indexOf('/');
  const name = key.slice(slash + 1);
  return name !== '' && isLabelValue(name) && (slash < 0 || isDnsSubdomain(key.slice(0, slash)));
}
