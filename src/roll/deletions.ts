import { Halt } from "../takedown/halt";
import type { Resource } from "../terraform";

/** No later apply brings one of these back. */
const IRREPLACEABLE: Partial<Record<string, (resource: Resource) => string | undefined>> = {
  aws_ebs_volume: (it) =>
    `volume ${it.was("id")}${it.was("final_snapshot") === "true" ? ", after a last snapshot" : ""}`,
  aws_eip: (it) => `Elastic IP ${it.was("public_ip")}`,
  aws_network_interface: (it) => `interface ${it.was("id")}, with ${it.was("private_ip")}`,
};

/** These exist only in Terraform's state. */
export const isBookkeeping = ({ type }: Resource): boolean => type === "terraform_data" || type === "time_sleep";

/** Whether the server ends up without it. A replaced interface has a successor, and a replaced volume has no data. */
export function isLost(resource: Resource): boolean {
  if (!resource.destroys || !IRREPLACEABLE[resource.type]) return false;
  return resource.type !== "aws_network_interface" || (!resource.creates && !resource.isDeposed);
}

export function describeLoss(resource: Resource): string {
  return `${IRREPLACEABLE[resource.type]?.(resource)} (${resource.address})`;
}

/** Halts on a loss that the user has not agreed to. */
export function refuseLosses(losses: readonly Resource[]): void {
  if (losses.length === 0) return;
  throw new Halt(
    [
      "The plan was not applied, because it deletes these for good:",
      ...losses.map((it) => `  ${describeLoss(it)}`),
      "Put them back in the spec, where retired or keep can hold them. To let them go, run the roll with --allow-destroy.",
    ].join("\n"),
  );
}
