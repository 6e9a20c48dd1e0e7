import type { Tags } from "../aws";

/** The tags by which a running group describes itself. */
export const TAG = {
  group: "berth:group",
  server: "berth:server",
  interface: "berth:interface",
  deviceIndex: "berth:device-index",
  public: "berth:public",
  volume: "berth:volume",
  retired: "berth:retired",
  rollback: "berth:rollback",
  /** The agent's: one of this Auto Scaling group's instances has passed its checks. */
  proven: "berth:state:proven",
  /** The agent's: the instance named here is about to take its predecessor down. */
  claim: "berth:state:claim",
  /** On an instance that a roll has yet to recycle. */
  recycle: "berth:state:recycle",
  /** A roll is about to terminate this Auto Scaling group's instance. Until this epoch second, the server counts as down. */
  lock: "berth:state:lock",
  /** A roll relaunched this Auto Scaling group; the agent reads this time in place of the group's creation time. */
  revived: "berth:state:revived",
  autoScalingGroup: "aws:autoscaling:groupName",
} as const;

const TARGET = "berth:target:";

export interface Registration {
  readonly name: string;
  readonly arn: string;
  readonly port: number;
  readonly byInstance: boolean;
}

/** The target groups that the tags of an interface or an instance ask for. */
export function registrationsOf(tags: Tags): Registration[] {
  return Object.entries(tags)
    .filter(([key]) => key.startsWith(TARGET))
    .map(([key, value = ""]) => {
      const [arn = "", port, type] = value.split(" ");
      return { name: key.slice(TARGET.length), arn, port: Number(port), byInstance: type === "instance" };
    });
}
