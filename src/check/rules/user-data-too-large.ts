import type { Rule } from "../finding";

const LIMIT_BYTES = 16_384;

/** The base64 arguments. The provider checks only the plain `user_data` of an instance at plan time. */
const ENCODED = {
  aws_instance: "user_data_base64",
  aws_launch_configuration: "user_data_base64",
  aws_launch_template: "user_data",
  aws_spot_instance_request: "user_data_base64",
};

export const userDataTooLarge: Rule = {
  id: "user-data-too-large",
  severity: "error",
  summary: "User data is over the 16 KB that AWS accepts",
  *check(plan) {
    for (const [type, path] of Object.entries(ENCODED)) {
      for (const resource of plan.ofType(type).filter((it) => it.isWritten)) {
        const bytes = Buffer.byteLength(resource.willBe(path) ?? "", "base64");
        if (bytes <= LIMIT_BYTES) continue;
        const isGone = resource.isReplaced && !resource.isReplacedCreateFirst;
        yield {
          resource,
          message:
            `Its ${path} decodes to ${bytes} bytes, and the limit is ${LIMIT_BYTES}. AWS refuses with ` +
            `InvalidUserData.Malformed or InvalidParameterValue${isGone ? ", and by then the old one is destroyed" : ""}.`,
          fix: "Compress it with base64gzip(), which cloud-init unpacks, or have it fetch the bulk at boot.",
        };
      }
    }
  },
};
