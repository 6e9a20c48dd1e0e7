import { addressRules } from "./addresses";
import { environmentRules } from "./environment";
import { fileRules } from "./files";
import { interfaceRules } from "./interfaces";
import { launchTimeRules } from "./launch-time";
import { lifecycleRules } from "./lifecycle";
import { machineRules } from "./machine";
import { nameRules } from "./names";
import { recoveryRules } from "./recovery";
import { scriptRules } from "./scripts";
import { subnetRules } from "./subnets";
import { tagRules } from "./tags";
import { trafficRules } from "./traffic";
import type { SpecRule } from "./rule";
import { volumeRules } from "./volumes";

export type { SpecRule };

/** What AWS or Terraform would refuse only later, and what one key means for another. */
export const RULES: readonly SpecRule[] = [
  nameRules,
  interfaceRules,
  addressRules,
  subnetRules,
  volumeRules,
  fileRules,
  scriptRules,
  trafficRules,
  lifecycleRules,
  machineRules,
  tagRules,
  recoveryRules,
  environmentRules,
  launchTimeRules,
];
