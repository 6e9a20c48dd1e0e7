import type { ValueMap } from "../hcl";
import type { Server } from "../spec";
import { addGate, storeLiveFiles } from "./boot/live-files";
import { addUserData } from "./boot/user-data";
import type { Context } from "./core/context";
import type { Ref } from "./core/ref";
import { addDeployment } from "./deployment";
import { addPermissions, type Permissions } from "./iam/role";
import { allowVolumeKeys } from "./iam/volume-keys";
import { addRecords } from "./identity/dns";
import { addIdentity, type Identity } from "./identity/identity";
import { addRoutes } from "./identity/routes";
import { addSnapshotSchedules } from "./identity/snapshots";
import { addMarker } from "./marker";
import { addFirewall, type Firewall } from "./network/security-group";
import { ownVpc } from "./network/subnets";
import type { OwnVpc } from "./network/vpc";
import { addTagLimit } from "./preflight/tags";
import { guardFirstPlan } from "./protection/first-plan";
import { addGuard } from "./rollout";
import { addIdentityAlarm } from "./servers/alarms";
import { addAutoScalingServer } from "./servers/autoscaling-group";
import { addInstanceServer } from "./servers/instance";
import type { Runner } from "./servers/runner";
import { recordAwaiting } from "./servers/turns";

export interface DefinedServer extends Identity {
  readonly dnsNames: ValueMap;
  /** Missing for a retired server. */
  readonly runner?: Runner;
}

export interface Definition {
  readonly vpc?: OwnVpc;
  readonly firewall: Firewall;
  readonly permissions: Permissions;
  readonly marker: Ref;
  readonly servers: readonly DefinedServer[];
}

/** The only definition of a group's resources. A stack and a module differ in the context's host alone. */
export function defineGroup(context: Context): Definition {
  const { spec, lifecycle, servers } = context.group;
  const vpc = ownVpc(context);
  context.deployment = addDeployment(context);
  const firewall = addFirewall(context);
  const permissions = addPermissions(context);
  const identities = servers.map((server) => addIdentity(context, firewall, server));
  const liveFiles = storeLiveFiles(context);

  const runners = new Map<Server, Runner>();
  const turns: Runner[] = [];
  for (const identity of identities.filter(({ server }) => !server.retired)) {
    const keys = allowVolumeKeys(context, permissions.roleName, identity, identities);
    const launch = {
      identity,
      firewall,
      permissions: {
        ...permissions,
        policies: [...permissions.policies, ...keys, ...(liveFiles ? [liveFiles.wanted] : [])],
      },
      userData: addUserData(context, identity, identities, permissions),
    };
    // Waiting for the server that is maxUnavailable places ahead makes that many lanes.
    const before = turns[turns.length - spec.rollout.maxUnavailable]?.autoScalingGroup;
    const runner =
      lifecycle === "instance" ? addInstanceServer(context, launch) : addAutoScalingServer(context, launch, before);
    addIdentityAlarm(context, identity.server, runner);
    runners.set(identity.server, runner);
    turns.push(runner);
  }

  const defined = identities.map((identity) => {
    const runner = runners.get(identity.server);
    const holding = runner?.holding ?? [];
    addRoutes(context, identity, holding);
    return { ...identity, runner, dnsNames: addRecords(context, identity, holding) };
  });

  if (liveFiles) addGate(context, liveFiles, turns);
  addSnapshotSchedules(context);
  addTagLimit(context);
  guardFirstPlan(context, identities);
  addGuard(context, runners);
  recordAwaiting(context, runners);
  const marker = addMarker(context);
  return { vpc, firewall, permissions, marker, servers: defined };
}
