import { CONSOLE } from "../protocol";
import { describeHealth } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import { putBack, takeOut } from "./hold";
import type { Subject } from "./subject";

/** The longest that a spec can give the script `stop`. The agent keeps to the spec's own. */
const STOP_SECONDS = 7200;
const REBOOT_SECONDS = 600;
/** For an agent to find the service healthy, unless it says sooner that it is not. */
const HEALTH_SECONDS = 300;
/** For a server that was ready to rejoin its cluster. */
const READY_SECONDS = 120;

/** The server is in maintenance meanwhile, and stays so if it fails, so that nothing replaces the instance and its logs. */
export async function restartInPlace(subject: Subject, force: boolean): Promise<void> {
  const { name, health } = subject.server;
  const { id, state } = subject.instance;
  if (state !== "running") throw new Halt(`${id} is ${state}, so it has no service. Run berth roll --server ${name}.`);
  if (health !== "up") console.log(`${name} is ${describeHealth(subject.server)}.`);
  const isHeard = await takeOut(subject, force);

  const { silent, takes } = subject.instance;
  const fault = await (isHeard && !silent && takes?.includes("restart") ? askAgent(subject) : reboot(subject));
  const isUnclean = fault?.startsWith(CONSOLE.unclean);
  if ((fault !== undefined && !isUnclean) || !(await subject.until(() => subject.works, HEALTH_SECONDS))) {
    const cause = fault ?? (subject.server.problems.join("; ") || "its agent does not say that it works");
    throw new Halt(
      `${name} has not come back: ${cause.replace(/\.$/, "")}.\n` +
        `It stays in maintenance, so ${id} is kept as it is. Once it works, run ${subject.wayBack}.`,
    );
  }
  if (health === "up") await subject.until(() => subject.instance.agent !== "healthy", READY_SECONDS);
  if (health === "maintenance") {
    console.log(`${name} works, and is still in maintenance. Put it back with ${subject.wayBack}.`);
  } else {
    await putBack(subject, false);
  }

  const flaws = [
    ...(isUnclean ? [`But ${fault}. Check its data, and raise rollout.stopTimeoutSeconds if it needs longer.`] : []),
    ...(subject.instance.agent === "healthy" ? [`But it is not ready. berth status says why.`] : []),
    ...subject.server.notices.map(({ text }) => `But it does not run on all that is new: ${text}.`),
  ];
  if (flaws.length > 0) throw new Halt(flaws.join("\n"));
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
