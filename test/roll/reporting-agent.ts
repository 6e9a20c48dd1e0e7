import { type Hypervisor, standInAgent } from "../lab";

const REPEAT_MS = 30_000;

/** The lab's stand-in for the agent, which also says that its server is ready. Without that, the commands call it silent. */
export function reportingAgent(): Hypervisor {
  const timers: NodeJS.Timeout[] = [];
  const standIn = standInAgent({
    async prove(machine) {
      const { id, tags } = machine.instance;
      const group = { ResourceType: "auto-scaling-group", ResourceId: tags["aws:autoscaling:groupName"] };
      const report = { Key: "berth:state:health", Value: `${id} ready ${Math.floor(Date.now() / 1000)}` };
      await machine.call("autoscaling", "CreateOrUpdateTags", {
        Tags: [{ ...group, ...report, PropagateAtLaunch: false }],
      });
    },
  });
  return {
    async launch(machine) {
      const repeat = () =>
        machine.writeConsole(`${new Date().toISOString().slice(0, 19)}Z berth: state=ready every=60\n`);
      repeat();
      timers.push(setInterval(repeat, REPEAT_MS));
      await standIn.launch?.(machine);
    },
    async close() {
      timers.forEach(clearInterval);
      await standIn.close?.();
    },
  };
}
