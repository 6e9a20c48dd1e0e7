const { projects } = require("../../jest.config");

module.exports = { ...projects[0], displayName: "vm", rootDir: "../..", testRegex: "\\.vm\\.ts$" };
