import { expect, test } from "@jest/globals";
import { starterSpec } from "../../src/init";
import { appFiles } from "../../src/init/app";
import { type Starter, STARTERS } from "../../src/init/starters";

test.each(Object.keys(STARTERS) as Starter[])("the app of %s has the comments of its spec", (starter) => {
  const spec = starterSpec(starter, { network: true });
  const app = appFiles(spec).get("main.ts")!;
  // The first line names the schema.
  const comments = spec.match(/(?<=(^| )#) .*/gm)!.slice(1);

  expect(comments.filter((comment) => !app.includes(comment))).toEqual([]);
});

test("the cluster's commands make the secret that it reads, also under a name that needs quotes", () => {
  const spec = starterSpec("cluster", { name: "01" });

  expect(spec).toContain("create-secret --name 01/ca ");
  expect(appFiles(spec).get("main.ts")).toContain('secretsManager: "01/ca"');
});
