import type { AutoscalingGroup } from "@cdktf/provider-aws/lib/autoscaling-group";
import type { Instance } from "@cdktf/provider-aws/lib/instance";
import type { LaunchTemplate } from "@cdktf/provider-aws/lib/launch-template";
import type { Expression } from "../../hcl";
import type { UserData } from "../boot/user-data";
import type { Ref } from "../core/ref";
import type { Permissions } from "../iam/role";
import type { Identity } from "../identity/identity";
import type { Firewall } from "../network/security-group";

/** What either mode needs to run a server. */
export interface Launch {
  readonly identity: Identity;
  readonly userData: UserData;
  readonly firewall: Firewall;
  readonly permissions: Permissions;
}

/** What runs a server: an instance, or an Auto Scaling group of one. */
export interface Runner {
  /** Whichever of the two it is. */
  readonly resource: Ref;
  readonly instance?: Ref<Instance>;
  readonly launchTemplate?: Ref<LaunchTemplate>;
  readonly autoScalingGroup?: Ref<AutoscalingGroup>;
  /** Once these are applied, the server holds its interfaces. Whatever points at one waits for them. */
  readonly holding: readonly Ref[];
  /** When one of these changes, the server goes down at a moment that Terraform cannot order. */
  readonly disruptedBy: readonly Expression[];
  /** With rollout.turns: whether it runs on other settings than the configuration has. */
  readonly awaitsTurn?: Expression;
  /** With rollout.turns: whether it answers to a change of files in place. */
  readonly followsFiles?: Expression;
}
