# shellcheck shell=bash
# The record of each release, and the check of the Go API against it. Sourced after tools.sh.

module=github.com/holdfast/holdfast
releases=cmd/holdfast/testdata/releases
apidiff_version=v0.0.0-20261211212107-2c960c75c82f

apidiff() {
	# shellcheck disable=SC2154 # tools.sh sets it
	local bin=$cache/apidiff-$apidiff_version
	# For this machine, whatever platform is being looked at.
	[[ -x $bin/apidiff ]] || GOBIN=$bin GOOS='' GOARCH='' go install "golang.org/x/exp/cmd/apidiff@$apidiff_version"
	"$bin/apidiff" "$@"
}

# write_api DIR writes the types of the packages that others can import. The SDK
# is there twice, since plugins are built for Wasm and it has files for that alone.
write_api() {
	GOOS=linux GOARCH=amd64 apidiff -m -w "$1/api-linux.zip" "$module"
	GOOS=wasip1 GOARCH=wasm apidiff -m -w "$1/api-wasip1.zip" "$module/abi"
	local file
	for file in "$1"/api-*.zip; do
		zip --quiet --delete "$file" '*/internal/*' "$module/cmd/*" "$module/plugins/bundle.x"
	done
}

check_api() (
	present=$(mktemp -d)
	trap 'rm -rf "$present"' EXIT
	write_api "$present"
	status=0
	for recorded in "$releases"/*/api-{linux,wasip1}.zip; do
		# apidiff itself succeeds whatever it finds.
		broken=$(apidiff -m -incompatible "$recorded" "$present/${recorded##*/}")
		if [[ -n $broken ]]; then
			printf 'These changes break programs written against %s:\n%s\n' "$recorded" "$broken" >&2
			status=1
		fi
	done
	exit "$status"
)
