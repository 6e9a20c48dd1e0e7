// Node.js loads this before a command of the lab, which then reads the virtual clock and pauses by it.
const { readFileSync } = require("node:fs");
const timers = require("node:timers/promises");

const { LAB_CLOCK_FILE, LAB_CLOCK_URL } = process.env;
const now = () => Number(readFileSync(LAB_CLOCK_FILE, "utf8"));

globalThis.Date = new Proxy(Date, {
  construct: (Real, values, target) => Reflect.construct(Real, values.length > 0 ? values : [now()], target),
  get: (Real, key) => (key === "now" ? now : Real[key]),
});

timers.setTimeout = async (ms, value, options) => {
  await fetch(`${LAB_CLOCK_URL}/${ms}`, { signal: options?.signal });
  return value;
};
