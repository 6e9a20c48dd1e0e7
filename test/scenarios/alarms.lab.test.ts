/** The agent of 0.2.0 sends its metric without the deployment's id. An upgrade leaves no server with a false alarm. */
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { type Params, standInAgent } from "../lab";
import { variants } from "../support/thorough";
import { type Deployment, useLab } from "./deployment";
import { deployRelease, SERVERS } from "./released";

// The stand-in for the agent knows no spares, and in one would take the identity.
const shared = useLab({
  hypervisor: standInAgent({
    boot: (machine) => (machine.targetLifecycleState()?.startsWith("Warmed") ? "HANG" : undefined),
  }),
});

/** No released module has alarms, so they are added as 0.2.0 wrote them. */
async function deployWithAlarms(release: string, name: string, more: Partial<Spec> = {}): Promise<Deployment> {
  const alarms = SERVERS.map(
    (server) => `resource "aws_cloudwatch_metric_alarm" "${server}_identity" {
  alarm_name          = "\${var.name}-${server}-identity"
  namespace           = "Berth"
  metric_name         = "IdentityHeld"
  dimensions          = { Group = var.name, Server = "${server}" }
  statistic           = "Minimum"
  comparison_operator = "LessThanThreshold"
  threshold           = 1
  period              = 60
  evaluation_periods  = 5
}
`,
  );
  const group = await deployRelease(shared, `0.2.0/${release}`, name, (tf) =>
    tf.write({ "group/alarms.tf": alarms.join("") }),
  );
  group.tf.write({ "group/alarms.tf": "" });
  return group.regenerate({ alarm: {}, ...more });
}

/** The servers whose alarm has the new dimension. Each must still have its alarm, under its old name. */
function upgradedIn(name: string): string[] {
  const alarms = new Map([...shared.lab.world.alarms].filter(([alarm]) => alarm.startsWith(`${name}-`)));
  expect([...alarms.keys()].sort()).toEqual(SERVERS.map((server) => `${name}-${server}-identity`));
  return SERVERS.filter((server) =>
    alarms.get(`${name}-${server}-identity`)!.request.Dimensions.some(({ Name }: Params) => Name === "Deployment"),
  );
}

test.concurrent("a handover that halts changes the alarms of the servers that it has replaced", async () => {
  const { tf } = await deployWithAlarms("autoscaling", "halted");
  const lift = shared.lab.inject({
    kind: "error",
    code: "LimitExceeded",
    action: "CreateAutoScalingGroup",
    when: ({ params }) => params.AutoScalingGroupName.startsWith("halted-b-"),
  });
  expect((await tf.tryApply()).stderr).toContain("LimitExceeded");
  expect(upgradedIn("halted")).toEqual(["a"]);

  lift();
  await tf.apply();
  expect(upgradedIn("halted")).toEqual(SERVERS);
});

test.concurrent.each(variants(["instance"], ["pinned-eth0"]))(
  "in the lifecycle %s, an alarm waits for its server's turn",
  async (release) => {
    const group = await deployWithAlarms(release, release, { rollout: { minHealthySeconds: 2, turns: {} } });
    await group.tf.apply();
    expect(upgradedIn(release)).toEqual([]);

    await group.set({ turns: { b: 1 } }).tf.apply();
    expect(upgradedIn(release)).toEqual(["b"]);

    // It stays so while the server awaits a further turn.
    await group.set({ ami_id: shared.net.images[1] }).tf.apply();
    expect(upgradedIn(release)).toEqual(["b"]);
    expect(await group.changes()).toEqual({});
  },
);
