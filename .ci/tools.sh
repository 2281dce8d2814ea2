# shellcheck shell=bash
# Installs tools on first use, outside the checkout. Sourced by the scripts here.

cache=${HOLDFAST_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/holdfast-ci}
mkdir -p "$cache"

# from_conda NAME SPEC... installs conda-forge's packages in $cache/NAME.
from_conda() {
	local prefix=$cache/$1
	shift
	[[ -f $prefix/.installed && $(<"$prefix/.installed") == "$*" ]] && return
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is needed to install $*; see https://mamba.readthedocs.io" >&2
		return 1
	fi
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
	echo "$*" >"$prefix/.installed"
}
