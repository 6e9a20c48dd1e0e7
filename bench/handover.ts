/**
 * From "the ENIs can be taken" to a reply from both pinned addresses, beside the usual script on the AWS CLI.
 * Needs root, like the guest tests, and the AWS CLI in /usr/bin or /usr/local/bin, where a guest can see it.
 */
import { existsSync } from "node:fs";
import type { Call } from "../test/lab";
import type { Guest } from "../test/lab/guest";
import { Rig } from "../test/agent/takeover/rig";
import type { Server } from "../test/agent/takeover/server";
import { PORT, PROXY } from "../test/agent/takeover/specs";

const RUNS = 5;
const TARGET_RATIO = 0.25;

// Every contender boots as the same server, and waits in the prepare script. Leaving that wait starts the clock.
const AT_THE_LINE = 'mkfifo /run/start; echo "at the line"; read -r </run/start; echo "off at ${EPOCHREALTIME/./}"';

const SET_UP_AND_SERVE = `
  index=0
  for address in $LAB_ADDRESSES; do
    link=ens$((++index + 5))
    until [ -e /sys/class/net/$link ]; do sleep 0.01; done
    ip -batch - <<<"link set $link up
      address add $address/24 dev $link noprefixroute
      route add default via \${address%.*}.1 dev $link table $index onlink
      rule add from $address table $index"
  done
  serve ${PORT}
  sleep infinity`;

// As lean as such a script gets: one call for both ENIs wherever the API allows it, and no pause between polls.
const WITH_THE_CLI = `
  ec2() { aws ec2 "$@" --endpoint-url "$AWS_ENDPOINT_URL" --output text; }
  attachments() { ec2 describe-network-interfaces --network-interface-ids $LAB_ENIS --query "NetworkInterfaces[].Attachment.$1"; }
  held=$(attachments AttachmentId)
  for id in $held; do ec2 detach-network-interface --force --attachment-id "$id"; done
  while [ "$held" ]; do held=$(attachments AttachmentId); done
  for id in $LAB_ENIS; do
    ec2 attach-network-interface --network-interface-id "$id" --instance-id "$HOSTNAME" --device-index $((++slot))
  done
  until [ "$(attachments Status | xargs)" = "attached attached" ]; do :; done
  ${SET_UP_AND_SERVE}`;

interface Contender {
  script: string;
  /** What the benchmark does in its place. */
  assist?(rig: Rig, server: Server, guest: Guest): Promise<unknown>;
}

const CONTENDERS = {
  berth: { script: "" },
  cli: { script: WITH_THE_CLI },
  lab: { script: SET_UP_AND_SERVE, assist: moveDirectly },
} satisfies Record<string, Contender>;

interface Sample {
  seconds: number;
  callsToReply: number;
  calls: number;
}

/** No client and no decisions, which leaves the lab's own time to move a link and start the service. */
function moveDirectly({ lab }: Rig, server: Server, guest: Guest): Promise<unknown> {
  return Promise.all(
    server.enis.map(async (eni, index) => {
      const AttachmentId = eni.attachment?.id;
      if (AttachmentId) await lab.call("ec2", "DetachNetworkInterface", { AttachmentId, Force: true });
      await lab.waitFor("the detachment", () => !eni.attachment);
      const params = { NetworkInterfaceId: eni.id, InstanceId: guest.id, DeviceIndex: index + 1 };
      await lab.call("ec2", "AttachNetworkInterface", params);
    }),
  );
}

/** Leaves the ENIs free, or held by an instance that is stuck shutting down. */
async function setScene(rig: Rig, server: Server, held: boolean): Promise<void> {
  rig.liftFaults();
  await server.clear();
  if (!held) return;
  const old = await server.replace();
  rig.untilLifted(rig.lab.stickShutdown(old.id));
  // Or it would hand the ENIs back.
  await old.run("systemctl stop attach-eni");
  const params = { AutoScalingGroupName: server.groupOf(old).name, DesiredCapacity: 0 };
  await rig.lab.call("autoscaling", "SetDesiredCapacity", params);
  await rig.lab.call("ec2", "TerminateInstances", { InstanceId: [old.id] });
  await rig.lab.waitFor("the shutdown", () => old.machine.instance.state === "shutting-down");
  if (!server.enis.every(({ attachment }) => attachment)) throw new Error("The ENIs were meant to be held.");
}

