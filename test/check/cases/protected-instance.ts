import type { Cases } from "../support/case";
import { IN_SUBNET, instance, NETWORK } from "../support/hcl";

export const cases: Cases = {
  "a protected instance is replaced": {
    hcl: ({ after, prepared }) => [
      NETWORK,
      instance("app", after, IN_SUBNET, `disable_api_termination = ${!prepared}`),
    ],
    finds: ["warning aws_instance.app"],
    unproven: "it depends on the provider's version",
  },
};
