import { DescribeSubnetsCommand } from "@aws-sdk/client-ec2";
import { type Aws, AwsError } from "../aws";
import { UserError } from "../errors";
import type { GroupPlan, Resource } from "../terraform";
import type { Tagged } from "./tagged";

export const SAME_ACCOUNT = "Give Berth the account and region that the provider uses, with --profile and --region.";

/**
 * Refuses credentials for another account or region than the provider's. The provider has just read what is in the
 * state, and an account sees no tags but its own, so the same account is the one that finds the same interfaces.
 */
export async function requireSameAccount(aws: Aws, planned: GroupPlan, tagged: Tagged): Promise<void> {
  const interfaces = planned.resources.filter(({ type }) => type === "aws_network_interface");
  const inState = interfaces.filter(({ existsBefore }) => existsBefore);
  if (inState.length === 0) return requireSubnets(aws, planned, interfaces);
  if (tagged.interfaces.some((eni) => inState.some((it) => it.was("id") === eni.NetworkInterfaceId))) return;

  const theirs = inState[0]?.was("owner_id");
  const ours = tagged.interfaces[0]?.OwnerId ?? (await aws.ec2.config.credentials()).accountId;
  throw new UserError(
    `Terraform sees the interfaces of ${planned.deployedName}${theirs ? ` in account ${theirs}` : ""}, ` +
      `but Berth finds none of them in ${aws.region}${ours ? ` of account ${ours}` : ""}. ${SAME_ACCOUNT}`,
  );
}

/** A new workspace has no interfaces yet, but usually knows where they will be. */
async function requireSubnets(aws: Aws, planned: GroupPlan, interfaces: readonly Resource[]): Promise<void> {
  const SubnetIds = [...new Set(interfaces.flatMap((it) => it.after("subnet_id")))].slice(0, 1);
  if (SubnetIds.length === 0) return;
  try {
    await aws.ec2.send(new DescribeSubnetsCommand({ SubnetIds }));
  } catch (error) {
    if (!(error instanceof AwsError && error.code === "InvalidSubnetID.NotFound")) throw error;
    throw new UserError(
      `The plan puts ${planned.name} in ${SubnetIds.join()}, but Berth finds no such subnet in ${aws.region}. ` +
        SAME_ACCOUNT,
    );
  }
}
