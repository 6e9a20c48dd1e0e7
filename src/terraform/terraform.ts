import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { UserError } from "../errors";
import type { PlanJson } from "./plan/json";
import { Plan } from "./plan/plan";
import { run } from "./process";
import { findRoot, findTerraform, type RootOptions } from "./root";

export interface TerraformOptions extends RootOptions {
  /** @default - $TERRAFORM_BINARY_NAME, else terraform or tofu */
  readonly terraform?: string;
  /** NAME=VALUE; these win over every file. */
  readonly var?: readonly string[];
  readonly varFile?: readonly string[];
  /** KEY=VALUE, or a file. */
  readonly backendConfig?: readonly string[];
  /**
   * How long to wait for the state lock.
   * @default "30m"
   */
  readonly lockTimeout?: string;
}

export interface PlanRequest {
  readonly targets?: readonly string[];
  readonly replace?: readonly string[];
  /** Destroys the `targets`, and whatever depends on them. */
  readonly destroy?: boolean;
  /** For a plan that is only read: do not wait for an apply that holds the state lock. */
  readonly unlocked?: boolean;
}

export interface SavedPlan {
  readonly file: string;
  readonly plan: Plan;
}

export interface Diagnostic {
  readonly summary: string;
  readonly detail?: string;
  readonly address?: string;
  readonly snippet?: { readonly context?: string | null; readonly code?: string };
  readonly range?: { readonly filename: string; readonly start: { readonly line: number } };
}

export interface Progress {
  readonly line: string;
  /** The object that has just been created or changed. */
  readonly done?: { readonly address: string; readonly id: string };
}

/** A line of Terraform's machine-readable output. */
interface Message {
  readonly "@level"?: string;
  readonly "@message"?: string;
  readonly type?: string;
  readonly diagnostic?: Diagnostic;
  readonly hook?: { readonly resource?: { readonly addr: string }; readonly id_value?: string };
}

const LACKS_VARIABLE = /No value for required variable/;

/** As HCP Terraform and the `remote` backend say it. */
const NO_SAVED_PLANS = /Saved plans not allowed|Saving a generated plan is currently not supported/;
const SAVED_PLANS_ADVICE =
  "Berth needs saved plans, which this workspace refuses. Run berth status without Terraform's flags. " +
  "Roll with the workspace's own runs; if the guard refuses one, set rollout.turns and give each server a run.";

export class TerraformError extends UserError {
  override readonly name = "TerraformError";

  constructor(
    command: string,
    readonly diagnostics: readonly Diagnostic[],
  ) {
    const advice = diagnostics.some(({ summary }) => NO_SAVED_PLANS.test(summary)) ? [SAVED_PLANS_ADVICE] : [];
    super([`${command} failed:`, ...diagnostics.map(formatDiagnostic), ...advice].join("\n\n"));
  }

  /** Someone else changed the state after the plan was made, and so nothing was applied. */
  get stalePlan(): boolean {
    return this.diagnostics.some(({ summary }) => /Saved plan is stale|Saved plan does not match/.test(summary));
  }
}

/** Terraform or OpenTofu in one root module, with the user's variables and backend. */
export class Terraform {
  // Saved plans hold secrets in the clear; only the user can read this folder.
  private readonly folder = mkdtempSync(path.join(tmpdir(), "berth-plans-"));
  private plans = 0;

  private constructor(
    private readonly program: string,
    readonly dir: string,
    private readonly variables: readonly string[],
    private readonly lockTimeout: string,
    private readonly signal?: AbortSignal,
  ) {}

  /** Synthesizes and initializes as needed. `signal` interrupts whatever runs. Call `close()` afterwards. */
  static async open(options: TerraformOptions, signal?: AbortSignal): Promise<Terraform> {
    const varFiles = (options.varFile ?? []).map((file) => existing("--var-file", file));
    const backend = (options.backendConfig ?? []).map((it) =>
      it.includes("=") ? it : existing("--backend-config", it),
    );
    if (options.var?.some((variable) => !/^[^=]+=/.test(variable))) {
      throw new UserError("--var takes NAME=VALUE, such as --var ami_id=ami-0123456789abcdef0.");
    }

    const root = await findRoot(options, signal);
    const program = findTerraform(root, options.terraform);
    // Terragrunt initializes by itself, in a folder of its own.
    const isNew = !root.isUnit && !existsSync(path.resolve(root.dir, dataFolder()));
    if (root.synthesized || backend.length > 0 || isNew) {
      const args = ["init", "-input=false", "-no-color", ...flags("backend-config", backend)];
      const { ok, stderr } = await run(program, args, { cwd: root.dir, signal });
      signal?.throwIfAborted();
      if (!ok) throw new TerraformError(`${path.basename(program)} init`, [{ summary: stderr.trim() }]);
    }
    const variables = [...flags("var-file", [...root.varFiles, ...varFiles]), ...flags("var", options.var)];
    return new Terraform(program, root.dir, variables, options.lockTimeout ?? "30m", signal);
  }

