const shared = {
  transform: { "\\.ts$": ["@swc/jest", { jsc: { target: "es2022" } }] },
  // The source names its lazy imports as Node wants them, with the extension of the built file.
  moduleNameMapper: { "^(\\.{1,2}/.*)\\.js$": "$1" },
  roots: ["<rootDir>/src", "<rootDir>/test"],
};

module.exports = {
  projects: [
    { ...shared, displayName: "unit", testRegex: "(?<!\\.lab|\\.guest)\\.test\\.ts$" },
    { ...shared, displayName: "lab", testRegex: "\\.lab\\.test\\.ts$" },
    { ...shared, displayName: "guest", testRegex: "\\.guest\\.test\\.ts$" },
  ],
};
