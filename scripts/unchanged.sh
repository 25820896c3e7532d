#!/usr/bin/env bash
# Run a command, and fail if it changes a tracked file. Edits that were there before it ran are no fault.
#
#     scripts/unchanged.sh make verify
set -euo pipefail
[ $# -gt 0 ] || { echo "Usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }

# A commit of the tracked files as they are, made without touching them. It is empty when none is edited.
snapshot() { git -c user.name=check -c user.email=check@example.invalid stash create; }

git update-index -q --refresh
before=$(snapshot)
before=${before:-$(git rev-parse HEAD)}
status=0
"$@" || status=$?
if ! git diff --quiet "$before"; then
  echo "A check changed tracked files:" >&2
  git --no-pager diff --stat "$before" >&2
  exit 1
fi
exit $status
