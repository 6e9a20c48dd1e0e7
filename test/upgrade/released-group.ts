import { randomUUID } from "node:crypto";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { parse } from "yaml";
import { generateModule, type GenerateResult, type Spec } from "../../src";
import { Deployment, type Site } from "../roll/deployment";
import { type ServerView, viewServer } from "../scenarios/deployment";
import { releasedModule, releasedSpecFile } from "./releases";

export const SERVERS = ["a", "b", "c"];
export const SECRET = "correct-horse";
const PORT = 8080;
const NOTES = ["/var/lib/data/note", "/var/lib/journal/note"];

/** What a client can tell of a server, and no replacement may change. */
interface Lasting extends Pick<ServerView, "identity" | "whole"> {
  /** As served on the Elastic IP, one from each volume. */
  notes: (string | undefined)[];
  targets: string[];
}

/** A group that was deployed from a released module, and has data on every volume. */
export class ReleasedGroup {
  private constructor(
    readonly deployment: Deployment,
    private release: string,
  ) {}

  static async deploy(site: Site, release: string, name: string): Promise<ReleasedGroup> {
    const secret = { Name: "/released/password", Value: SECRET, Type: "SecureString", Overwrite: true };
    await site.lab.call("ssm", "PutParameter", secret);
    const spec: Spec = { ...parse(readFileSync(releasedSpecFile(release), "utf8")), name };
    const options = { module: releasedModule(release), subnetIds: site.network.subnetIds };
    const deployment = await Deployment.create(site, spec, options);
    for (const server of SERVERS) {
      const guest = site.guests.get(deployment.holder(server));
      for (const note of NOTES) await guest.run(`printf 'written by ${server}: ${randomUUID()}' >${note}`);
    }
    return new ReleasedGroup(deployment, release);
  }

  /** Applies a later release's module. Its command is not at hand, so a destroy-first group goes down all at once. */
  async upgradeTo(release: string): Promise<void> {
    const { tf, spec } = this.deployment;
    rmSync(tf.path("group"), { recursive: true });
    cpSync(releasedModule(release), tf.path("group"), { recursive: true });
    this.release = release;
    tf.write({
      "override.tf.json": JSON.stringify({ module: { group: { allow_all_at_once: spec.mode === "instance" } } }),
    });
    await tf.init();
    await tf.apply();
    rmSync(tf.path("override.tf.json"));
    await this.deployment.settle();
  }

  /** Generates the released spec over the released module, with today's code. */
  regenerate(): GenerateResult {
    return generateModule(releasedSpecFile(this.release), { out: this.deployment.tf.path("group") });
  }

  /** How many spares its release's spec asks for. */
  get spares(): number {
    return parse(readFileSync(releasedSpecFile(this.release), "utf8")).standby ? SERVERS.length : 0;
  }

  lasting(): Promise<Lasting[]> {
    const { site, spec } = this.deployment;
    const read = async (server: string): Promise<Lasting> => {
      const { identity, whole } = viewServer(site.lab, spec.name, server);
      const { elasticIp, privateIps } = identity.interfaces.main!;
      const replies = await Promise.all(NOTES.map((note) => site.guests.client.get(elasticIp!, PORT, note)));
      const targets = site.lab.world.targets.filter(({ id }) => privateIps.includes(id)).map(({ state }) => state);
      return { identity, whole, notes: replies.map((reply) => reply?.body), targets };
    };
    return Promise.all(SERVERS.map(read));
  }

  /** The exit code of `berth status`, then each server's health and revision against the configuration. */
  async status(): Promise<(number | string | null)[]> {
    const { code, servers } = await this.deployment.status("--dir", ".");
    return [code, ...servers.map(({ health, revision }) => `${health}, ${revision}`)];
  }
}
