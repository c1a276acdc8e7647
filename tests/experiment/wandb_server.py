"""A stand-in for W&B's service on loopback. The real client talks to it, and it keeps all that it is sent."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

KEY = "a" * 40
ENTITY = "lab"


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reset(self):
        self.received, self.runs, self.files, self.exit_codes, self.reports = [], {}, {}, {}, []
        self.refusals = {}
        """For a part of a request's path or its operation's name, the HTTP status to answer with."""

    def everything(self):
        return b"".join(self.received)

    def handle_error(self, *_):
        """The client hangs up when it gives up."""

    def tables(self):
        return {name: json.loads(content) for name, content in self.files.items() if name.endswith(".table.json")}

    def answer(self, operation, given):
        user = {"id": "U1", "entity": ENTITY, "username": "user", "name": "user", "email": None, "flags": "{}"}
        project = {"id": "P1", "name": given.get("project") or "rbqe", "entity": {"id": "E1", "name": ENTITY}}
        if operation == "UpsertBucket":
            run = self.runs.setdefault(given["name"], {})
            run |= {key: value for key, value in given.items() if value is not None}
            bucket = {"id": given["name"], "name": given["name"], "displayName": run.get("displayName")}
            return {"upsertBucket": {"bucket": bucket | {"project": project, "historyLineCount": 0}, "inserted": True}}
        if operation == "CreateRunFiles":
            files = [{"name": name, "uploadUrl": f"{self.url}/put/{given['run']}/{name}"} for name in given["files"]]
            return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
        if operation == "upsertView":
            self.reports.append(given)
            return {"upsertView": {"view": {"id": "R1"}}}
        if operation == "GetProjects":
            return {
                "models": {"edges": [], "pageInfo": {"__typename": "PageInfo", "endCursor": None, "hasNextPage": False}}
            }
        if "Viewer" in operation or operation == "GetDefaultEntity":
            return {"viewer": user | {"teams": {"edges": []}}}
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        server, answer = self.server, {}
        server.received.append(self.path.encode() + body)
        request = json.loads(body) if self.command == "POST" and body.startswith(b"{") else {}
        operation = found[1] if (found := re.search(r"(?:query|mutation) (\w+)", request.get("query", ""))) else ""
        status = next((code for part, code in server.refusals.items() if part in self.path + operation), 200)
        if status == 200 and self.command == "PUT":
            server.files[unquote(self.path).removeprefix("/put/")] = body
        elif status == 200 and operation:
            answer = {"data": server.answer(operation, request.get("variables") or {})}
        elif status == 200 and "exitcode" in request:
            server.exit_codes[self.path.split("/")[-2]] = request["exitcode"]
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *_):
        pass
