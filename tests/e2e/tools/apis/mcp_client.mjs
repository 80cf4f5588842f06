// The SDK's client: URL NEGOTIATION STEP... A step is a tool's name, or a resource's URI.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode, ...steps] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
const transport = new StreamableHTTPClientTransport(new URL(url));
await client.connect(transport);
const seen = { tools: (await client.listTools()).tools.map((tool) => tool.name) };
for (const step of steps) {
  const answer = step.includes(":")
    ? client.readResource({ uri: step }).then((result) => result.contents[0].text)
    : client.callTool({ name: step, arguments: {} }).then((result) => result.content[0].text);
  seen[step] = await answer.catch((error) => error.message);
}
await transport.terminateSession();
await client.close();
console.log(JSON.stringify(seen));
