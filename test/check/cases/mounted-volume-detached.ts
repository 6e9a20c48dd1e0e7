import type { Cases } from "../support/case";
import { attachment, IN_SUBNET, instance, NETWORK, STOP_FIRST, volume } from "../support/hcl";

export const cases: Cases = {
  "an instance with a default attachment is replaced": {
    hcl: ({ after, prepared }) => [
      NETWORK,
      volume("data"),
      instance("app", after, IN_SUBNET),
      attachment("app", prepared && STOP_FIRST),
    ],
    finds: ["warning aws_volume_attachment.data"],
  },
  "the flag is added in the plan that needs it": {
    hcl: ({ after }) => [
      NETWORK,
      volume("data"),
      instance("app", after, IN_SUBNET),
      attachment("app", after && STOP_FIRST),
    ],
    finds: ["warning aws_volume_attachment.data"],
    says: ["too late"],
  },
  "the detach is forced": {
    hcl: ({ after }) => [
      NETWORK,
      volume("data"),
      instance("app", false, IN_SUBNET),
      !after && attachment("app", "force_detach = true"),
    ],
    finds: ["warning aws_volume_attachment.data"],
    says: ["corrupt"],
  },
};
