const { default: Sequencer } = require("@jest/test-sequencer");

const ORDER = ["guest", "lab", "unit"];
const rank = (test) => ORDER.indexOf(test.context.config.displayName.name);

/** Starts the slow suites first, so that no worker is left alone with a long file at the end. */
module.exports = class extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).sort((a, b) => rank(a) - rank(b));
  }
};
