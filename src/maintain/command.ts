import { type AwsOptions, connect } from "../aws";
import { Halt } from "../takedown/halt";
import { putBack, takeOut } from "./hold";
import { restartInPlace } from "./restart";
import { Subject } from "./subject";

export interface ServerOptions extends AwsOptions {
  readonly force?: boolean;
  readonly deployment?: string;
}

export interface MaintainOptions extends ServerOptions {
  readonly end?: boolean;
}

/** Resolves to whether the server is now where it was asked to be. */
export function maintain(
  group: string,
  server: string,
  options: MaintainOptions,
  signal: AbortSignal,
): Promise<boolean> {
  return workOn(group, server, options, signal, options.end ? putBack : beginMaintenance);
}

/** Resolves to whether the service works again. */
export function restart(group: string, server: string, options: ServerOptions, signal: AbortSignal): Promise<boolean> {
  return workOn(group, server, options, signal, restartInPlace);
}

async function workOn(
  group: string,
  server: string,
  options: ServerOptions,
  signal: AbortSignal,
  work: (subject: Subject, force: boolean) => Promise<void>,
): Promise<boolean> {
  try {
    const { deployment, force = false } = options;
    await work(await Subject.find(await connect(options), { group, server, deployment }, signal), force);
    return true;
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    console.error(error.message);
    return false;
  }
}

async function beginMaintenance(subject: Subject, force: boolean): Promise<void> {
  const isHeard = await takeOut(subject, force);
  console.log(
    `${subject.server.name} (${subject.instance.id}) is in maintenance. Put it back with ${subject.wayBack}.`,
  );
  if (!isHeard) {
    console.log(
      "Its watchdog does not know: EC2 would not show it the tag. That takes ec2:ModifyInstanceMetadataOptions, and " +
        "no tag key with a space or a slash. Run systemctl stop attach-eni on it, and start that again before --end.",
    );
  }
}
