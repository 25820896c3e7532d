"""Runs `bosal` in a fork of this process for each request on its socket, which spares each run most of its imports."""

import json
import os
import socket
import sys
from importlib import import_module

from bosal.cli.main import main

LOADED = ("bosal.cli.commands.run", "bosal.cli.commands.sessions", "bosal.session.running", "httpx", "httpcore")


def next_fork(channel):
    """Returns only in a child."""
    while True:
        request, outputs, _, _ = socket.recv_fds(channel, 1 << 16, 2)
        if not request:
            sys.exit()
        if not (pid := os.fork()):
            return json.loads(request), outputs
        for each in outputs:
            os.close(each)
        channel.send(b"%d" % pid)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


for name in LOADED:
    import_module(name)
with socket.socket(fileno=int(sys.argv[2])) as channel:
    (arguments, folder, environ), outputs = next_fork(channel)
for number, each in enumerate(outputs, 1):
    os.dup2(each, number)
    os.close(each)
os.chdir(folder)
os.environ.clear()
os.environ.update(environ)
sys.argv[1:] = arguments
main()
