import { hasFailed, launchFailuresOf, type ServerStatus } from "../status";
import { describeHealth } from "../takedown/budget";

/** Says what has changed about each server since it was last seen. */
export class ProgressLog {
  private readonly reported = new Map<string, string>();
  private readonly launchFailures = new Map<string, string[]>();

  newsOf(server: ServerStatus): string[] {
    return [...this.newHealth(server), ...this.newFailures(server)];
  }

  /** Why its launches have failed since it last had a new instance. AWS stops saying so once the group is scaled to zero. */
  failuresOf(server: string): readonly string[] {
    return this.launchFailures.get(server) ?? [];
  }

  private newHealth(server: ServerStatus): string[] {
    const successor = successorOf(server);
    const health = server.health === "up" ? `up on ${server.instance?.id}` : describeHealth(server);
    const line = `${server.name} is ${health}${successor ? `; ${successor} is preparing to take over` : ""}`;
    const last = this.reported.get(server.name) ?? line;
    this.reported.set(server.name, line);
    return line === last ? [] : [line];
  }

  private newFailures(server: ServerStatus): string[] {
    const [known, failures] = [this.failuresOf(server.name), launchFailuresOf(server)];
    if (failures.length > 0) this.launchFailures.set(server.name, failures);
    else if (successorOf(server) ?? server.health === "starting") this.launchFailures.delete(server.name);
    return failures.filter((failure) => !known.includes(failure));
  }
}

function successorOf(server: ServerStatus): string | undefined {
  return server.otherInstances.find((it) => it.lifecycleState?.startsWith("Pending") && !hasFailed(it, server))?.id;
}
