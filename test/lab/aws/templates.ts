/** Launch templates. moto stores a second version's user data in the wrong form. */
import type { LaunchTemplate, Params, Tags, World } from "../world";
import { ACCOUNT_ID, newId, type Actions } from "./cloud";
import { find, tagSet, tagsFor } from "./describe";
import { ec2Page } from "./paging";
import { checkUserData } from "./launch";
import { list, refuse } from "./wire";

/** A request's structure in the names of EC2's replies. */
export function asResponse(request: Params, parent = ""): Params {
  const entries = Object.entries(request).map(([key, value]) => {
    const name = key[0]!.toLowerCase() + key.slice(1);
    const convert = (one: Params | string) => (typeof one === "object" ? asResponse(one, key) : one);
    if (parent === "NetworkInterface" && key === "SecurityGroupId") return ["groupSet", { "groupId[]": list(value) }];
    return Array.isArray(value) ? [`${name}Set`, value.map(convert)] : [name, convert(value)];
  });
  return Object.fromEntries(entries);
}

export function findTemplate(world: World, { LaunchTemplateId, LaunchTemplateName }: Params): LaunchTemplate {
  if (LaunchTemplateId) return find(world.templates, LaunchTemplateId);
  const template = [...world.templates.values()].find(({ name }) => name === LaunchTemplateName);
  return template ?? refuse("InvalidLaunchTemplateName.NotFoundException", `${LaunchTemplateName} does not exist.`);
}

export function versionNumber(template: LaunchTemplate, version = "$Default"): number {
  const number = { $Latest: template.versions.length, $Default: template.defaultVersion }[version] ?? Number(version);
  if (!template.versions[number - 1])
    refuse("InvalidLaunchTemplateId.VersionNotFound", `${template.id} has no version ${version}.`);
  return number;
}

export function templateData(world: World, specification: Params): Params {
  const template = findTemplate(world, specification);
  return template.versions[versionNumber(template, specification.Version) - 1]!.data;
}

/** What EC2 puts on an instance that it launches from a template. [EC2 guide, launch-instances-from-launch-template] */
export function templateTags(world: World, specification: Params): Tags {
  const template = findTemplate(world, specification);
  const version = String(versionNumber(template, specification.Version));
  return { "aws:ec2launchtemplate:id": template.id, "aws:ec2launchtemplate:version": version };
}

const identify = ({ id, name, createTime }: LaunchTemplate): Params => ({
  launchTemplateId: id,
  launchTemplateName: name,
  createTime,
  createdBy: `arn:aws:iam::${ACCOUNT_ID}:root`,
});

const describeTemplate = (template: LaunchTemplate): Params => ({
  ...identify(template),
  defaultVersionNumber: template.defaultVersion,
  latestVersionNumber: template.versions.length,
  tagSet: tagSet(template.tags),
});

const describeVersion = (template: LaunchTemplate, number: number): Params => ({
  ...identify(template),
  versionNumber: number,
  versionDescription: template.versions[number - 1]!.description,
  defaultVersion: number === template.defaultVersion,
  launchTemplateData: asResponse(template.versions[number - 1]!.data),
});

export const templateActions: Actions = {
  CreateLaunchTemplate(params, { cloud, world }) {
    const { LaunchTemplateName: name, VersionDescription: description, LaunchTemplateData: data } = params;
    // [EC2 API, CreateLaunchTemplate]
    if (!/^[\w().\-/]{3,128}$/.test(name))
      refuse("InvalidLaunchTemplateName.MalformedException", `${name} is not a valid name.`);
    if ([...world.templates.values()].some((template) => template.name === name)) {
      refuse("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.");
    }
    checkUserData(data.UserData);
    const tags = tagsFor("launch-template", params);
    const template = {
      id: newId("lt"),
      name,
      createTime: cloud.now(),
      defaultVersion: 1,
      versions: [{ description, data }],
      tags,
    };
    world.templates.set(template.id, template);
    return { launchTemplate: describeTemplate(template) };
  },

  CreateLaunchTemplateVersion(params, { world }) {
    const template = findTemplate(world, params);
    const source = params.SourceVersion && templateData(world, { ...params, Version: params.SourceVersion });
    checkUserData(params.LaunchTemplateData.UserData);
    template.versions.push({
      description: params.VersionDescription,
      data: { ...source, ...params.LaunchTemplateData },
    });
    return { launchTemplateVersion: describeVersion(template, template.versions.length) };
  },

  ModifyLaunchTemplate(params, { world }) {
    const template = findTemplate(world, params);
    template.defaultVersion = versionNumber(template, params.SetDefaultVersion);
    return { launchTemplate: describeTemplate(template) };
  },

  DeleteLaunchTemplate(params, { world }) {
    const template = findTemplate(world, params);
    world.templates.delete(template.id);
    return { launchTemplate: describeTemplate(template) };
  },

  DescribeLaunchTemplates(params, { cloud, world }) {
    const named = [
      ...list(params.LaunchTemplateId).map((id) => findTemplate(world, { LaunchTemplateId: id })),
      ...list(params.LaunchTemplateName).map((name) => findTemplate(world, { LaunchTemplateName: name })),
    ];
    const [templates, nextToken] = ec2Page(cloud, "DescribeLaunchTemplates", params, {
      items: world.templates,
      ids: named.length ? named.map(({ id }) => id) : undefined,
      filters: { "launch-template-name": ({ name }) => name },
    });
    return { launchTemplates: templates.map(describeTemplate), nextToken };
  },

  DescribeLaunchTemplateVersions(params, { world }) {
    const template = findTemplate(world, params);
    const asked = params.LaunchTemplateVersion?.map((version: string) => versionNumber(template, version));
    const numbers: number[] = asked ?? template.versions.map((_, i) => i + 1);
    return { launchTemplateVersionSet: numbers.map((number) => describeVersion(template, number)) };
  },
};
