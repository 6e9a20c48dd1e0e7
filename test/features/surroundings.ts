import type { Lab, Network, Params } from "../lab";
import { list } from "../lab/aws/wire";

// What the caller of a group already has, made without Terraform.

const ANY_POLICY = JSON.stringify({
  Version: "2012-10-17",
  Statement: [{ Effect: "Allow", Action: "s3:GetObject", Resource: "*" }],
});
const EC2_TRUST = JSON.stringify({
  Version: "2012-10-17",
  Statement: [{ Effect: "Allow", Action: "sts:AssumeRole", Principal: { Service: "ec2.amazonaws.com" } }],
});

export async function createPolicy(lab: Lab, PolicyName: string): Promise<string> {
  return (await lab.call("iam", "CreatePolicy", { PolicyName, PolicyDocument: ANY_POLICY })).Policy.Arn;
}

export async function createProfile(lab: Lab, name: string): Promise<{ role: string; instanceProfile: string }> {
  const [RoleName, InstanceProfileName] = [`${name}-role`, `${name}-profile`];
  await lab.call("iam", "CreateRole", { RoleName, AssumeRolePolicyDocument: EC2_TRUST });
  await lab.call("iam", "CreateInstanceProfile", { InstanceProfileName });
  await lab.call("iam", "AddRoleToInstanceProfile", { RoleName, InstanceProfileName });
  return { role: RoleName, instanceProfile: InstanceProfileName };
}

export function tagged(ResourceType: string, tags: Record<string, string>): Params[] {
  const Tag = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  return Tag.length > 0 ? [{ ResourceType, Tag }] : [];
}

export async function createInterface(lab: Lab, params: Params, tags: Record<string, string> = {}): Promise<string> {
  const TagSpecification = tagged("network-interface", tags);
  const { networkInterface } = await lab.call("ec2", "CreateNetworkInterface", { ...params, TagSpecification });
  return networkInterface.networkInterfaceId;
}

export async function createVolume(lab: Lab, params: Params, tags: Record<string, string> = {}): Promise<string> {
  const TagSpecification = tagged("volume", tags);
  return (await lab.call("ec2", "CreateVolume", { Size: 10, VolumeType: "gp3", ...params, TagSpecification })).volumeId;
}

/** Resolves to the allocation id. With `association`, the address is put on an interface. */
export async function createAddress(
  lab: Lab,
  association?: Params,
  tags: Record<string, string> = {},
): Promise<string> {
  const { allocationId } = await lab.call("ec2", "AllocateAddress", { TagSpecification: tagged("elastic-ip", tags) });
  if (association) await lab.call("ec2", "AssociateAddress", { AllocationId: allocationId, ...association });
  return allocationId;
}

export async function createSecurityGroup(lab: Lab, { vpcId }: Network, GroupName: string): Promise<string> {
  return (await lab.call("ec2", "CreateSecurityGroup", { VpcId: vpcId, GroupName, GroupDescription: "test" })).groupId;
}

export async function createRouteTable(lab: Lab, { vpcId }: Network): Promise<string> {
  return (await lab.call("ec2", "CreateRouteTable", { VpcId: vpcId })).routeTable.routeTableId;
}

/** Resolves to the interface that each route of a table points at, by destination. */
export async function routesOf(lab: Lab, tableId: string): Promise<Record<string, string>> {
  const { routeTableSet } = await lab.call("ec2", "DescribeRouteTables", { RouteTableId: [tableId] });
  const routes = list(routeTableSet[0].routeSet).filter((route) => route.networkInterfaceId);
  return Object.fromEntries(
    routes.map((route) => [route.destinationCidrBlock || route.destinationIpv6CidrBlock, route.networkInterfaceId]),
  );
}

/** Resolves to the statements of a role's inline policies. */
export async function statementsOf(lab: Lab, RoleName: string): Promise<Params[]> {
  const statements: Params[] = [];
  for (const PolicyName of list((await lab.call("iam", "ListRolePolicies", { RoleName })).PolicyNames)) {
    const { PolicyDocument } = await lab.call("iam", "GetRolePolicy", { RoleName, PolicyName });
    statements.push(...JSON.parse(decodeURIComponent(PolicyDocument)).Statement);
  }
  return statements;
}
