#!/usr/bin/env bash
# Installs the development set, once, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source ./updater.sh
bin=$(environment dev)
PATH=$bin:$PATH exec "$bin/python" -m pytest -q -rs -n auto "$@"
