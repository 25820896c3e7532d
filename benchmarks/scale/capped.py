"""`capped.py REPORT SECONDS MIB COMMAND...` runs a command within those caps, and adds what it used to REPORT.

Linux starts a process's peak memory at that of its parent, so the parent has to be as small as this one.
"""

import os
import resource
import signal
import sys
import time


def main(report: str, seconds: str, mebibytes: str, *argv: str) -> int:
    resource.setrlimit(resource.RLIMIT_DATA, (int(mebibytes) << 20,) * 2)
    started = time.perf_counter()
    child = os.posix_spawn(argv[0], argv, os.environ)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(int(seconds))
    _, status, used = os.wait4(child, 0)
    with open(report, "a") as file:
        print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
