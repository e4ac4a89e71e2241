#!/usr/bin/env node
import './require-node.js';

// A static import would be parsed before the version check has run.
await import('./start.ts');
