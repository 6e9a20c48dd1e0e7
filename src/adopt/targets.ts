import { labelOf } from "../spec/labels";
import { type Draft, isSame } from "./draft";
import { type FoundServer, pinnableInterfaces, type Registration } from "./found";
import { interfaceNameOf } from "./interfaces";
import { slugOf } from "./names";

type Target = NonNullable<Draft["spec"]["targets"]>[string];

// What the default launch timeout leaves for booting, beside the default drain.
const BOOT_SECONDS = 600;
const DEFAULT_DRAIN_SECONDS = 300;

/** A registration becomes a target of the servers that have it. Registering again is harmless, so none is imported. */
export function adoptTargets(draft: Draft): void {
  const { fleet, spec } = draft;
  for (const server of fleet) {
    for (const registration of server.registrations) {
      const target = targetOf(server, registration);
      const sharers = fleet.filter((other) =>
        other.registrations.some((it) => it.arn === registration.arn && isSame(targetOf(other, it), target)),
      );
      if (!target) {
        noteRegistration(draft, server, registration);
      } else if (server === sharers[0]) {
        const name = freeName(registration.groupName, Object.keys(spec.targets ?? {}));
        const servers = sharers.length < fleet.length ? { servers: sharers.map((it) => it.name) } : {};
        (spec.targets ??= {})[name] = { ...target, ...servers };
        (spec.targetGroupArns ??= {})[name] = registration.arn;
        spec.drainSeconds = Math.max(spec.drainSeconds ?? 0, registration.drainSeconds);
      }
    }
  }
  if (draft.takesOver && spec.drainSeconds && spec.drainSeconds > DEFAULT_DRAIN_SECONDS) {
    // A launch keeps back a share of its timeout, which a long drain must make up for.
    spec.rollout = {
      launchTimeoutSeconds: Math.ceil(Math.max(spec.drainSeconds + BOOT_SECONDS, spec.drainSeconds * 1.5)),
    };
  }
}

function targetOf(server: FoundServer, { target, port }: Registration): Target | undefined {
  if (target === server.id) return { port, type: "instance" };
  const carrier = pinnableInterfaces(server).find(({ eni }) => eni.PrivateIpAddress === target);
  return carrier && { port, type: "ip", interface: interfaceNameOf(carrier) };
}

function noteRegistration(draft: Draft, server: FoundServer, { target, port, groupName }: Registration): void {
  const lasts = pinnableInterfaces(server).some(({ eni }) =>
    eni.PrivateIpAddresses?.some(({ PrivateIpAddress }) => PrivateIpAddress === target),
  );
  const outcome = lasts ? "It stays registered, and is not drained" : "Its successor is not registered";
  const rule = "a target is an instance or a pinned primary address";
  draft.note(
    "first replacement",
    server,
    `${target}:${port} is in the target group ${groupName}. ${outcome}: ${rule}.`,
  );
}

function freeName(groupName: string, taken: readonly string[]): string {
  const base = slugOf(groupName.replace(/^(?=\d)/, "to-"), 28);
  const isTaken = (name: string): boolean => taken.some((other) => labelOf(other) === labelOf(name));
  let name = base;
  for (let count = 2; isTaken(name); count++) name = `${base}-${count}`;
  return name;
}
