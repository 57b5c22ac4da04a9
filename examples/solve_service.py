"""A service on this machine that solves the specs sent to it as JSON. They may read files only from one folder.

python examples/solve_service.py FOLDER [PORT]
curl -H 'Content-Type: application/json' --data-binary @spec.json http://127.0.0.1:8000
"""

import argparse
import json
import math
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tabplan_spec as tp

LIMITS = tp.Limits(spec_bytes=1_000_000, file_bytes=100_000_000, states=1_000_000, outcomes=10_000_000)


def answer(body: bytes, root: Path) -> tuple[HTTPStatus, object]:
    try:
        source = json.loads(body)
    except (ValueError, RecursionError):
        source = None
    if not isinstance(source, dict):  # `load` would take a string as a path of the sender's choosing
        return HTTPStatus.BAD_REQUEST, {"error": "send a spec as a JSON object"}
    try:
        solution = tp.solve(tp.load(source, root=root, limits=LIMITS))
    except tp.SpecError as error:
        problems = [{"code": each.code, "message": each.message, "hint": each.hint} for each in error.problems]
        return HTTPStatus.UNPROCESSABLE_ENTITY, {"problems": problems}
    value = solution.start_value if math.isfinite(solution.start_value) else None  # JSON has no infinity
    return HTTPStatus.OK, {"start_value": value, "error_bound": solution.error_bound, "action": solution.start_action}


def service(root: Path, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            # A web page in the user's browser can reach this port, but neither with this type nor under this name.
            is_local = self.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
            if not is_local or self.headers.get_content_type() != "application/json":
                self.reply(HTTPStatus.BAD_REQUEST, {"error": "send application/json to 127.0.0.1"})
            elif not length.isdecimal() or float(length) > LIMITS.spec_bytes:
                self.reply(HTTPStatus.BAD_REQUEST, {"error": f"give a Content-Length of at most {LIMITS.spec_bytes}"})
            else:
                self.reply(*answer(self.rfile.read(int(length)), root))

        def reply(self, status: HTTPStatus, document: object) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="the only one whose files a spec may read")
    parser.add_argument("port", type=int, nargs="?", default=8000)
    arguments = parser.parse_args()
    with service(arguments.folder, arguments.port) as server, suppress(KeyboardInterrupt):
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
