import { DataAwsNetworkInterfaces } from "@cdktf/provider-aws/lib/data-aws-network-interfaces";
import { DataAwsVpcs } from "@cdktf/provider-aws/lib/data-aws-vpcs";
import { call, choose, concat, type Expression, hcl, text, type Value, type ValueMap } from "../../hcl";
import { TAG } from "../../protocol";
import { labelOf } from "../../spec";
import type { Builder } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import type { Identity } from "../identity/identity";
import { alarmsTag } from "../identity/interfaces";

// CloudWatch knows an alarm and a metric by name alone, and lets a second deployment overwrite the first one's.
// Terraform cannot look alarms up, so a server's first interface stands for them.

/** Fails if another deployment had this server's name first. Whatever names an alarm or sends the metric waits for it. */
export function claimName(context: Context, identity: Identity): Ref[] {
  const { spec } = context.group;
  if (!spec.alarm && !spec.recovery) return [];
  const { server } = identity;
  const rivals = rivalsOf(context, identity);
  const isFree = hcl`length(${rivals}) == 0`;
  const cause = text`Another deployment of ${context.name} has a server ${server.name} (${call("join", ", ", rivals)})`;
  // Terraform does not say which call of a module a condition failed in.
  const thisOne = text`this one, in ${hcl`${identity.interfaces[0]?.subnetId ?? null}`},`;
  const wayOut = "If each refuses the other, apply the renamed one first, with -target.";
  const claim = context.of(server).add(
    TerraformData,
    labelOf(server.name, "name"),
    { input: isFree, triggersReplace: context.name },
    {
      comment: "Remembers that the name was free when this server took it, so that only the latecomer is refused.",
      lifecycle: {
        ignoreChanges: ["input"],
        postcondition: [
          {
            condition: hcl`self.input || ${isFree}`,
            errorMessage: text`${cause}, and the two would share their alarms. Give ${thisOne} another name. ${wayOut}`,
          },
        ],
      },
    },
  );
  return [claim];
}

function rivalsOf(context: Context, { server, interfaces }: Identity): Value {
  const build = context.of(server);
  const label = labelOf(server.name);
  const { own, running, alarmed, everywhere } = context.once("name look-ups", () => addSharedLookUps(context));
  const ids = interfaces.map(({ id }) => id);

  const created = interfaces[0]?.resource;
  const why =
    "Unknown while the interface is replaced, so that the look-up waits. A direct reference would always wait.";
  const account = created && build.local(`${label}_account`, created.get("owner_id"), why);
  const namesakes = build.add(DataAwsNetworkInterfaces, `${label}_namesakes`, {
    tags: hcl`${{ [TAG.group]: context.name, [TAG.server]: server.name, [TAG.peer]: "true" }}`,
    filter: account
      ? [{ name: "owner-id", values: [account] }, inEveryVpc(build, `${label}_vpcs`, account)]
      : [everywhere],
  });
  const others = build.local(`${label}_twins`, call("setsubtract", namesakes.get("ids"), concat(ids, own)));
  return build.local(
    `${label}_rivals`,
    hcl`contains(${running}, ${ids[0] ?? null}) ? setintersection(${others}, ${alarmed}) : ${others}`,
    "A server that already runs under this name yields only to a twin that is known to have alarms.",
  );
}

interface Filter {
  readonly name: string;
  readonly values: Value;
}

/** `awaited` puts the list off for as long as it is unknown. */
function inEveryVpc(build: Builder, label: string, awaited?: Value): Filter {
  const comment = awaited
    ? "Its filter only makes it wait with the look-up, so that it has the VPCs that this apply creates."
    : "In an account with very many interfaces, EC2 refuses to look them up by tags alone.";
  const filter = awaited
    ? [{ name: "state", values: [choose(hcl`${awaited} != ""`, "available", "pending")] }]
    : undefined;
  const vpcs = build.add(DataAwsVpcs, label, { filter }, { comment });
  return { name: "vpc-id", values: call("coalescelist", vpcs.get("ids"), ["none"]) };
}

function addSharedLookUps(
  context: Context,
): Record<"own" | "running" | "alarmed", Expression> & { everywhere: Filter } {
  const build = context.main.in("name.tf");
  const everywhere = inEveryVpc(build, "all");
  const inUse = [{ name: "status", values: ["in-use"] }];
  const lookUp = (label: string, comment: string, tags: ValueMap, filter: Filter[] = []): Expression =>
    build
      .add(DataAwsNetworkInterfaces, label, { tags: hcl`${tags}`, filter: [...filter, everywhere] }, { comment })
      .get("ids");
  const named = { [TAG.group]: context.name };
  const purpose = "Two deployments of one name would share their alarms, so each server looks for a twin.";
  return {
    everywhere,
    own: lookUp("own", `${purpose} This deployment's interfaces, also those on their way out.`, context.deploymentTag),
    running: lookUp("running", "Those of any running server of this name.", named, inUse),
    alarmed: lookUp("alarmed", "Those of the ones with alarms.", { ...named, ...alarmsTag(context) }, inUse),
  };
}
