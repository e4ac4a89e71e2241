import { constructFromEvents, type Event, type LoadOptions, parseEvents, YAMLException } from 'js-yaml';

/** The events' offsets refer to `source`, which differs from the user's text only in its blanks. */
export interface ParsedYaml {
  readonly source: string;
  readonly events: Event[];
}

/**
 * Parses as kubectl does. It takes `{…}`, `[…]` and quoted text over several lines at any indentation, as in pasted
 * JSON. The standard and js-yaml want every such line indented further than its key, so those lines are moved right.
 */
export function parseYaml(text: string): ParsedYaml {
  try {
    return { source: text, events: parseEvents(text, {}) };
  } catch (error) {
    const source = indentFlowNodes(text);
    if (source === text) throw error;
    return { source, events: parseEvents(source, {}) };
  }
}

/** The value of a text with at most one document. */
export function valueOfYaml({ source, events }: ParsedYaml, options: LoadOptions): unknown {
  const [value, ...others] = constructFromEvents(events, { ...options, source });
  if (others.length > 0) throw new YAMLException('expected a single document, but found more');
  return value;
}

const QUOTED = String.raw`"(?:[^"\\]|\\[^])*"|'(?:[^']|'')*'`;
const KEY = String.raw`(?:"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\r\n]|'')*'|[^\s"'[{#](?:[^\r\n#:]|(?<=\S)#|:(?=\S))*)[ \t]*:(?=\s|$)`;
const PROPERTIES = String.raw`(?:[&!]\S*[ \t]*)*`;
/** A line up to its value: the indentation, any dashes, and any key. */
const LINE_HEAD = new RegExp(
  String.raw`( *)((?:[-?:](?:[ \t]+|(?=\s)))*)${PROPERTIES}(${KEY})?[ \t]*${PROPERTIES}`,
  'y',
);
const REST_OF_LINE = /[^\r\n]*(?:\r\n?|\n|$)/y;
const PLAIN_IN_FLOW = String.raw`[^\s,[\]{}:&!](?:[^,[\]{}:#]|(?<=\S)#|:(?![\s,[\]{}]))*`;
const FLOW_TOKEN = new RegExp(String.raw`${QUOTED}|#[^\r\n]*|[&!][^\s,[\]{}]*|\s+|${PLAIN_IN_FLOW}|[^]`, 'y');
const DEEPEST_COLUMN = 200;

/** js-yaml takes a tab between two values for indentation. */
const untabbed = (blanks: string): string => blanks.replaceAll('\t', ' ');

function matchAt(pattern: RegExp, text: string, offset: number): string[] {
  pattern.lastIndex = offset;
  return pattern.exec(text) ?? [''];
}

function indentFlowNodes(text: string): string {
  let result = '';
  /** The column of the key or dash that the next value belongs to. */
  let parent = -1;
  let inScalar = false;
  for (let at = 0; at < text.length; ) {
    const [head = '', indent = '', dashes = '', key] = matchAt(LINE_HEAD, text, at);
    const first = text[at + head.length] ?? '\n';
    // The later lines of a block scalar or a plain one are text, whatever they look like.
    inScalar &&= indent.length > parent || (head.trim() === '' && /[\r\n]/.test(first));
    if (!inScalar) {
      parent = parentColumn(indent, dashes, key) ?? parent;
      inScalar = !/["'[{#\r\n]/.test(first);
    }
    if (!inScalar && /["'[{]/.test(first)) {
      const { length, node } = flowNodeAt(text, at + head.length);
      result +=
        head.replace(/[ \t]*$/, untabbed) +
        node.replaceAll(/\r\n?|\n/g, `$&${' '.repeat(Math.min(parent + 1, DEEPEST_COLUMN))}`);
      at += head.length + length;
      // kubectl needs no space before a comment here.
      if (text[at] === '#') result += ' ';
    }
    const [rest = ''] = matchAt(REST_OF_LINE, text, at);
    result += rest;
    at += rest.length;
  }
  return result;
}

function parentColumn(indent: string, dashes: string, key: string | undefined): number | undefined {
  if (key) return indent.length + dashes.length;
  return dashes ? indent.length + dashes.trimEnd().length - 1 : undefined;
}

function flowNodeAt(text: string, start: number): { length: number; node: string } {
  let [at, depth, node] = [start, 0, ''];
  do {
    const [token = ''] = matchAt(FLOW_TOKEN, text, at);
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    node += token.startsWith('#') ? ` ${token}` : token.replace(/^\s+$/, untabbed);
    at += token.length;
  } while (depth > 0 && at < text.length);
  return { length: at - start, node };
}
