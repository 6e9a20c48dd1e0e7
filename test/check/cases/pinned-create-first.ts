import type { Cases } from "../support/case";
import { attachment, CREATE_FIRST, eni, IN_SUBNET, instance, NETWORK, PINNED, resource, volume } from "../support/hcl";

const consumer = (input: string) => resource("terraform_data.consumer", `input = ${input}`, CREATE_FIRST);

export const cases: Cases = {
  "a pinned instance has inherited create-first": {
    hcl: ({ prepared }) => [
      NETWORK,
      eni("app"),
      instance("app", false, PINNED),
      consumer(`${prepared ? "aws_network_interface" : "aws_instance"}.app.private_ip`),
    ],
    finds: [],
    findsWithState: ["warning aws_instance.app"],
    saysWithState: ["terraform_data.consumer -> aws_instance.app"],
  },
  "an instance with a fixed address is create-first": {
    hcl: () => [NETWORK, instance("app", false, IN_SUBNET, 'private_ip = "10.0.1.10"', CREATE_FIRST)],
    finds: [],
    findsWithState: ["warning aws_instance.app"],
  },
  "an instance without a pin has inherited create-first": {
    hcl: () => [NETWORK, instance("app", false, IN_SUBNET), consumer("aws_instance.app.id")],
    finds: [],
  },
  "an instance has inherited create-first from its volume attachment": {
    hcl: () => [NETWORK, volume("data"), instance("app", false, IN_SUBNET), attachment("app", CREATE_FIRST)],
    finds: [],
    findsWithState: ["warning aws_instance.app"],
    saysWithState: ["VolumeInUse"],
  },
};
