import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { ManagedObject, PageData, Report } from '../report.ts';

/** The markup is fixed. The report goes in as JSON, which the page's script turns into text nodes and nothing else. */
export function toHtml(report: Report): string {
  const script = built('main.js');
  const style = built('style.css');
  const policy = [
    "default-src 'none'",
    `script-src '${hashOf(script)}'`,
    `style-src '${hashOf(style)}'`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Access review, ${report.generatedAt.slice(0, 10)}</title>
<style>${style}</style>
</head>
<body>
<noscript>This page draws itself with JavaScript. Open it in a browser, or run berth review -o csv.</noscript>
<script id="report" type="application/json">${JSON.stringify(pageData(report)).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</body>
</html>
`;
}

function pageData(report: Report): PageData {
  const patterns = new Map<ManagedObject['managers'], number>();
  const fields = report.fields.map(({ managers, ...object }) => ({
    ...object,
    pattern: patterns.getOrInsert(managers, patterns.size),
  }));
  return { ...report, fields, patterns: [...patterns.keys()] };
}

/** Reads a file that the build compiled from ../page/. */
function built(name: string): string {
  const root = dirname(createRequire(import.meta.url).resolve('berth/package.json'));
  return readFileSync(join(root, 'dist/review', name), 'utf8');
}

function hashOf(text: string): string {
  return `sha256-${createHash('sha256').update(text).digest('base64')}`;
}
