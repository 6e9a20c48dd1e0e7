/** A group that a released module deployed, with a stand-in for the agent. */
import { cpSync, readFileSync, rmSync } from "node:fs";
import { parse } from "yaml";
import type { Spec } from "../../src/spec";
import type { Lab, Network, Workspace } from "../lab";
import { releasedModule, releasedSpecFile } from "../upgrade/releases";
import { Deployment, subnetsFor } from "./deployment";

export const SERVERS = ["a", "b", "c"];

/** `release` is such as `0.2.0/instance`. The group's `regenerate` upgrades its folder. */
export async function deployRelease(
  { lab, net }: { lab: Lab; net: Network },
  release: string,
  name: string,
  prepare: (tf: Workspace) => unknown = () => {},
): Promise<Deployment> {
  const spec: Spec = parse(readFileSync(releasedSpecFile(release), "utf8"));
  const group = new Deployment(lab, spec, {
    name,
    ami_id: net.images[0],
    subnet_ids: subnetsFor(net, SERVERS),
    target_group_arns: { web: await lab.targetGroup(net) },
  });
  rmSync(group.tf.path("group"), { recursive: true });
  cpSync(releasedModule(release), group.tf.path("group"), { recursive: true });
  prepare(group.tf);
  await group.tf.apply();
  return group;
}
