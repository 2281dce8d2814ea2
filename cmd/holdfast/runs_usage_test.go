package main

import (
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestAHeadingShowsTokensInAndOut(t *testing.T) {
	run := api.Run{Usage: api.Usage{InputTokens: 10, OutputTokens: 5}, Budget: api.Budget{Tokens: 70}}
	mentions(t, runHeading(&run), "tokens 15 of 70 (10 in, 5 out),")
}
