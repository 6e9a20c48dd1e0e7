import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Lab } from ".";

let lab: Lab;
beforeAll(async () => void (lab = await Lab.start({ sharedProvider: false })));
afterAll(() => lab?.stop());

const STAMP = `
resource "terraform_data" "stamp" {
  input = plantimestamp()
}
output "stamp" {
  value = terraform_data.stamp.input
}`;

test("no plan has the time of one that was applied, whichever program starts Terraform", async () => {
  const tf = lab.workspace({ "main.tf": STAMP, "lab-provider.tf": "" });
  await tf.init();
  const script = `for _ in 1 2 3; do terraform apply -auto-approve >&2 && terraform output stamp; done`;
  const { stdout } = await lab.spawn("sh", ["-c", script], { cwd: tf.dir }).done;
  expect(new Set(stdout.trim().split("\n")).size).toBe(3);
});
