import { describeHealth } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import { putBack, takeOut } from "./hold";
import type { Subject } from "./subject";

/** The longest that a spec can give the script `stop`. The agent keeps to the spec's own. */
const STOP_SECONDS = 7200;
const REBOOT_SECONDS = 600;
/** For an agent to find the service healthy, unless it says sooner that it is not. */
const HEALTH_SECONDS = 300;

/** The server is in maintenance meanwhile, and stays so if it fails, so that nothing replaces the instance and its logs. */
export async function restartInPlace(subject: Subject, force: boolean): Promise<void> {
  const { name, health } = subject.server;
  if (health !== "up") console.log(`${name} is ${describeHealth(subject.server)}.`);
  const isHeard = await takeOut(subject, force);

  const { silent, takes } = subject.instance;
  const fault = await (isHeard && !silent && takes?.includes("restart") ? askAgent(subject) : reboot(subject));
  if (fault !== undefined || !(await subject.until(() => subject.works, HEALTH_SECONDS))) {
    const cause = fault ?? (subject.server.problems.join("; ") || "its agent does not say that it works");
    throw new Halt(
      `${name} has not come back: ${cause.replace(/\.$/, "")}.\n` +
        `It stays in maintenance, so ${subject.instance.id} is kept as it is. Once it works, run ${subject.wayBack}.`,
    );
  }
  if (health !== "maintenance") return putBack(subject, false);
  console.log(`${name} works, and is still in maintenance. Put it back with ${subject.wayBack}.`);
}

async function askAgent(subject: Subject): Promise<string | undefined> {
  console.log(`Restarting the service of ${subject.server.name}. Its agent notices that within a minute.`);
  const fault = await subject.ask({ request: "restart", seconds: STOP_SECONDS });
  await subject.lookAgain();
  return fault;
}

/** That runs `stop` and `start` too, and needs nothing of the agent. */
async function reboot(subject: Subject): Promise<string | undefined> {
  console.log(`Rebooting ${subject.instance.id}, since its agent takes no requests.`);
  return (await subject.reboot(REBOOT_SECONDS)) ? undefined : "its console shows no new start of its agent";
}
