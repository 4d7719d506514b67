#!/bin/sh
# Print the path of an interpreter of the version in .python-version, for the Makefile.
# With an argument, only test that interpreter. Otherwise search PATH, and then ask uv, which
# downloads one if none is installed.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
version=$(cat "$root/.python-version")

# DyNet has no wheel for the free-threaded build, whose LDVERSION ends in "t".
print_if_supported() {
    "$1" -c 'import sys, sysconfig
sys.exit(1) if sysconfig.get_config_var("LDVERSION") != sys.argv[1] else print(sys.executable)
' "$version" 2> /dev/null
}

if [ $# -gt 0 ]; then
    print_if_supported "$1"
    exit
fi
for candidate in "$root/.venv/bin/python" "python$version" python3; do
    if print_if_supported "$candidate"; then exit; fi
done

if ! uv=$(command -v uv); then
    uv=$root/.uv/bin/uv
    if [ ! -x "$uv" ]; then
        echo "Python $version is not on PATH: installing uv into .uv to get it" >&2
        python3 -m venv --clear "$root/.uv" >&2
        "$root/.uv/bin/python" -m pip install --quiet --disable-pip-version-check uv >&2
    fi
fi
find_with_uv() { "$uv" python find --system --no-project "$version"; }
find_with_uv 2> /dev/null || { "$uv" python install --no-bin "$version" >&2 && find_with_uv; }
