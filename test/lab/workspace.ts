import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Result, Running } from "./process";
import type { Params } from "./world";

export interface CommandOptions {
  /** Merged into those of earlier commands. */
  vars?: Params;
  args?: string[];
  timeoutMs?: number;
}

export interface Plan {
  /** The saved plan. */
  file: string;
  json: Params;
  /** The actions by address, such as "create" or "delete,create", without no-ops and reads. */
  changes: Record<string, string>;
}

/** A root module in a temporary folder. */
export class Workspace {
  private vars: Params = {};
  private plans = 0;
  private initialised = false;

  constructor(
    readonly dir: string,
    private readonly launch: (args: string[], cwd: string, timeoutMs: number) => Running,
  ) {}

  path(...parts: string[]): string {
    return join(this.dir, ...parts);
  }

  write(files: Record<string, string>): this {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), text);
    }
    return this;
  }

  setVars(vars: Params): this {
    this.vars = { ...this.vars, ...vars };
    return this.write({ "lab.auto.tfvars.json": JSON.stringify(this.vars) });
  }

  spawn(args: string[], options: CommandOptions = {}): Running {
    if (options.vars) this.setVars(options.vars);
    return this.launch([...args, ...(options.args ?? [])], this.dir, options.timeoutMs ?? 600_000);
  }

  /** Runs `init` first, and again whenever Terraform asks for it. */
  async run(args: string[], options?: CommandOptions): Promise<Result> {
    if (!this.initialised) await this.init();
    const result = await this.spawn(args, options).done;
    if (result.code === 0 || !/(terraform|tofu)\s+init/.test(result.stderr)) return result;
    await this.init();
    return this.spawn(args, options).done;
  }

  async init(options?: CommandOptions): Promise<Result> {
    this.initialised = true;
    return succeeded(await this.spawn(["init", "-no-color"], options).done);
  }

  tryApply(options?: CommandOptions): Promise<Result> {
    return this.run(["apply", "-auto-approve", "-no-color"], options);
  }

  tryPlan(options?: CommandOptions): Promise<Result> {
    return this.run(["plan", "-no-color"], options);
  }

  async apply(options?: CommandOptions): Promise<Result> {
    return succeeded(await this.tryApply(options));
  }

  async destroy(options?: CommandOptions): Promise<Result> {
    return succeeded(await this.run(["destroy", "-auto-approve", "-no-color"], options));
  }

  async plan(options?: CommandOptions): Promise<Plan> {
    const file = this.path(`${++this.plans}.tfplan`);
    succeeded(await this.run(["plan", "-no-color", `-out=${file}`], options));
    const json = JSON.parse(succeeded(await this.run(["show", "-json", file])).stdout);
    const changes = ((json.resource_changes ?? []) as Params[])
      .map(({ address, deposed, change }) => [deposed ? `${address} (deposed)` : address, change.actions.join()])
      .filter(([, actions]) => actions !== "no-op" && actions !== "read");
    return { file, json, changes: Object.fromEntries(changes) };
  }

  async state(): Promise<Params> {
    const file = this.path("terraform.tfstate");
    return JSON.parse(
      existsSync(file) ? readFileSync(file, "utf8") : succeeded(await this.run(["state", "pull"])).stdout,
    );
  }

  async outputs(): Promise<Params> {
    const outputs: Params = (await this.state()).outputs;
    return Object.fromEntries(Object.entries(outputs).map(([name, { value }]) => [name, value]));
  }
}

function succeeded(result: Result): Result {
  if (result.code === 0) return result;
  throw new Error(
    `Terraform exited with ${result.code}:\n${result.stdout.slice(-2000)}\n${result.stderr.slice(-8000)}`,
  );
}
