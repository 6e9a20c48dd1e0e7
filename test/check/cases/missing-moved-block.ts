import type { Cases } from "../support/case";
import { call, moved, NETWORK, resource, volume } from "../support/hcl";

export const cases: Cases = {
  "an Elastic IP moves into a module": {
    hcl: ({ after, fixed }) => [
      { address: [resource("aws_eip.this")] },
      after ? call("address", "address") : resource("aws_eip.app"),
      fixed && moved("aws_eip.app", "module.address.aws_eip.this"),
    ],
    finds: ["warning aws_eip.app"],
    says: ["moved {\n  from = aws_eip.app\n  to   = module.address.aws_eip.this\n}"],
  },
  "volumes go from count to for_each": {
    hcl: ({ after }) => [
      NETWORK,
      after
        ? volume("data", undefined, 'for_each = toset(["logs", "data"])', "tags = { Name = each.key }")
        : volume("data", undefined, "count = 2", 'tags = { Name = ["logs", "data"][count.index] }'),
    ],
    finds: ["warning aws_ebs_volume.data[0]", "warning aws_ebs_volume.data[1]"],
    says: ['to   = aws_ebs_volume.data["logs"]'],
  },
  "one volume goes and an unlike one comes": {
    hcl: ({ after }) => [NETWORK, after ? volume("new", '"us-east-1b"') : volume("old")],
    finds: [],
    also: ["identity-destroyed"],
  },
};
