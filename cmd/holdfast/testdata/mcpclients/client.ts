// Makes tool calls through one client of the official SDK, which it never reconnects.
// Each line of standard input is a call, and gets one line on standard output.
//
//   TOKEN=... node client.ts URL

import { createInterface } from "node:readline";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolRequestParamsSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, token] = [process.argv[2], process.env.TOKEN];
if (url === undefined || token === undefined) {
  throw new Error("usage: TOKEN=... node client.ts URL");
}

const client = new Client({ name: "test", version: "1" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }),
);
// The SDK holds the list to its own schemas.
await client.listTools();

for await (const line of createInterface({ input: process.stdin })) {
  try {
    const result = await client.callTool(CallToolRequestParamsSchema.parse(JSON.parse(line)));
    console.log(JSON.stringify({ result }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await client.close();
