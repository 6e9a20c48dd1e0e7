const { readFile } = require("node:fs");
const { createServer } = require("node:http");
const { hostname } = require("node:os");

createServer((request, response) => {
  if (request.url === "/") return response.end(`${process.env.BERTH_SERVER} ${hostname()}`);
  readFile(`.${request.url}`, (error, data) => response.writeHead(error ? 404 : 200).end(data));
}).listen(Number(process.argv[2]));
