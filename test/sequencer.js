const { default: Sequencer } = require("@jest/test-sequencer");

/** Ten minutes or so each, which no worker should be left alone with at the end. */
const LONGEST =
  /\/(faults|loader|apply|quorum|defaults|starters|first-deploy|mixes|standby|cluster|files|restore|renumbering|pace\/handover)\.guest\./;

/** Guests mostly wait and Terraform mostly computes, so their files take turns. Unit tests fill the gaps at the end. */
module.exports = class extends Sequencer {
  async sort(tests) {
    const sorted = await super.sort(tests);
    const suite = (name) => sorted.filter(({ context }) => context.config.displayName.name === name);
    const guests = suite("guest").sort((a, b) => LONGEST.test(b.path) - LONGEST.test(a.path));
    const spread = (files) => files.map((file, index) => ({ file, place: index / files.length }));
    const slow = [...spread(guests), ...spread(suite("lab"))].sort((a, b) => a.place - b.place);
    return [...slow.map(({ file }) => file), ...suite("model"), ...suite("unit")];
  }
};
