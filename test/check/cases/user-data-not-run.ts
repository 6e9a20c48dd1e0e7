import type { Cases } from "../support/case";
import { IN_SUBNET, instance, NETWORK } from "../support/hcl";

export const cases: Cases = {
  "user data is edited in place": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      instance(
        "app",
        false,
        IN_SUBNET,
        `user_data = "# release ${Number(after)}"`,
        fixed && "user_data_replace_on_change = true",
      ),
    ],
    finds: ["warning aws_instance.app"],
  },
};
