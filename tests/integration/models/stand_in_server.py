"""Takes llama-server's place. Its model file says how it behaves, and /props also tells how it was started."""

import argparse
import json
import os
import signal
import socketserver
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

parser = argparse.ArgumentParser()
for flag in ("--model", "--alias", "--host", "--port", "--parallel", "--ctx-size"):
    parser.add_argument(flag)
parser.add_argument("--jinja", action="store_true")
options = parser.parse_args()
model = Path(options.model).read_bytes()


class Handler(BaseHTTPRequestHandler):
    loading = True

    def do_GET(self):
        allowed = self.headers["authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}"
        status, Handler.loading = 503 if Handler.loading else 200 if allowed else 401, False
        properties = {
            "default_generation_settings": {"n_ctx": min(int(options.ctx_size or 512), 40_000)},
            "chat_template_caps": {"supports_tools": b"no tools" not in model},
            "started": {"argv": sys.argv, "host": options.host, "model": model.decode()},
        }
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(properties if status == 200 else {}).encode())


signal.signal(signal.SIGTERM, signal.SIG_IGN)
if pipe := os.environ.get("STAND_IN_PULSE"):
    os.write(os.open(pipe, os.O_WRONLY), b"!")  # It stays open for as long as this process lives.
if b"broken" in model:
    sys.exit("loading\nerror loading model: unknown model architecture: 'new'\nexiting due to model loading error")
if b"never loads" in model:
    signal.pause()
socketserver.TCPServer((options.host, int(options.port)), Handler).serve_forever()
