import { readFileSync } from "node:fs";
import { join } from "node:path";
import { starterSpec } from "../../../src/init";
import type { GuestLab } from "../../lab/guest";
import { run } from "../../lab/guest/shell";
import { ADDRESSES } from "../../lab/guest/vpc";
import { scratch } from "../../support";

/** The certificates of a cluster, made by the commands in the starter's comments, and a client that has one. */
export class Authority {
  private constructor(
    private readonly site: GuestLab,
    private readonly folder: string,
  ) {}

  static async create(site: GuestLab, name: string): Promise<Authority> {
    const authority = new Authority(site, scratch());
    const commands = starterSpec("cluster", { name }).match(/(?<=^# {3}).*/gm)!;
    const request = await authority.run(`aws() { echo "aws $*"; }\n${commands.join("\n")}`);
    const [, Name, file] = /aws secretsmanager create-secret --name (\S+) --secret-string file:..(\S+)/.exec(request)!;
    const SecretString = readFileSync(join(authority.folder, file!), "utf8");
    await site.lab.call("secretsmanager", "CreateSecret", { Name, SecretString });
    return authority;
  }

  /** Runs a script in the folder of the certificates, on the lab's router. */
  run(script: string): Promise<string> {
    return run(...this.site.guests.vpc.enter, "bash", "-ec", `cd ${this.folder}\n${script}`);
  }

  curl(args: string): Promise<string> {
    return this.run(`curl -sSf -m 10 --http1.1 --interface ${ADDRESSES.client} --cacert ca.crt ${args}`);
  }

  /** Calls etcd's API as the client. */
  async ask(address: string, path: string, request = {}) {
    const [ca, cert, key] = ["ca.crt", "app.crt", "app.key"].map((file) =>
      readFileSync(join(this.folder, file), "utf8"),
    );
    const target = { host: address, port: 2379, path: `/v3/${path}`, localAddress: ADDRESSES.client };
    const options = { ...target, ca, cert, key, method: "POST", body: JSON.stringify(request) };
    const reply = await this.site.guests.vpc.get(options, 10_000);
    if (reply?.status !== 200) throw new Error(`${address} answered ${path} with ${JSON.stringify(reply)}`);
    return JSON.parse(reply.body);
  }
}