  /**
   * Rejects on any error that `tolerate` does not accept. A plan with errors can be read but not applied, and lacks
   * whatever depends on the resources that failed.
   */
  async plan(request: PlanRequest = {}, tolerate?: (error: Diagnostic) => boolean): Promise<SavedPlan> {
    const file = path.join(this.folder, `${++this.plans}.tfplan`);
    const scope = [...flags("target", request.targets), ...flags("replace", request.replace)];
    if (request.destroy) scope.push("-destroy");
    if (request.unlocked) scope.push("-lock=false");
    const errors = await this.stream("plan", [`-out=${file}`, ...this.variables, ...scope], this.signal);
    const fatal = existsSync(file) ? errors.filter((error) => !tolerate?.(error)) : errors;
    if (fatal.length > 0) throw this.failure("plan", fatal);

    const shown = await run(this.program, ["show", "-json", "-no-color", file], { cwd: this.dir });
    if (!shown.ok) throw this.failure("show", [{ summary: shown.stderr.trim() }]);
    return { file, plan: new Plan(JSON.parse(shown.stdout) as PlanJson) };
  }

  /** `stop` interrupts this apply alone. */
  async apply(saved: SavedPlan, onProgress: (progress: Progress) => void, stop?: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([this.signal, stop].filter((it) => it !== undefined));
    const onMessage = ({ type = "", hook, "@message": line = "" }: Message): void => {
      const [address, id] = [hook?.resource?.addr, hook?.id_value];
      const done = type === "apply_complete" && address && id ? { address, id } : undefined;
      if (/^apply_(start|complete|errored)$/.test(type)) onProgress({ line, done });
    };
    let errors = await this.stream("apply", [saved.file], signal, onMessage);
    // A saved plan holds no ephemeral variable. Versions that know none refuse any variable here, so ask first without.
    if (errors.some(({ summary }) => LACKS_VARIABLE.test(summary))) {
      errors = await this.stream("apply", [...this.variables, saved.file], signal, onMessage);
    }
    if (errors.length > 0) throw this.failure("apply", errors);
  }

  /** Has the next apply replace a resource, whatever the configuration then says. */
  async taint(address: string): Promise<void> {
    const args = ["taint", "-no-color", `-lock-timeout=${this.lockTimeout}`, address];
    const { ok, stderr } = await run(this.program, args, { cwd: this.dir });
    if (!ok) throw this.failure("taint", [{ summary: stderr.trim() }]);
  }

  close(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Resolves to the command's errors. */
  private async stream(
    command: string,
    args: readonly string[],
    signal?: AbortSignal,
    onMessage?: (message: Message) => void,
  ): Promise<Diagnostic[]> {
    const errors: Diagnostic[] = [];
    const common = ["-json", "-no-color", "-input=false", `-lock-timeout=${this.lockTimeout}`];
    const { ok, stdout, stderr } = await run(this.program, [command, ...common, ...args], {
      cwd: this.dir,
      signal,
      onLine(line) {
        const message = parseMessage(line);
        if (message["@level"] === "error" && message.diagnostic) errors.push(message.diagnostic);
        onMessage?.(message);
      },
    });
    signal?.throwIfAborted();
    if (ok || errors.length > 0) return errors;
    throw this.failure(command, [{ summary: stderr.trim() || stdout.trim().split("\n").slice(-5).join("\n") }]);
  }

  private failure(command: string, errors: readonly Diagnostic[]): TerraformError {
    return new TerraformError(`${path.basename(this.program)} ${command}`, errors);
  }
}

const flags = (name: string, values: readonly string[] = []): string[] => values.map((value) => `-${name}=${value}`);
const dataFolder = (): string => process.env.TF_DATA_DIR ?? ".terraform";

/** Terraform runs elsewhere, so a path that the user typed has to become absolute. */
function existing(flag: string, file: string): string {
  if (!existsSync(file))
    throw new UserError(`${flag} ${file} does not exist. The path is relative to ${process.cwd()}.`);
  return path.resolve(file);
}

// Wrappers such as tfenv print lines of their own.
function parseMessage(line: string): Message {
  try {
    return (JSON.parse(line) as Message | null) ?? {};
  } catch {
    return {};
  }
}

function formatDiagnostic({ summary, detail, address, range, snippet }: Diagnostic): string {
  const place = address ?? (range && `${range.filename}:${range.start.line}`);
  // A module puts its advice on a block's first line, which Terraform quotes.
  const hint = /^resource .*\{ # (.*)/.exec(snippet?.code ?? "")?.[1];
  return [place ? `${summary} (${place})` : summary, detail, hint].filter(Boolean).join("\n");
}
