#!/usr/bin/env node
// Imports nothing before the check, since on an older Node the dependencies crash as they load.
const NEEDED = 24

if (parseInt(process.versions.node) < NEEDED) {
  console.error(
    `keelson: Node ${NEEDED} or newer is needed, and this is Node ${process.versions.node}. Get it from https://nodejs.org`,
  )
  process.exitCode = 1
} else void import('./program.ts').then(({ main }) => main())
