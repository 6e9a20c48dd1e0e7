import type { Cases } from "../support/case";
import { eni, NETWORK } from "../support/hcl";

export const cases: Cases = {
  "a new interface has a set of addresses": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      after &&
        eni(
          "app",
          `${fixed ? "private_ip_list" : "private_ips"} = ["10.0.1.20", "10.0.1.10"]`,
          fixed && "private_ip_list_enabled = true",
        ),
    ],
    finds: ["warning aws_network_interface.app"],
  },
};
