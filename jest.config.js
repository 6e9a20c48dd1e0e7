const { availableParallelism, totalmem } = require("node:os");

const shared = {
  transform: { "\\.ts$|/unbash/.*\\.js$": ["@swc/jest", { jsc: { target: "es2022" } }] },
  // This one is an ES module.
  transformIgnorePatterns: ["/node_modules/(?!unbash/)"],
  moduleNameMapper: {
    // The source names its lazy imports as Node wants them, with the extension of the built file.
    "^(\\.{1,2}/.*)\\.js$": "$1",
    "^\\./((tokens/)?private/)?stack-trace$": "<rootDir>/test/support/no-stack-trace.js",
  },
  roots: ["<rootDir>/src", "<rootDir>/test"],
};
const slow = { ...shared, setupFilesAfterEnv: ["<rootDir>/test/lab/time-limit.ts"] };

module.exports = {
  // A lab spends much of its time waiting, so there are more workers than cores. Each takes up to 2 GB with its programs.
  maxWorkers: Math.max(1, Math.min(availableParallelism() * 3 + 1, Math.floor(totalmem() / 2 ** 31), 16)),
  // A worker keeps what each file loaded, and a large heap makes it slow to collect and to fork.
  workerIdleMemoryLimit: "400MB",
  testSequencer: "<rootDir>/test/sequencer.js",
  testTimeout: 60_000,
  maxConcurrency: 10,
  projects: [
    { ...shared, displayName: "unit", testRegex: "(?<!\\.lab|\\.guest|\\.model)\\.test\\.ts$" },
    { ...shared, displayName: "model", testRegex: "\\.model\\.test\\.ts$" },
    { ...slow, displayName: "lab", testRegex: "\\.lab\\.test\\.ts$" },
    { ...slow, displayName: "guest", testRegex: "\\.guest\\.test\\.ts$" },
  ],
};
