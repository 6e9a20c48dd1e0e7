import type { Rule } from "../finding";
import { addressHeld } from "./address-held";
import { changeRefused } from "./change-refused";
import { countShift } from "./count-shift";
import { dataVolumeLost } from "./data-volume-lost";
import { deletionProtected } from "./deletion-protected";
import { deposedStillServing } from "./deposed-still-serving";
import { elasticIpContested } from "./elastic-ip-contested";
import { floatingImage } from "./floating-image";
import { gatewayOrder } from "./gateway-order";
import { groupOutage } from "./group-outage";
import { identityDestroyed } from "./identity-destroyed";
import { interfaceHeld } from "./interface-held";
import { interfaceLost } from "./interface-lost";
import { launchTemplateRejected } from "./launch-template-rejected";
import { missingMovedBlock } from "./missing-moved-block";
import { mountedVolumeDetached } from "./mounted-volume-detached";
import { nameTaken } from "./name-taken";
import { outsideRange } from "./outside-range";
import { pinnedCreateFirst } from "./pinned-create-first";
import { planIncomplete } from "./plan-incomplete";
import { primaryAddressUnordered } from "./primary-address-unordered";
import { protectedDestroyed } from "./protected-destroyed";
import { protectedInstance } from "./protected-instance";
import { replacedByUnknown } from "./replaced-by-unknown";
import { replacementUndoesItself } from "./replacement-undoes-itself";
import { securityGroupInUse } from "./security-group-in-use";
import { serverLeftStopped } from "./server-left-stopped";
import { statefulDestroyed } from "./stateful-destroyed";
import { stepsUnordered } from "./steps-unordered";
import { stillInUse } from "./still-in-use";
import { subnetInUse } from "./subnet-in-use";
import { subnetRangeTaken } from "./subnet-range-taken";
import { targetGroupInUse } from "./target-group-in-use";
import { targetNotDrained } from "./target-not-drained";
import { templateNotRolledOut } from "./template-not-rolled-out";
import { twoOwners } from "./two-owners";
import { userDataNotRun } from "./user-data-not-run";
import { userDataTooLarge } from "./user-data-too-large";
import { volumeHeld } from "./volume-held";
import { vpcInUse } from "./vpc-in-use";
import { zoneMismatch } from "./zone-mismatch";

/** In the order of docs/check.md. */
export const RULES: readonly Rule[] = [
  interfaceHeld,
  addressHeld,
  volumeHeld,
  nameTaken,
  subnetRangeTaken,
  outsideRange,
  zoneMismatch,
  changeRefused,
  securityGroupInUse,
  targetGroupInUse,
  subnetInUse,
  vpcInUse,
  stillInUse,
  deletionProtected,
  gatewayOrder,
  replacementUndoesItself,
  deposedStillServing,
  dataVolumeLost,
  protectedDestroyed,
  interfaceLost,
  userDataTooLarge,
  launchTemplateRejected,
  planIncomplete,
  statefulDestroyed,
  groupOutage,
  mountedVolumeDetached,
  serverLeftStopped,
  identityDestroyed,
  missingMovedBlock,
  countShift,
  replacedByUnknown,
  pinnedCreateFirst,
  twoOwners,
  stepsUnordered,
  userDataNotRun,
  templateNotRolledOut,
  floatingImage,
  elasticIpContested,
  primaryAddressUnordered,
  protectedInstance,
  targetNotDrained,
];
