"""An MCP server with one tool. As a program it speaks on its standard streams."""

import json
import os
import sys
from typing import Any


def answer(call: dict[str, Any], tool: str) -> dict[str, Any] | None:
    if "id" not in call:
        return None
    results: dict[str, object] = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": tool, "version": "1"}},
        "tools/list": {"tools": [{"name": tool, "description": "A tool",
                                  "inputSchema": {"type": "object", "properties": {}}}]}}
    if call["method"] not in results:
        return {"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32601, "message": "no"}}
    return {"jsonrpc": "2.0", "id": call["id"], "result": results[call["method"]]}


if __name__ == "__main__":
    if "SERVICE_URL" in os.environ:
        from urllib.request import Request, urlopen
        urlopen(Request(os.environ["SERVICE_URL"],
                        headers={"Authorization": "Bearer " + os.environ["SERVICE_TOKEN"]}))
    for line in sys.stdin:
        if reply := answer(json.loads(line), sys.argv[1]):
            print(json.dumps(reply), flush=True)
