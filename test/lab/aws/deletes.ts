/** Deletes that AWS refuses and moto allows. */
import type { Params } from "../world";
import type { Actions, Cloud } from "./cloud";
import { list, refuse, Reply } from "./wire";

const ELB = "elasticloadbalancing";

/** Without those of a load balancer that is deleted while they are read. */
export async function allListeners({ moto }: Cloud): Promise<Params[]> {
  const { LoadBalancers } = await moto.call(ELB, "DescribeLoadBalancers");
  const replies = await Promise.all(
    list(LoadBalancers).map(({ LoadBalancerArn }) => moto.query(ELB, "DescribeListeners", { LoadBalancerArn })),
  );
  return replies.flatMap((reply) => (reply.errorCode ? [] : list(reply.tree().Listeners)));
}

export const loadBalancerActions: Actions = {
  /** [ELB API reference, DeleteLoadBalancer] */
  async DeleteLoadBalancer({ LoadBalancerArn }, { cloud, forward }) {
    const reply = await cloud.moto.query(ELB, "DescribeLoadBalancerAttributes", { LoadBalancerArn });
    const attributes = reply.errorCode ? [] : list(reply.tree().Attributes);
    if (attributes.some(({ Key, Value }) => Key === "deletion_protection.enabled" && Value === "true")) {
      refuse(
        "OperationNotPermitted",
        `Load balancer '${LoadBalancerArn}' cannot be deleted because deletion protection is enabled`,
      );
    }
    return forward();
  },
};

export const certificateActions: Actions = {
  /** [ACM API reference, DeleteCertificate] */
  async DeleteCertificate({ CertificateArn }, { cloud, forward }) {
    const served = (await allListeners(cloud)).flatMap(({ Certificates }) => list(Certificates));
    if (!served.some((it) => it.CertificateArn === CertificateArn)) return forward();
    const error = { __type: "ResourceInUseException", message: `Certificate ${CertificateArn} is in use.` };
    return new Reply(400, Buffer.from(JSON.stringify(error)), { "content-type": "application/x-amz-json-1.1" });
  },
};