async function measure(rig: Rig, server: Server, { script, assist }: Contender): Promise<Sample> {
  const environment = {
    LAB_PREPARE: `${AT_THE_LINE}\n. /run/credentials\n${script}`,
    LAB_ENIS: server.enis.map(({ id }) => id).join(" "),
    LAB_ADDRESSES: server.addresses.join(" "),
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_DEFAULT_REGION: rig.lab.region,
  };
  const guest = await server.launch({ environment });
  await guest.waitForConsole(/at the line/);
  const { accessKeyId, secretAccessKey, sessionToken } = guest.machine.credentials!;
  const credentials = `AWS_ACCESS_KEY_ID=${accessKeyId} AWS_SECRET_ACCESS_KEY=${secretAccessKey} AWS_SESSION_TOKEN=${sessionToken}`;
  await guest.run(`echo export ${credentials} >/run/credentials`);

  const options = { match: guest.id, intervalMs: 20 };
  const replies = Promise.all(
    server.addresses.map((address) => rig.guests.client.waitForReply(address, PORT, options)),
  );
  await guest.run("echo >/run/start");
  await assist?.(rig, server, guest);
  const answered = await replies.catch((error: Error) => {
    throw new Error(`${error.message}\n${guest.console}`);
  });
  const end = Math.max(...answered.map(({ at }) => at));
  const start = Number((await guest.waitForConsole(/off at (\d+)/))[1]) / 1000;
  if (!script) await server.inService(guest);

  const entered = rig.lab.events.find(({ id, state }) => id === guest.id && state === "InService")?.time ?? end;
  const calls = rig.lab.calls.filter(({ caller }) => caller === guest.id);
  const between = (from: number, to: number): Call[] => calls.filter(({ time }) => time >= from && time <= to);
  return { seconds: (end - start) / 1000, callsToReply: between(start, end).length, calls: between(0, entered).length };
}

function median(samples: Sample[], key: keyof Sample): number {
  return samples.map((sample) => sample[key]).sort((a, b) => a - b)[Math.floor(samples.length / 2)]!;
}

async function row(rig: Rig, server: Server, held: boolean): Promise<string> {
  const samples = { berth: [] as Sample[], cli: [] as Sample[], lab: [] as Sample[] };
  // In turns, so that a change in the machine's load falls on all alike.
  for (let run = 0; run < RUNS; run++) {
    for (const name of ["berth", "cli", "lab"] as const) {
      await setScene(rig, server, held);
      samples[name].push(await measure(rig, server, CONTENDERS[name]));
    }
  }
  const [berth, cli, lab] = Object.values(samples).map((list) => median(list, "seconds")) as [number, number, number];
  const cells = [
    held ? "Held by an instance that is shutting down" : "Free",
    ...[berth, cli, lab].map((seconds) => `${seconds.toFixed(2)} s`),
    `${(berth / cli).toFixed(2)} (target ${TARGET_RATIO})`,
    `${median(samples.berth, "callsToReply")} (${median(samples.berth, "calls")})`,
    median(samples.cli, "callsToReply"),
  ];
  return `| ${cells.join(" | ")} |`;
}

async function main(): Promise<void> {
  if (!["/usr/bin/aws", "/usr/local/bin/aws"].some((path) => existsSync(path))) {
    throw new Error("The baseline needs the AWS CLI in /usr/bin or /usr/local/bin. On Debian: apt install awscli");
  }
  const rig = await Rig.start();
  try {
    await rig.deploy(PROXY);
    const server = rig.server(PROXY.name);
    console.log(
      "| ENIs | Berth | AWS CLI | The lab alone | Berth ÷ CLI | Berth's calls (whole launch) | CLI's calls |",
    );
    console.log("| --- | --- | --- | --- | --- | --- | --- |");
    for (const held of [false, true]) console.log(await row(rig, server, held));
  } finally {
    await rig.lab.stop();
  }
}

void main();
