/** `berth roll` in root modules as teams really have them. */
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { findTool } from "../../scripts/tools";
import { generateModule, type Spec } from "../../src";
import { useLab } from "../scenarios/deployment";
import { ROOT } from "../support";

const shared = useLab();

/** Its subnet is its own, and so takes the provider's tags too. */
const rootOf = (vpcId: string, cidr: string) => `
variable "ami_id" {}
variable "release" { default = "1" }
variable "assigns_ips" { default = false }
variable "token" {
  type      = string
  ephemeral = true
}

provider "aws" {
  region = "us-east-1"
  max_retries = length(var.token)
  default_tags {
    tags = { Release = var.release }
  }
}

resource "aws_subnet" "this" {
  vpc_id                  = "${vpcId}"
  cidr_block              = "${cidr}"
  availability_zone       = "us-east-1a"
  map_public_ip_on_launch = var.assigns_ips
}

resource "aws_route_table_association" "this" {
  subnet_id      = aws_subnet.this.id
  route_table_id = data.aws_route_table.private.id
}

module "group" {
  source     = "./group"
  ami_id     = var.ami_id
  subnet_ids = { a = aws_route_table_association.this.subnet_id, b = aws_route_table_association.this.subnet_id }
}
`;

async function deploy(name: string, cidr: string, layout: Partial<Spec>, folder = ".") {
  const { lab, net } = shared;
  const routes = `data "aws_route_table" "private" {\n  subnet_id = "${net.privateSubnetIds[0]}"\n}\n`;
  const tf = lab.workspace({ [`${folder}/main.tf`]: rootOf(net.vpcId, cidr) + routes });
  generateModule({ name, instanceType: "t3.small", servers: ["a", "b"], ...layout }, { out: tf.path(folder, "group") });
  const PATH = [lab.env.PATH, dirname(await findTool("terragrunt"))].join(delimiter);
  const run = (program: string, args: string[], cwd = tf.dir) => lab.spawn(program, args, { cwd, env: { PATH } }).done;
  const roll = async (...args: string[]) => {
    const { code, output } = await run(process.execPath, [join(ROOT, "dist/cli/main.js"), "roll", ...args]);
    return `${output}exit ${code}`;
  };
  const running = () => lab.instances({ "berth:group": name }).filter(({ state }) => state === "running");
  return { tf, run, roll, running };
}

test("a roll passes an ephemeral variable on, and takes new default_tags with a new image; a dry run fails where it would", async () => {
  const [v1, v2] = shared.net.images;
  const { tf, roll, running } = await deploy("plain", "10.0.40.0/24", { interfaces: { main: { deviceIndex: 0 } } });
  await tf.apply({ vars: { ami_id: v1 }, args: ["-var=token=one"] });
  tf.setVars({ ami_id: v2, release: "2" });

  const span = shared.lab.mark();
  expect(await roll("--dry-run", "--var", "token=two", "--var", "assigns_ips=true")).toMatch(
    /outside the group:\n {2}update aws_subnet.this[^]*exit 1$/,
  );
  expect(span.writes).toEqual([]);

  expect(await roll("--yes", "--var", "token=two")).toMatch(/2 of 2 up.\nexit 0$/);
  expect(running()).toMatchObject(Array(2).fill({ imageId: v2, tags: { Release: "2" } }));
});

test("under Terragrunt, a dry run and a roll use the unit's source and inputs", async () => {
  const [v1, v2] = shared.net.images;
  const { tf, run, roll, running } = await deploy("unit", "10.0.41.0/24", {}, "root");
  const write = (image: string, release: number) =>
    tf.write({
      "live/terragrunt.hcl": `terraform {\n  source = "../root"\n}\ninputs = { ami_id = "${image}", release = "${release}", token = "one" }\n`,
    });
  write(v1!, 1);
  expect(await run("terragrunt", ["apply", "-auto-approve"], tf.path("live"))).toMatchObject({ code: 0 });

  write(v2!, 2);
  expect(await roll("--dir", "live", "--dry-run")).toMatch(new RegExp(`${v1} -> ${v2}[^]*exit 0$`));
  expect(await roll("--dir", "live", "--yes")).toMatch(/2 of 2 up.\nexit 0$/);
  expect(running()).toMatchObject(Array(2).fill({ imageId: v2, tags: { Release: "2" } }));
});
