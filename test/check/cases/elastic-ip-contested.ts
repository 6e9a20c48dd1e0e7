import type { Cases } from "../support/case";
import { CREATE_FIRST, IN_SUBNET, IN_VPC, instance, NETWORK, resource } from "../support/hcl";

const PUBLIC_NETWORK = [NETWORK, resource("aws_internet_gateway.main", IN_VPC)];
const AFTER_GATEWAY = "depends_on = [aws_internet_gateway.main]";

export const cases: Cases = {
  "an association is create-first": {
    hcl: ({ after, fixed }) => [
      ...PUBLIC_NETWORK,
      instance("app", after, IN_SUBNET),
      resource("aws_eip.app", AFTER_GATEWAY),
      resource(
        "aws_eip_association.app",
        "allocation_id = aws_eip.app.id",
        "instance_id = aws_instance.app.id",
        !fixed && CREATE_FIRST,
      ),
    ],
    finds: ["warning aws_eip_association.app"],
  },
  "an address is bound to a create-first instance by its id": {
    hcl: ({ after }) => [
      ...PUBLIC_NETWORK,
      instance("app", after, IN_SUBNET, CREATE_FIRST),
      resource("aws_eip.app", "instance = aws_instance.app.id", AFTER_GATEWAY),
    ],
    finds: ["note aws_eip.app"],
  },
};
