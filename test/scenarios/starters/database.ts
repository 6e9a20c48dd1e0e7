import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { starterSpec } from "../../../src/init";
import { run, SYSTEM_PATH } from "../../lab/guest/shell";
import type { Group } from "./group";

const PAUSE_MS = 20;
const PSQL = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1"];

/** The secrets of a group of the starter postgres, made by the commands in its comments, and a client that uses them. */
export class Database {
  password = "";
  /** Each row that the primary has acknowledged. */
  private readonly written: number[] = [];
  private tried = 0;

  private constructor(private readonly group: Group) {}

  static async create(group: Group): Promise<Database> {
    const database = new Database(group);
    const commands = database.starter.match(/(?<=^# {3})aws .*/gm)!;
    const requests = await run("bash", "-ec", `aws() { echo "$*"; }\n${commands.join("\n")}`);
    for (const [, Name, SecretString] of requests.matchAll(/create-secret --name (\S+) --secret-string (\S+)/g)) {
      await group.site.lab.call("secretsmanager", "CreateSecret", { Name, SecretString });
      if (Name!.endsWith("/app")) database.password = SecretString!;
    }
    return database;
  }

  /** Asks the primary, or the server that is named. `options` overrule those of the starter's comment. */
  ask(sql: string, server?: string, options = ""): Promise<string> {
    return run(...this.group.site.guests.vpc.enter, ...PSQL, `${this.login(server)} ${options}`, "-c", sql);
  }

  async primary(): Promise<string | undefined> {
    const address = await this.ask("SELECT host(inet_server_addr())");
    return this.group.servers.find((server) => this.addressOf(server) === address);
  }

  /** Writes row after row until `change` has ended, and resolves to the longest time without one, in seconds. */
  async writeDuring(change: Promise<unknown>): Promise<number> {
    let hasEnded = false;
    void Promise.allSettled([change]).then(() => (hasEnded = true));
    const times: number[] = [];
    do await this.writeWhile(() => !hasEnded, times);
    while (!hasEnded);
    return Math.max(...times.map((time, index) => (times[index + 1] ?? Date.now()) - time)) / 1000;
  }

  /** Writes once more and waits until every server has that row. `lost` has each acknowledged row that one then lacks. */
  async audit(): Promise<{ written: number; lost: string[]; primaries: number }> {
    const { site, servers } = this.group;
    const count = this.written.length;
    await site.lab.waitFor("a write", () => this.writeWhile(() => false).then(() => this.written.length > count));
    const lost: string[] = [];
    for (const server of servers) {
      let rows = new Set<number>();
      await site.lab.waitFor(`the last row on ${server}`, async () => {
        rows = new Set((await this.ask("TABLE rows", server).catch(() => "")).split("\n").map(Number));
        return rows.has(this.written.at(-1)!);
      });
      lost.push(...this.written.filter((row) => !rows.has(row)).map((row) => `${row} on ${server}`));
    }
    const roles = await Promise.all(servers.map((server) => this.ask("SELECT pg_is_in_recovery()", server)));
    return { written: this.written.length, lost, primaries: roles.filter((isReplica) => isReplica === "f").length };
  }

  private get starter(): string {
    return starterSpec("postgres", { name: this.group.spec.name });
  }

  /** Missing until the server is deployed. */
  private addressOf(server: string): string | undefined {
    const tags = { "berth:group": this.group.name, "berth:server": server, "berth:interface": "main" };
    return this.group.site.lab.interfaces(tags)[0]?.privateIps[0];
  }

  private login(server?: string): string {
    const hosts = (server ? [server] : this.group.servers).flatMap((it) => this.addressOf(it) ?? []);
    const given = /(?<=^# {3}host=A,B ).*/m.exec(this.starter)![0];
    const role = server ? "target_session_attrs=any" : "";
    return `host=${hosts.join()} ${given} ${role} password=${this.password} tcp_user_timeout=5000`;
  }

  /** Writes at least once over one connection, for as long as that lasts. */
  private async writeWhile(isWanted: () => boolean, times: number[] = []): Promise<void> {
    const [program, ...args] = [...this.group.site.guests.vpc.enter, ...PSQL, `${this.login()} keepalives_idle=2`];
    const psql = spawn(program!, args, { env: { PATH: SYSTEM_PATH }, stdio: ["pipe", "pipe", "ignore"] });
    const replies = createInterface(psql.stdout)[Symbol.asyncIterator]();
    psql.stdin.on("error", () => {});
    if (this.written.length === 0) psql.stdin.write("CREATE TABLE IF NOT EXISTS rows (number int PRIMARY KEY);\n");
    do {
      psql.stdin.write(`INSERT INTO rows VALUES (${++this.tried}) RETURNING number;\n`);
      const { done, value } = await replies.next();
      if (done) break;
      this.written.push(Number(value));
      times.push(Date.now());
      await sleep(PAUSE_MS);
    } while (isWanted());
    psql.stdin.end();
    await sleep(PAUSE_MS);
  }
}
