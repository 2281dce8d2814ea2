# shellcheck shell=bash
# Sourced after tools.sh.

rust_version=1.96.0

# install_rust puts cargo, clippy, rustfmt and the Wasm target on the PATH.
install_rust() {
	from_conda rust "rust=$rust_version" "rust-std-wasm32-unknown-unknown=$rust_version"
	# shellcheck disable=SC2154 # tools.sh sets it
	PATH=$cache/rust/bin:$PATH
	# The scaffolds' dependencies are then compiled once, and not on every run.
	export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/rust-target}
}
