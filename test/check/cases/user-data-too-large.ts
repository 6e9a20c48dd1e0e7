import type { Cases } from "../support/case";
import { template } from "../support/hcl";

const script = (bytes: number) => `format("%-${bytes}s", "#!/bin/sh")`;

export const cases: Cases = {
  "a template's script grows one byte past the limit": {
    hcl: ({ after, fixed }) => [
      template(false, `user_data = base64${fixed ? "gzip" : "encode"}(${script(after ? 16_385 : 100)})`),
    ],
    finds: ["error aws_launch_template.app"],
    says: ["16385 bytes"],
    fails: "User data is limited",
  },
  "a template's script grows to the limit": {
    hcl: ({ after }) => [template(false, `user_data = base64encode(${script(after ? 16_384 : 100)})`)],
    finds: [],
  },
};
