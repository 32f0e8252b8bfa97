# What the checks share. They source it, and then run from the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "ci: $*" >&2
    exit 1
}

# skipping_only REASONS COMMAND...: runs tests, and fails if one is skipped for any other reason.
skipping_only() {
    local reasons=$1
    shift
    "$@" | tee "$scratch/log"
    if grep '^SKIPPED' "$scratch/log" | grep -Ev ": ($reasons)\$"; then
        fail "the tests above were skipped, and must run"
    fi
}
NOTHING='^'
# The data is no part of the repository; other checks make up for the next three.
ABSENT='the real recordings are absent|no GPU|no GPU architecture is chosen|the train extra is absent'
# These peers are built outside the repository; docs/maintainer/supervisor.md and docs/researcher/animat.md say how to run them.
ABSENT+='|JINK_(ARDUCOPTER|PX4) names no simulator|the other autopilot.s airframe|this release lacks it|Brian2 is absent'

# install ENV EXTRAS PIN...: jink, into an environment. One at a time, as each writes to the checkout.
install() {
    mkdir -p .envs
    flock .envs/lock "$1/bin/python" -m pip install --quiet --no-compile --prefer-binary --editable ".[$2]" "${@:3}"
}

# Whether an environment is newer than what it was made from.
is_ready() { [[ $1/.ready -nt .ci/common.sh && $1/.ready -nt "$0" && $1/.ready -nt pyproject.toml ]]; }

# board NAME PYTHON CUDA PIN...: a Jetson's software in .envs/NAME.
board() {
    local env=$PWD/.envs/$1
    if is_ready "$env"; then return; fi
    command -v micromamba >/dev/null || fail "micromamba is not on PATH; install it to get the Jetsons' software"
    rm -rf "$env"
    micromamba create --quiet --yes --no-pyc --prefix "$env" --override-channels --channel conda-forge \
        "python=$2" "cudatoolkit=$3" pip
    install "$env" test nvidia-cuda-nvcc-cu11==11.8.89 "${@:4}" # for its ptxas
    touch "$env/.ready"
}

# extra NAME EXTRAS PIN...: this machine's Python with more installed, in .envs/NAME.
extra() {
    local env=$PWD/.envs/$1
    if is_ready "$env"; then return; fi
    .venv/bin/python -m venv --clear "$env"
    install "$env" "${@:2}"
    touch "$env/.ready"
}
