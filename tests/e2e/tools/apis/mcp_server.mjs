// The SDK's server. The mode is "json" or "sse", or "session" for a server of 2025 that has those.
import { randomUUID } from "node:crypto";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { mode, record, serve } from "./serve.mjs";

function makeServer() {
  const server = new McpServer({ name: "tracker", version: "1" });
  for (const name of ["delete_issue", "list_issues", "close_issue", "list_labels"]) {
    server.registerTool(name, { description: `Runs ${name}` }, () => {
      record(`tool:${name}`);
      return { content: [{ type: "text", text: `ran ${name}` }] };
    });
  }
  server.registerResource("notes", "file:///notes", {}, (uri) => {
    record("mcp:resources/read");
    return { contents: [{ uri: uri.href, text: "notes" }] };
  });
  return server;
}

const sessions = new Map();

async function inSession(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await makeServer().connect(transport);
  }
  await transport.handleRequest(request, response);
}

serve(
  mode === "session"
    ? inSession
    : toNodeHandler(createMcpHandler(makeServer, { responseMode: mode })),
);
