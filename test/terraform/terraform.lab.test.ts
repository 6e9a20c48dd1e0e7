import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { findTool } from "../../scripts/tools";
import { describeChange, planGroups, Terraform, TerraformError } from "../../src/terraform";

// Built-in resources only, so no provider starts and nothing is called.
const ROOT = `
terraform {
  backend "local" {}
}
variable "image" {}
variable "note" { default = "" }
variable "refuse" { default = "" }

resource "terraform_data" "rollout" {
  input = {
    group = "proxy", mode = "instance", strategy = "destroy_first", max_unavailable = 1, servers = { a = "a" }
    resources = { shared = [], servers = { a = ["terraform_data.a_boot"] } }
  }
}
resource "terraform_data" "a_boot" {
  input = "\${var.image} \${var.note}"
  lifecycle {
    precondition {
      condition     = var.refuse != "by the user"
      error_message = "A check of the user's own."
    }
  }
}
resource "terraform_data" "guard" {
  count = var.refuse == "on unknown input" ? length(uuid()) : 1
  lifecycle {
    precondition {
      condition     = var.refuse != "on known input"
      error_message = "Run berth roll."
    }
  }
}`;

// The summaries of Terraform's cloud and remote backends.
test.each([
  "Saved plans not allowed for workspaces with a VCS connection",
  "Saving a generated plan is currently not supported",
])("%s is followed by the way on", (summary) => {
  expect(new TerraformError("terraform plan", [{ summary }]).message).toMatch(/needs saved plans.*rollout.turns/s);
});

describe.each(["terraform", "terraform-oldest", "tofu"] as const)("%s", (tool) => {
  const dir = mkdtempSync(path.join(tmpdir(), "berth root-"));
  const state = path.join(dir, "elsewhere.tfstate");
  const opened: Terraform[] = [];
  const open = async (...variables: string[]) => {
    const varFile = [path.join(dir, "prod.tfvars")];
    const options = { dir, terraform: await findTool(tool), varFile, var: variables, backendConfig: [`path=${state}`] };
    opened.push(await Terraform.open(options));
    return opened.at(-1)!;
  };

  beforeAll(() => {
    writeFileSync(path.join(dir, "main.tf"), ROOT);
    writeFileSync(path.join(dir, "prod.tfvars"), 'image = "v1"\nnote = "from the file"\n');
  });
  afterAll(() => {
    for (const terraform of opened) terraform.close();
    rmSync(dir, { recursive: true });
  });

  test("gets variables and the backend, and applies only its targets", async () => {
    const terraform = await open("note=a=b $(c) 'd'");
    const saved = await terraform.plan({ targets: ["terraform_data.a_boot"] });
    expect(saved.plan.planned.map(describeChange)).toEqual(["create terraform_data.a_boot"]);
    expect(saved.plan.planned[0]!.willBe("input")).toBe("v1 a=b $(c) 'd'");

    const progress: string[] = [];
    await terraform.apply(saved, ({ line }) => progress.push(line));
    expect(progress.at(-1)).toMatch(/^terraform_data.a_boot: Creation complete/);
    expect(existsSync(state)).toBe(true);
    terraform.close();
    expect(existsSync(saved.file)).toBe(false);
  });

  test("refuses a plan that another apply has overtaken", async () => {
    const [first, second] = [await open("image=v2"), await open("image=v3")];
    const late = await second.plan();
    await first.apply(await first.plan(), () => {});
    const error = await second.apply(late, () => {}).catch((error: unknown) => error);
    expect(error instanceof TerraformError && error.stalePlan).toBe(true);
  });

  test.each(["on known input", "on unknown input"])("reads a plan that the guard refuses %s", async (how) => {
    const terraform = await open(`refuse=${how}`, "image=v4");
    await expect(terraform.plan()).rejects.toBeInstanceOf(TerraformError);
    const [group] = await planGroups(terraform);
    expect(group!.resourcesOf("a").map(describeChange)).toEqual(["update terraform_data.a_boot"]);
  });

  test("stops at any other error", async () => {
    await expect(planGroups(await open("refuse=by the user"))).rejects.toThrow("A check of the user's own.");
  });
});
