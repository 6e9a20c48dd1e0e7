import type { Answer } from "./agent-process";
import { Client } from "./client";
import type { Script, SimulatedGuest } from "./guest";
import { Pulse } from "./pulse";

type Requests = Record<string, (...words: string[]) => Answer | Promise<Answer>>;

/** As `timeout` ends a script. */
const TIMED_OUT = 124;
/** As curl ends after an HTTP error. */
const HTTP_ERROR = 22;

const unconfined = (path: string): string => path.replace(/^\./, "");

/** The guest's side of stand-ins.sh, for one process. */
export function requestsOf(guest: SimulatedGuest): Requests {
  const { clock, machine, links, disks, mounts, configured } = guest;
  const sleep = (ms: number) => guest.sleep(ms);
  const client = new Client(machine, sleep, () => 10 + 140 * guest.fleet.random());
  let pulse: Pulse | undefined;
  let running: ReturnType<Script> | undefined;

  /** As with `timeout`, a limit of zero is none. */
  function begin(name: string, seconds: string, newPeers = ""): ReturnType<Script> {
    const status = guest.scripts[name as keyof typeof guest.scripts](newPeers);
    if (typeof status === "number" || seconds === "0") return status;
    return Promise.race([status, clock.sleep(Number(seconds) * 1000).then(() => TIMED_OUT)]);
  }

  return {
    time() {},
    nap: (seconds) => sleep(Number(seconds) * 1000),

    // As curl does, this reads each of the keys in braces, and writes a mark after each.
    metadata(path, mark) {
      const [head, keys = ""] = path.split(/[{}]/);
      const replies = keys.split(",").map((key) => guest.metadata!.read(head + key));
      const texts = replies.map(([code, body]) => (code === 200 ? body : "") + mark.replace("%{http_code}", `${code}`));
      return [replies.at(-1)![0] === 200 ? 0 : HTTP_ERROR, texts.join("")];
    },
    call: (...words) => client.call(words),
    text: (path) => `ok ${client.text(path)}`,
    secret: () => `ok ${client.secret()}`,
    load: (...words) => client.load(words),

    run(name, seconds, newPeers) {
      const status = begin(name, seconds, newPeers);
      return typeof status === "number" ? [status, ""] : status.then((it): Answer => [it, ""]);
    },
    begin: (name, seconds) => void (running = begin(name, seconds)),
    ended: (seconds) =>
      Promise.race([Promise.resolve(running).then(String), sleep(Number(seconds) * 1000).then(() => false)]),
    busy: () => guest.isRecovering,

    place: (name, path) => void guest.files.set(unconfined(path), guest.readState(name)),
    validate(...rows) {
      const staged = rows
        .map((row) => row.split(" "))
        .map(([name, path]) => [unconfined(path!), guest.readState(name!)]);
      const fault = guest.validate(new Map(staged as [string, string][]));
      return [fault ? 1 : 0, fault || ""];
    },
    signal: (address, Body) =>
      machine.request("s3", "SignalHandle", { Handle: address.split("/").at(-1), Body }).then(
        () => "200",
        ({ code, status }) => (code === "NetworkError" ? "000" : String(status)),
      ),
    listening: () => (guest.isStarted && !guest.isSick ? guest.ports.join("\n") : ""),

    link: (mac) => machine.interfaces().find((eni) => eni.mac === mac && links.has(eni.id))?.id ?? false,
    configure: (eni) => links.has(eni) && configured.add(eni) && eni,
    disk: (volume) => disks.has(volume),
    mounted: (volume) => mounts.has(volume),
    mount: (volume) => void mounts.add(volume),
    unmount: () => mounts.clear(),

    listen: () => void (guest.listener ??= {}),
    connect: (address) => void (pulse = new Pulse(guest, guest.fleet.at(address))),
    disconnect: () => pulse?.break(),
    answer: (seconds) => pulse!.next(Number(seconds) * 1000),
    async ping(address) {
      const holder = guest.fleet.at(address);
      const answers = !!holder?.listener && guest.reaches(holder);
      await sleep(answers ? 1 : 1000);
      return answers;
    },
  };
}
