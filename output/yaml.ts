import { DUMP_SCHEMA, type DumpOptions, defineScalarTag, dump, NOT_RESOLVED } from 'js-yaml';

/** kubectl finds numbers where the standard does not (`1_000`, `0X1F`, `1e_3`), so whatever could be one is quoted. */
const NUMBER_LIKE = defineScalarTag('!number-like', {
  implicit: true,
  implicitFirstChars: [...'-+._0123456789'],
  checkPattern: (text) => /^(?:[-+][\d._]|\.?\d)(?:[\d._]|e[-+]?)*$|^[-+]?_*0_*[xob][-+\da-f_]+$/i.test(text),
  resolve: () => NOT_RESOLVED,
  identify: () => false,
});

const OPTIONS: DumpOptions = {
  schema: DUMP_SCHEMA.withTags(NUMBER_LIKE),
  noRefs: true,
  lineWidth: -1,
  quoteStyle: 'double',
  maxOutputLength: Number.POSITIVE_INFINITY,
};

/** One document for each object, without anchors, which kubectl reads back exactly: `no` and `0755` stay strings. */
export function toYaml(objects: readonly unknown[]): string {
  return objects.map((object) => dump(object, OPTIONS)).join('---\n');
}
