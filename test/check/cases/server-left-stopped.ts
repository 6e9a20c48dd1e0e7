import type { Cases } from "../support/case";
import { attachment, IN_SUBNET, instance, NETWORK, STOP_FIRST, volume } from "../support/hcl";

export const cases: Cases = {
  "a volume is taken from an instance that stays": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      volume("data"),
      instance("app", fixed, IN_SUBNET),
      !after && attachment("app", STOP_FIRST),
    ],
    finds: ["warning aws_volume_attachment.data"],
    isIntact: (world, was) =>
      [...world.instances.values()].some(
        ({ state, request }) => state === "running" && JSON.stringify(request).includes(was("aws_subnet.a").id),
      ),
  },
  "a volume goes to another instance": {
    hcl: ({ after }) => [
      NETWORK,
      volume("data"),
      instance("old", false, IN_SUBNET),
      instance("new", false, IN_SUBNET),
      attachment(after ? "new" : "old", STOP_FIRST),
    ],
    finds: ["note aws_volume_attachment.data"],
  },
};
