#!/usr/bin/env bash
# Runs `updater ARGS` in the caller's folder, `lock` if ARGS name no command. The first run installs the tool's
# dependencies, from its own hashed lock, into the user's cache.
#
#   UPDATER_PYTHON      the interpreter to run on (default: the first on PATH that lockfiles/ has a lock for)
#   UPDATER_INDEX_URL   a mirror of the public index
#   UPDATER_UNLOCKED=1  install from pyproject.toml, with no hashes: for when the tool's own lock is broken
set -euo pipefail

script=${BASH_SOURCE[0]}
[[ ! -L $script ]] || script=$(readlink -f "$script" 2>/dev/null || echo "$script")
# The name is removed without `dirname`, which would be one more process.
[[ $script == *[/\\]* ]] || script=./$script
checkout=$(CDPATH='' cd -P -- "${script%[/\\]*}/" && pwd)

fail() {
  printf 'updater.sh: %s\n' "$1" >&2
  exit 3
}

# Prints the minor version, the key of the environment and the path of the first Python that a set has a lock for. The
# lock of another Python has other wheels' hashes. Every run pays for starting this Python, so it starts once, with no
# site packages. It prints no line end, since on Windows that would have a carriage return.
find_python() {
  local set=$1 candidate found lock locked=() candidates=(python3 python)
  for lock in "$checkout/lockfiles/${set}"_lock_3_*.txt; do
    [[ -f $lock ]] || continue
    lock=${lock##*_}
    locked+=("3.${lock%.txt}")
    candidates=(python3 python "python3.${lock%.txt}" "${candidates[@]:2}")
  done
  [[ -z ${UPDATER_PYTHON:-} ]] || candidates=("$UPDATER_PYTHON")
  for candidate in "${candidates[@]}"; do
    found=$("$candidate" -I -S -c '
import hashlib, sys
if sys.version_info < (3, 10) or "free-threading" in sys.version:
    sys.exit(1)
minor = sys.version_info[1]
lock = sys.argv[1] + ("/pyproject.toml" if sys.argv[3] else f"/lockfiles/{sys.argv[2]}_lock_3_{minor}.txt")
facts = [sys.version, sys.executable, lock, open(lock, "rb").read()]
print(minor, hashlib.sha256(repr(facts).encode()).hexdigest()[:16], sys.executable, end="")
' "$checkout" "$set" "${UPDATER_UNLOCKED:-}" 2>/dev/null) || continue
    if [[ -n ${UPDATER_UNLOCKED:-} || -f $checkout/lockfiles/${set}_lock_3_${found%% *}.txt ]]; then
      echo "$found"
      return
    fi
  done
  fail "found no Python that it has a lock for (${locked[*]:-none}). Install one, or name it in UPDATER_PYTHON.
To install without hashes on any Python 3.10 or later: UPDATER_UNLOCKED=1 bash updater.sh"
}

# Makes pip install from an index. pip ignores a plain-http index unless its host is trusted. The lock's hashes
# protect what comes from there.
use_index() {
  local url=$1 host
  export PIP_INDEX_URL=$url
  if [[ $url == http://* ]]; then
    host=${url#http://}
    host=${host%%/*}
    export PIP_TRUSTED_HOST="${PIP_TRUSTED_HOST:+$PIP_TRUSTED_HOST }${host##*@}"
  fi
}

# Prints the folder of programs of an environment that has a set of lockfiles/ installed and this checkout importable.
environment() {
  local set=$1 found python minor lock key home venv bin
  found=$(find_python "$set") || exit
  minor=${found%% *} found=${found#* }
  key=${found%% *} python=${found#* }
  lock=$checkout/lockfiles/${set}_lock_3_$minor.txt
  local wanted=(--require-hashes -r "$lock")
  if [[ -n ${UPDATER_UNLOCKED:-} ]]; then
    lock=$checkout/pyproject.toml wanted=("$checkout")
  fi
  home=${XDG_CACHE_HOME:-$HOME/.cache}/hermetic-updater/environments

  # An environment counts only once a file names it, so a killed or simultaneous first run does no harm.
  if [[ -f $home/$key ]] && IFS= read -r bin <"$home/$key" && [[ -x $bin/updater ]]; then
    echo "$bin"
    return
  fi
  echo "updater.sh: installing from ${lock#"$checkout/"}, once" >&2
  mkdir -p "$home" && venv=$(mktemp -d "$home/$key.XXXXXX") || fail "cannot write to $home. Set XDG_CACHE_HOME."
  abandon() {
    rm -rf "$venv"
    fail "$1"
  }
  "$python" -I -m venv "$venv" >&2 || abandon "$python cannot make a virtual environment. On Debian, install python3-venv."
  bin=$venv/bin
  [[ -d $bin ]] || bin=$venv/Scripts
  [[ -z ${UPDATER_INDEX_URL:-} ]] || use_index "$UPDATER_INDEX_URL"
  "$bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile "${wanted[@]}" >"$venv/log" 2>&1 ||
    abandon "the install failed:
$(tail -n 20 "$venv/log")
If a merge broke the lock, repair it with: UPDATER_UNLOCKED=1 bash updater.sh"
  rm "$venv/log"
  "$bin/python" -I -c '
import pathlib, sys, sysconfig
line = "import sys; sys.path.insert(0, %a)\n" % sys.argv[1]
pathlib.Path(sysconfig.get_path("purelib"), "hermetic-updater.pth").write_text(line)
' "$checkout" || abandon "cannot write to $venv."
  printf '#!/usr/bin/env bash\nexec %q -I -m updater "$@"\n' "$bin/python" >"$bin/updater"
  chmod +x "$bin/updater"
  echo "$bin" >"$venv/path" && mv "$venv/path" "$home/$key"
  echo "$bin"
}

main() {
  # The options that may come before a command's name.
  local bin leading=()
  while (($#)); do
    case $1 in
      --config) leading+=("${@:1:2}") && shift $(($# > 1 ? 2 : 1)) ;;
      --config=* | -v | --verb | --verbo | --verbos | --verbose) leading+=("$1") && shift ;;
      *) break ;;
    esac
  done
  case ${1:-} in
    -h | --help | --version) ;;
    "" | -*) set -- lock "$@" ;;
  esac
  bin=$(environment requirements) || exit
  exec "$bin/python" -I -m updater ${leading[@]+"${leading[@]}"} "$@"
}

# tests/run.sh and .ci/run source this file for `environment`.
[[ ${BASH_SOURCE[0]} != "$0" ]] || main "$@"
