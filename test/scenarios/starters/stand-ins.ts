/** Servers at the places that a starter must not reach, so that no refusal is an empty address's silence. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Guest, GuestLab } from "../../lab/guest";

/** One in each range that is not the internet's. */
export const PRIVATE = ["10.99.0.1", "172.31.99.1", "192.168.99.1", "100.127.0.1", "169.254.77.2"];
export const PUBLIC = "198.51.100.2";
/** The lab's guests have no IPv6 beyond themselves. */
export const UNIQUE_LOCAL = "fd99::1";

/** Each reply may be cached, and has a number of its own and the headers of its request. */
export async function serveOnRouter({ guests: { vpc } }: GuestLab): Promise<void> {
  let serial = 0;
  const answer = ({ headers }: IncomingMessage, response: ServerResponse) =>
    response.setHeader("cache-control", "public, max-age=600").end(JSON.stringify({ serial: ++serial, headers }));
  for (const address of [...PRIVATE, PUBLIC]) {
    await vpc.run(`ip address add ${address} dev lo`);
    for (const port of [80, 443, 8080]) await vpc.serve(address, answer, port);
  }
}

/** A guest has no resolv.conf, so it asks itself. This says that 10-99-0-1.test is 10.99.0.1. */
const NAME_SERVER = String.raw`
import socket
server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
server.bind(("::", 53))
open("/run/has-names", "w")
while True:
    query, client = server.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    parts = question[1:1 + question[0]].split(b"-")
    is_known = question[-3] == 1 and len(parts) == 4
    record = bytes.fromhex("c00c 0001 0001 0000003c 0004") + bytes(map(int, parts)) if is_known else b""
    server.sendto(query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_known, 0, 0, 0, 0]) + question + record, client)
`;

/** Serves names, and port 80 of every address of the guest. */
export async function serveInGuest(guest: Guest): Promise<void> {
  await guest.run(`ip address add ${UNIQUE_LOCAL} dev lo nodad
    systemd-run --quiet python3 -c '${NAME_SERVER}'
    systemd-run --quiet python3 -m http.server --bind :: --directory /opt/lab 80
    until [[ -e /run/has-names ]] && curl -sfo /dev/null 127.0.0.1; do sleep 0.2; done`);
}
