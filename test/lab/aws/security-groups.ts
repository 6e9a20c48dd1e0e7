/** moto forgets the description of a rule whose source is a group or a prefix list, so the lab remembers it. */
import type { Params } from "../world";
import type { Actions } from "./cloud";
import { escapeXml, list, Reply } from "./wire";

/** By rule id, which is unique across labs. */
const descriptions = new Map<string, string>();

const authorize: Actions[string] = async ({ IpPermissions }, { forward }) => {
  const reply = await forward();
  const sources = list(IpPermissions).flatMap(({ Groups, PrefixListIds }) => [...list(Groups), ...list(PrefixListIds)]);
  if (reply.errorCode || !sources.length) return reply;
  for (const { securityGroupRuleId, referencedGroupInfo, prefixListId } of list(reply.tree().securityGroupRuleSet)) {
    const id = referencedGroupInfo?.groupId ?? prefixListId;
    const source = sources.find(({ GroupId, PrefixListId }: Params) => id === (GroupId ?? PrefixListId));
    if (source) descriptions.set(securityGroupRuleId, source.Description ?? "");
  }
  return reply;
};

export const securityGroupActions: Actions = {
  AuthorizeSecurityGroupIngress: authorize,
  AuthorizeSecurityGroupEgress: authorize,

  ModifySecurityGroupRules({ SecurityGroupRule }, { forward }) {
    for (const { SecurityGroupRuleId: id, SecurityGroupRule: rule } of list(SecurityGroupRule)) {
      if (descriptions.has(id)) descriptions.set(id, rule.Description ?? "");
    }
    return forward();
  },

  async DescribeSecurityGroupRules(_, { forward }) {
    const reply = await forward();
    const xml = reply.body.toString().replace(/<securityGroupRuleId>(.*?)<\/securityGroupRuleId>/g, (element, id) => {
      const description = descriptions.get(id);
      return description ? `${element}<description>${escapeXml(description)}</description>` : element;
    });
    return new Reply(reply.status, Buffer.from(xml));
  },
};
