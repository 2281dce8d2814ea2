// Samples is a module of plugins that each have one fault, and a few that are
// unusual but sound. Most wrap a stock plugin.
package main

import "github.com/holdfast/holdfast/abi/guest"

func init() {
	guest.Register(providers()...)
	guest.Register(lookups()...)
	guest.Register(adapters()...)
	guest.Register(webAdapters()...)
	guest.Register(ledgers()...)
}

func main() {}
