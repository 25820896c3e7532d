#!/usr/bin/env bash
# Install bosal as users do, and have each install run a task and the demo. It takes minutes, and downloads packages.
#
#     scripts/check-installs.sh [PYTHON...]
#
# Each Python installs the built wheel and a git URL of HEAD, with pip and with uv: outside the checkout, never as root,
# and in a path with spaces and non-ASCII letters. By default, micromamba fetches the oldest and newest supported.
set -euo pipefail
cd "$(dirname "$0")/.."
supported=(3.11 3.15)

scratch=$(mktemp -d /tmp/bosal-installs.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
home="$scratch/zoë's bücher"
mkdir "$home"

pythons=("$@")
if [ $# = 0 ]; then
  command -v micromamba >/dev/null || { echo "Name the Pythons to try, or install micromamba." >&2; exit 2; }
  for version in "${supported[@]}"; do
    micromamba create --yes --quiet --prefix "$scratch/$version" --channel conda-forge "python=$version" >/dev/null
    pythons+=("$scratch/$version/bin/python")
  done
fi

make --no-print-directory package >"$scratch/log" 2>&1 || { tail -n 20 "$scratch/log" >&2; exit 1; }
cp dist/*.whl .venv/bin/uv "$home"
git clone --quiet --bare --no-local --single-branch . "$home/bosal.git"
wheel=$(echo "$home"/*.whl)
url=git+$(.venv/bin/python -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$home/bosal.git")
cat >"$home/model.yaml" <<'EOF'
- write: {path: grüße.txt, content: hello}
- shell: {command: cp grüße.txt copy.txt}
- Done.
EOF

# The user keeps only what says how this machine reaches its package index.
environment=(env -i "HOME=$home" "PATH=/usr/local/bin:/usr/bin:/bin" LANG=C.UTF-8 BOSAL_DETECT_LOCAL=false)
for name in $(compgen -e | grep -iE '^(PIP_|UV_|SSL_CERT_|REQUESTS_CA_BUNDLE)|_proxy$'); do
  environment+=("$name=${!name}")
done
if [ "$(id -u)" = 0 ]; then
  chown -R nobody "$home"
  environment=(runuser -u nobody -- "${environment[@]}")
fi
as_user() { "${environment[@]}" "$@"; }

# Each of these takes a Python and a source, and leaves the environment in ./bosal and the command in ./bin.
with_pip() {
  as_user "$1" -m venv bosal && as_user bosal/bin/pip install --quiet "$2" && as_user ln -s bosal/bin bin
}
with_uv() {
  as_user env "UV_TOOL_DIR=$PWD" "UV_TOOL_BIN_DIR=$PWD/bin" \
    "$home/uv" tool install --quiet --compile-bytecode --no-python-downloads --python "$1" "$2"
}

works() (
  bosal=$PWD/bin/bosal
  as_user mkdir "my project" && cd "my project" &&
    as_user "$bosal" fake "$home/model.yaml" -- "$bosal" run "Greet." --allow 'Bash(cp *)' </dev/null &&
    grep -x hello copy.txt &&
    as_user "$bosal" demo </dev/null
)

mebibytes() {
  find bosal/lib/python3.*/site-packages -mindepth 1 -maxdepth 1 ! -name pip ! -name 'pip-*' ! -name 'setuptools*' \
    ! -name pkg_resources ! -name _distutils_hack -exec du -sk {} + | awk '{ sum += $1 } END { print int(sum / 1024) }'
}

status=0
cd "$home"
for python in "${pythons[@]}"; do
  version=$(as_user "$python" -c 'import platform; print(platform.python_version())')
  for installer in pip uv; do
    for source in wheel url; do
      route="Python $version, $installer, $source"
      cd "$(as_user mktemp -d "$home/instalación XXXX")"
      if { "with_$installer" "$python" "${!source}" && works; } >"$scratch/log" 2>&1; then
        echo "INSTALL_OK=$route: $(mebibytes) MiB without pip and setuptools"
      else
        tail -n 20 "$scratch/log" >&2
        echo "INSTALL_FAILED=$route"
        status=1
      fi
    done
  done
done
echo "INSTALLS_EXIT=$status"
exit $status
