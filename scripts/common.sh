# Sourced by the scripts beside it: sets `root`, and defines `require` and `pinned_deno`.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

# require COMMAND…: stops with a message for each command that is missing.
require() {
  local name what missing=0
  for name in "$@"; do
    command -v "$name" >/dev/null && continue
    case "$name" in
      cc) what="a C compiler, such as gcc" ;;
      c++) what="a C++ compiler, such as g++" ;;
      cargo) what="Rust 1.89 or later, for example with rustup" ;;
      npm) what="Node.js, which comes with npm" ;;
      *) what="$name" ;;
    esac
    echo "error: \`$name\` is not on PATH. Install $what." >&2
    missing=1
  done
  ((missing == 0)) || exit 2
}

# Prints the path of the pinned Deno, after fetching it from its makers' npm package if need be.
pinned_deno() (
  set -euo pipefail
  version=2.9.6
  folder="$root/.tools/deno-$version"
  if [[ ! -x "$folder/deno" ]]; then
    if [[ "$(uname -sm)" != "Linux x86_64" ]]; then
      echo "error: gtrace builds on Linux x86_64, and this is $(uname -sm)." >&2
      exit 2
    fi
    require npm tar sha256sum
    echo "Fetching Deno $version into .tools/" >&2
    mkdir -p "$folder"
    download="$(mktemp -d "$folder/download.XXXXXX")"
    trap 'rm -rf "$download"' EXIT
    cd "$download"
    npm pack --loglevel=error "@deno/linux-x64-glibc@$version" >/dev/null
    tar -xzf ./*.tgz --no-same-owner package/deno
    sha256sum --check --quiet >&2 <<<"bceb5b6a6239b0b010418406d8c77a508f67cf4337d94288f1c19fe71304aab0  package/deno"
    chmod +x package/deno
    mv package/deno "$folder/deno"
  fi
  echo "$folder/deno"
)
