import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { ROOT, run, scratch } from "../support";

const PROGRAM = `
import type { z } from "${ROOT}/node_modules/zod";
import type { specSchema } from "${ROOT}/dist/spec/schema";
import { renderModule, ServerGroup, type ServerGroupProps, type Spec } from "${ROOT}";

declare const [inferred, named, scope]: [z.input<typeof specSchema>, Spec, never];
export const same: [Spec, z.input<typeof specSchema>] = [inferred, named];

const frozen = { name: "g", instanceType: "t3.small", servers: ["a"], ingress: [{ port: 1, vpc: true }] } as const;
renderModule(frozen);
new ServerGroup(scope, "frozen", frozen);

const growing: ServerGroupProps = { name: "g", instanceType: "t3.small", servers: ["a"], ingress: [] };
growing.ingress!.push({ port: 1, members: true });
new ServerGroup(scope, "growing", growing);

new ServerGroup(scope, "wrong", { ...frozen, volumes: { data: { sizeGib: 1, mountpoint: "/srv" } } });
`;

test("the types match the schema, take const and growing props, and name a mistake in one line", async () => {
  const options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "node16", "--target", "es2022"];
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { stdout } = await run(process.execPath, [tsc, ...options, "main.ts"], scratch({ "main.ts": PROGRAM }));

  expect(stdout).toMatch(
    /^main.ts\(17,\d+\): error TS2561: .{0,120}'Frozen<VolumeProps>'. Did you mean to write 'mountPoint'\?\n$/,
  );
}, 180_000);

test("every prop has its meaning, and every optional one its default", () => {
  const types = readFileSync(join(ROOT, "src/spec/types.ts"), "utf8");
  const props = [...types.matchAll(/^ {2}\w+\??:/gm)];
  const explained = [
    ...types.matchAll(/(\/\*\* \w.* \*\/\n {2}\w+:|\* \w.*\n {3}\* @default .+\n {3}\*\/\n {2}\w+\?:)/g),
  ];
  expect(props.length).toBeGreaterThan(150);
  expect(explained).toHaveLength(props.length);
});
