import { inputsOf } from "../constructs";
import type { Group } from "../spec";

interface ScannerFinding {
  readonly checkov: string;
  readonly trivy: string;
  readonly finding: string;
  readonly reason: string;
}

/** What checkov 3.2 and trivy say of a module at its defaults, and why it stays so. */
export function findingsOf(group: Group): ScannerFinding[] {
  const { spec, volumes, lifecycle } = group;
  const isInstance = lifecycle === "instance";
  const rows = [
    {
      applies: spec.createSecurityGroup,
      trivy: "AWS-0104",
      finding: "Unrestricted egress",
      reason:
        "Berth cannot know where the scripts and the service connect. For your own rules, set `createSecurityGroup: false`.",
    },
    {
      applies: true,
      trivy: "AWS-0344",
      finding: "An image lookup without owners",
      reason: "It asks by id, and only to check the image that you gave.",
    },
    {
      applies: volumes.some(({ kmsKeyArn }) => !kmsKeyArn),
      checkov: "CKV_AWS_189",
      trivy: "AWS-0027",
      finding: "A volume without a customer key",
      reason: "It has the account's key for EBS. Set `kmsKeyArn` for another.",
    },
    {
      applies: lifecycle === "handover" && inputsOf(group).boot_public_ip.value === true,
      checkov: "CKV_AWS_88",
      finding: "A public address",
      reason:
        "In a public subnet, eth0 needs one to reach the AWS APIs. Or set `boot_subnet_ids`, and turn off `boot_public_ip`.",
    },
    {
      applies: isInstance && !spec.detailedMonitoring,
      checkov: "CKV_AWS_126",
      finding: "No detailed monitoring",
      reason: "It costs extra. Set `detailedMonitoring: true`.",
    },
    {
      applies: isInstance,
      checkov: "CKV_AWS_135",
      finding: "Not marked EBS-optimized",
      reason:
        "Current instance types are so by default, some older ones refuse it, and setting it replaces an instance.",
    },
  ];
  return rows.filter(({ applies }) => applies).map((row) => ({ checkov: "", trivy: "", ...row }));
}
