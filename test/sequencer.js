const { default: Sequencer } = require("@jest/test-sequencer");

/** These wait for five minutes or more, which no worker should be left alone with at the end. */
const LONGEST = /\/(faults|loader|trouble|apply|starters|postgres|cluster)\.guest\.|\/(live-files|step-down)\.lab\./;

/** Guests mostly wait and Terraform mostly computes, so their files take turns. Unit tests fill the gaps at the end. */
module.exports = class extends Sequencer {
  async sort(tests) {
    const sorted = await super.sort(tests);
    const suite = (name) => sorted.filter(({ context }) => context.config.displayName.name === name);
    const longestFirst = (name) => suite(name).sort((a, b) => LONGEST.test(b.path) - LONGEST.test(a.path));
    const spread = (files) => files.map((file, index) => ({ file, place: index / files.length }));
    const slow = [...spread(longestFirst("guest")), ...spread(longestFirst("lab"))].sort((a, b) => a.place - b.place);
    return [...slow.map(({ file }) => file), ...suite("model"), ...suite("unit")];
  }
};
