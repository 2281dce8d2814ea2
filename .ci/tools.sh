# shellcheck shell=bash
# Puts tools, on first use, and copies outside the checkout. Sourced by the scripts here.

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

# from_pypi NAME FILE installs a requirements file in the virtual environment $cache/NAME.
from_pypi() {
	local prefix=$cache/$1
	cmp --silent "$2" "$prefix/.installed" && return
	python3 -m venv --clear "$prefix"
	"$prefix/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" >&2
	cp "$2" "$prefix/.installed"
}

# from_npm NAME DIR installs the packages of DIR's lock file in $cache/NAME/node_modules.
from_npm() {
	local prefix=$cache/$1
	cmp --silent "$2/package-lock.json" "$prefix/.installed" && return
	mkdir -p "$prefix"
	cp "$2"/package{,-lock}.json "$prefix"
	npm ci --prefix "$prefix" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error >&2
	cp "$2/package-lock.json" "$prefix/.installed"
}

# from_debian COMMAND PACKAGE... runs apt-get with fresh lists.
from_debian() {
	apt-get update --quiet >&2
	DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet --no-install-recommends "$@" >&2
}

# unpack_from_debian NAME PACKAGE puts a package's files in $cache/NAME, and runs none of its scripts.
unpack_from_debian() (
	mkdir -p "$cache/$1"
	cd "$cache/$1" || exit
	from_debian download "$2"
	dpkg-deb --extract "$2"_*.deb .
	rm "$2"_*.deb
)

# copy_checkout DIR makes DIR a new repository with the working tree's tracked files, staged.
copy_checkout() {
	mkdir -p "$1"
	git ls-files -z | tar --null --files-from - --create --file - | tar --extract --file - --directory "$1"
	git -C "$1" init --quiet
	git -C "$1" add --all --force
}
