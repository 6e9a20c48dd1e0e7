import { TerraformResource } from "cdktf";
import type { Construct } from "constructs";

// Two resources that hold no cloud object. Each is too small to be worth a package of bindings.

export class TerraformData extends TerraformResource {
  static readonly tfResourceType = "terraform_data";

  constructor(
    scope: Construct,
    id: string,
    private readonly config: { readonly input?: string; readonly triggersReplace?: string },
  ) {
    super(scope, id, { terraformResourceType: TerraformData.tfResourceType });
  }

  protected override synthesizeAttributes(): Record<string, unknown> {
    return { input: this.config.input, triggers_replace: this.config.triggersReplace };
  }
}

export class TimeSleep extends TerraformResource {
  static readonly tfResourceType = "time_sleep";

  constructor(
    scope: Construct,
    id: string,
    private readonly config: { readonly destroyDuration: string; readonly triggers: Record<string, string> },
  ) {
    super(scope, id, { terraformResourceType: TimeSleep.tfResourceType });
  }

  protected override synthesizeAttributes(): Record<string, unknown> {
    return { destroy_duration: this.config.destroyDuration, triggers: this.config.triggers };
  }
}
