"""Confinement by Seatbelt, on macOS. In a profile the last rule that matches decides."""

import sys
from pathlib import Path

from msgspec.structs import replace

from bosal.shell.sandbox.mechanism import Layout, Mechanism, Unavailable

# Services that start programs, or hold keys, are left out: they would act for a command, unconfined.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm system-socket)
(allow signal process-info* (target same-sandbox))
(allow user-preference-read)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.system.notification_center" "com.apple.system.logger" "com.apple.logd" "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))"""
# bosal's proxy is on loopback too. A profile is fixed at the start, so it cannot tell the user's ports from others.
_LOOPBACK = """\
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """\
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.networkd"))"""


def profile(layout: Layout) -> str:
    rules = [_BASE, _NETWORK if layout.network else _LOOPBACK]
    entries = replace(layout, movable=frozenset()).entries()  # Its rules go by path, and do not travel as mounts do.
    for path, access in entries:
        tree = f"(subpath {_quoted(path)})"
        if access == "deny":  # Test runners and build tools give up at a folder that they cannot list.
            rules += [f"(deny file-read* file-write* {tree})", f"(allow file-read-metadata {tree})"]
            rules.append(f"(allow file-read-data (require-all {tree} (vnode-type DIRECTORY)))")
        elif access == "hide":
            # Tools look at each folder above the one that they use, and the private cache lies in a hidden one.
            rules += [f"(deny file-read* file-write* {tree})", f"(allow file-read-metadata {tree})"]
        elif access == "write":
            rules.append(f"(allow file-read* file-write* {tree})")
        else:
            rules += [f"(allow file-read* {tree})", f"(deny file-write* {tree})"]
    rules += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path, access in entries if access == "write"]
    return "\n".join(rules)


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


class Seatbelt(Mechanism):
    def __init__(self) -> None:
        if sys.platform != "darwin":
            raise Unavailable("it is part of macOS")

    def prefix(self, layout: Layout, folder: str) -> list[str]:
        return ["/usr/bin/sandbox-exec", "-p", profile(layout)]

    def gaps(self, layout: Layout) -> list[str]:
        reach = [] if layout.network else ["Your own servers on localhost, proxies included, can be reached."]
        return [
            "bosal's Seatbelt profile has not been tested on a Mac.",
            *reach,
            "Daemons outlive bosal, and so does any command if bosal is killed.",
            "Commands cannot use Unix sockets, even their own.",
        ]
