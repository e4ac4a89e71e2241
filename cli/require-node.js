// Imported first, and plain JavaScript, so that an older Node.js prints this and not a syntax error.
const REQUIRED = 26;

if (Number.parseInt(process.versions.node, 10) < REQUIRED) {
  console.error(`Berth needs Node.js ${REQUIRED} or later, and this is ${process.versions.node}.`);
  process.exit(2);
}
