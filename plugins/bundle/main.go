// Bundle is the Wasm module that holds every stock plugin. Running
// "go generate ./plugins" builds it into plugins/stock.wasm.
package main

import (
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/a2a"
	"github.com/holdfast/holdfast/plugins/adapter/chatgpt"
	"github.com/holdfast/holdfast/plugins/adapter/claude"
	"github.com/holdfast/holdfast/plugins/adapter/codex"
	"github.com/holdfast/holdfast/plugins/adapter/mcp"
	openaiadapter "github.com/holdfast/holdfast/plugins/adapter/openai"
	"github.com/holdfast/holdfast/plugins/adapter/webhook"
	"github.com/holdfast/holdfast/plugins/ledger/journal"
	"github.com/holdfast/holdfast/plugins/ledger/memory"
	"github.com/holdfast/holdfast/plugins/ledger/postgres"
	"github.com/holdfast/holdfast/plugins/ledger/sqlite"
	a2aprovider "github.com/holdfast/holdfast/plugins/provider/a2a"
	"github.com/holdfast/holdfast/plugins/provider/anthropic"
	"github.com/holdfast/holdfast/plugins/provider/echo"
	"github.com/holdfast/holdfast/plugins/provider/openai"
	"github.com/holdfast/holdfast/plugins/provider/remote"
)

func init() {
	guest.Register(
		journal.Plugin(),
		memory.Plugin(),
		postgres.Plugin(),
		sqlite.Plugin(),
		a2aprovider.Plugin(),
		anthropic.Plugin(),
		echo.Plugin(),
		openai.Plugin(),
		remote.Plugin(),
		a2a.Plugin(),
		chatgpt.Plugin(),
		mcp.Plugin(),
		openaiadapter.Plugin(),
		webhook.Plugin(),
		claude.Plugin(),
		codex.Plugin(),
	)
}

func main() {}
