// Runs inside the VPC's namespaces and lends them to the test's process, which cannot enter them itself:
// it hands over listening sockets, and makes the client's requests.
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");

const operations = {
  listen({ host, port }, reply) {
    const server = net.createServer().listen(port, host, () => reply({}, server, () => server.close()));
  },

  connect(options, reply) {
    let accepted = false;
    const socket = net.connect({ ...options, signal: AbortSignal.timeout(2000) }, () => {
      accepted = true;
      socket.destroy();
    });
    socket.on("error", () => {}).on("close", () => reply(accepted));
  },

  get({ options, timeoutMs }, reply) {
    const settings = { ...options, agent: false, signal: AbortSignal.timeout(timeoutMs) };
    const request = (options.ca ? https : http).request(settings, (response) => {
      let body = "";
      response.setEncoding("utf8").on("data", (text) => (body += text));
      response.on("end", () => reply({ status: response.statusCode, body, at: Date.now() }));
      response.on("error", () => reply(undefined));
    });
    request.on("error", () => reply(undefined)).end(options.body);
  },
};

process.on("message", ({ id, operation, ...input }) =>
  operations[operation](input, (result, handle, sent) => process.send({ id, result }, handle, sent ?? (() => {}))),
);
process.on("disconnect", () => process.exit());
process.send({ ready: true });
