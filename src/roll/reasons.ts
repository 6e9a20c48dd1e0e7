// Why a plan replaces a server, in the words that a roll shows before it asks.
import { TAG } from "../protocol";
import type { ServerStatus } from "../status";
import { describeChange, type GroupPlan } from "../terraform";

export function reasonFor(group: GroupPlan, { name, instance, staleFor }: ServerStatus): string {
  const pending = group.pendingOf(name);
  const compute = pending.find(({ type }) => type === "aws_instance" || type === "aws_autoscaling_group");
  if (!compute) return pending.map(describeChange).join(", ");
  const volumes = volumeChangesOf(group, name);
  if (!compute.existsBefore || compute.reason === "replace_because_tainted") {
    return ["its last replacement did not finish", ...volumes].join(", ");
  }
  const launcher = group.templateOf(name) ?? compute;
  const differences = [
    [instance?.image, launcher.willBe("image_id") ?? launcher.willBe("ami")],
    [instance?.type, launcher.willBe("instance_type")],
  ].filter(([from, to]) => from && to && from !== to);
  const isShown = (key: string): boolean => differences.length > 0 && ["the image", "instanceType"].includes(key);
  const keys = staleFor.filter((key) => !isShown(key));
  const reasons = [...differences.map((pair) => pair.join(" -> ")), ...volumes];
  if (keys.length > 0 && volumes.length === 0) reasons.push(`a change of ${keys.join(", ")}`);
  return reasons.join(", ") || "a value that is not known until the apply";
}

/** The server comes back with other data, which nobody should learn afterwards. */
export function volumeChangesOf(group: GroupPlan, server: string): string[] {
  return group.resourcesOf(server).flatMap((volume) => {
    const name = volume.type === "aws_ebs_volume" && volume.willBe(`tags.${TAG.volume}`);
    if (!name) return [];
    if (volume.was(`tags.${TAG.kept}`)) return `volume ${name} becomes the kept ${volume.was("id")}`;
    const snapshot = volume.creates && volume.willBe("snapshot_id");
    return snapshot ? `volume ${name} becomes a new one from ${snapshot}` : [];
  });
}
