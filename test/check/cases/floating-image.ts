import type { Cases } from "../support/case";
import { block, data, ignoring, IMAGES, IN_SUBNET, NETWORK, resource, SMALL, type Line } from "../support/hcl";

// The lab publishes no image between two applies, so the look-up is edited to find the other one.
const lookup = (after: boolean, suffix: string) =>
  data(
    "aws_ami.base",
    "most_recent = true",
    'owners = ["self"]',
    block("filter", 'name = "name"', `values = ["image-${IMAGES[Number(after)]}${suffix}"]`),
  );
const server = (...lines: Line[]) =>
  resource("aws_instance.app", "ami = data.aws_ami.base.id", SMALL, IN_SUBNET, ...lines);

export const cases: Cases = {
  "an open-ended look-up finds another image": {
    hcl: ({ after, fixed }) => [NETWORK, lookup(after, "*"), server(fixed && ignoring("ami"))],
    finds: ["warning aws_instance.app"],
  },
  "a look-up by exact name is changed": {
    hcl: ({ after }) => [NETWORK, lookup(after, ""), server()],
    finds: [],
  },
};
