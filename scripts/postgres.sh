#!/usr/bin/env bash
# Run a command beside a scratch PostgreSQL cluster, whose URL it finds in TEST_POSTGRES_URL.
#
#     scripts/postgres.sh make test
set -euo pipefail
[ $# -gt 0 ] || { echo "Usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }

find_programs() {
  local initdb
  initdb=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
  [ -x "$initdb" ] || initdb=$(command -v initdb) || return 1
  bin=$(dirname "$initdb")
}

if ! find_programs; then
  command -v apt-get >/dev/null || { echo "Install PostgreSQL, and put its initdb on PATH." >&2; exit 1; }
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
  find_programs
fi

# The server refuses to run as root, and another user may not reach root's TMPDIR.
if [ "$(id -u)" = 0 ]; then
  folder=$(mktemp -d /tmp/bosal-postgres.XXXXXX)
  chown nobody "$folder"
  as_owner() { (cd / && runuser -u nobody -- "$@"); }
else
  folder=$(mktemp -d)
  as_owner() { "$@"; }
fi

stop() {
  as_owner "$bin/pg_ctl" stop -D "$folder/data" -m immediate >/dev/null 2>&1 || true
  rm -rf "$folder"
}
trap stop EXIT

# Other users of this machine can reach loopback too.
password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
as_owner tee "$folder/password" <<<"$password" >/dev/null
as_owner "$bin/initdb" -D "$folder/data" -U bosal -A scram-sha-256 --pwfile "$folder/password" \
  -E UTF8 --no-locale --no-sync >/dev/null

# Binding is the only sure test of a free port. These are below the ones that the system hands out.
for _ in 1 2 3 4 5 6 7 8 9 10; do
  port=$((20000 + RANDOM % 12000))
  options="-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
  if as_owner "$bin/pg_ctl" start -w -D "$folder/data" -l "$folder/log" -o "$options" >/dev/null 2>&1; then
    TEST_POSTGRES_URL="postgresql://bosal:$password@127.0.0.1:$port/postgres" "$@"
    exit
  fi
done
cat "$folder/log" >&2
exit 1
