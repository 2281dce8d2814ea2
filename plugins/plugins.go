// Package plugins embeds the stock plugins, built into one Wasm module.
//
// Their sources are in the directories below this one. After changing those,
// or package abi, run "go generate ./plugins".
package plugins

import _ "embed" // for stock.wasm

//go:generate go run ./internal/build

//go:embed stock.wasm
var stock string

// Stock returns a copy of the module that holds every stock plugin.
func Stock() []byte { return []byte(stock) }
