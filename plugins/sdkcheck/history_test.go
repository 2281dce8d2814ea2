package sdkcheck

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/anthropic"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
	"github.com/holdfast/holdfast/plugins/provider/openai"
)

const contextMark = "the-context"

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

	blanks   = rapid.SampledFrom([]string{"", " ", "\n\n", "\u00a0\t"})
	anyText  = rapid.OneOf(words, blanks)
	toolName = rapid.OneOf(rapid.SampledFrom([]string{"fs.read", "fs_read"}), rapid.StringMatching(`[A-Za-z0-9_.-]{1,64}`))
	oddName  = rapid.OneOf(toolName, rapid.String(), rapid.Just(strings.Repeat("long", 80)))
)

// drawTurn makes a thread of runs, each of which may have ended at any point.
// Its replies have real opaque parts of both providers.
func drawTurn(t *rapid.T) abi.Turn {
	turn := abi.Turn{Instructions: anyText.Draw(t, "instructions")}
	for _, name := range rapid.SliceOfNDistinct(toolName, 0, 3, rapid.ID).Draw(t, "tools") {
		turn.Tools = append(turn.Tools, abi.Tool{
			Name: name, Description: anyText.Draw(t, "description"),
			Schema: `{"type":"object","properties":{"s":{"type":"string"}},"required":["s"]}`,
		})
	}
	for runs := rapid.IntRange(1, 4).Draw(t, "runs"); runs > 0; runs-- {
		if runs == 1 {
			turn.Context = `{"k":"` + contextMark + `"}`
		}
		turn.Messages = append(turn.Messages, pt.User(anyText.Draw(t, "task")))
		for range rapid.IntRange(0, 3).Draw(t, "replies") {
			reply, results := drawReply(t, turn)
			ends := len(results) == 0 || rapid.Bool().Draw(t, "cancelled")
			if ends && runs == 1 { // this run is still going
				break
			}
			if turn.Messages = append(turn.Messages, pt.Assistant(reply...)); ends {
				break
			}
			turn.Messages = append(turn.Messages, pt.Results(results...))
		}
	}
	return turn
}

func drawReply(t *rapid.T, turn abi.Turn) (reply, results []abi.Part) {
	for i := range rapid.IntRange(0, 3).Draw(t, "parts") {
		if rapid.Bool().Draw(t, "is text") {
			reply = append(reply, pt.Text(anyText.Draw(t, "text")))
			continue
		}
		id := fmt.Sprintf("%s-%d-%d", oddName.Draw(t, "id"), len(turn.Messages), i)
		reply = append(reply, pt.ToolCall(id, oddName.Draw(t, "name"), arguments.Draw(t, "arguments")))
		results = append(results, pt.Result(id, anyText.Draw(t, "result"), rapid.Bool().Draw(t, "failed")))
	}
	if rapid.Bool().Draw(t, "thinks") {
		c := &pt.Call{T: t, Plugin: anthropic.Plugin(), Config: `{"model":"m"}`}
		c.Start(turn)
		c.Respond(abi.Response{Status: 200}, abi.Frame{
			Data: []byte(`{"type":"message","stop_reason":"end_turn","content":[{"type":"thinking","thinking":"anthropic's","signature":"s"}]}`),
		})
		reply = slices.Insert(reply, rapid.IntRange(0, len(reply)).Draw(t, "at"), c.Reply...)
	}
	return reply, results
}

// withReasoning gives each reply that has no opaque part those of the openai provider.
func withReasoning(t *rapid.T, turn abi.Turn) abi.Turn {
	c := &pt.Call{T: t, Plugin: openai.Plugin(), Config: `{"model":"m"}`}
	c.Start(turn)
	c.Respond(abi.Response{Status: 200}, abi.Frame{Data: []byte(`{"choices":[{"delta":{"reasoning_details":[{"text":"openai's"}]}}]}`)})
	for i, m := range turn.Messages {
		if m.Role == abi.RoleAssistant && !slices.ContainsFunc(m.Parts, func(p abi.Part) bool { return p.Kind == abi.PartOpaque }) {
			turn.Messages[i].Parts = slices.Concat(c.Reply, m.Parts)
		}
	}
	return turn
}

// A transcript is what a request says, in a form that suits both APIs.
type transcript struct {
	texts, arguments, results []string
	lastTask                  string
}

// hasAllOf checks that nothing of the turn was lost, and that the context is in its place.
func (got *transcript) hasAllOf(t *rapid.T, turn abi.Turn) {
	all := strings.Join(got.texts, "")
	rest := map[abi.PartKind]string{
		abi.PartText: all, abi.PartToolCall: strings.Join(got.arguments, ""), abi.PartToolResult: strings.Join(got.results, ""),
	}
	for _, m := range turn.Messages {
		for _, p := range m.Parts {
			_, after, found := strings.Cut(rest[p.Kind], strings.TrimSpace(p.Text))
			require(t, found, "the %s %q is missing or out of order", p.Kind, p.Text)
			rest[p.Kind] = after
		}
	}
	require(t, strings.Count(all, contextMark) == 1 && strings.Contains(got.lastTask, contextMark), "the context is not with the last task")
}

func require(t *rapid.T, ok bool, format string, args ...any) {
	t.Helper()
	if !ok {
		t.Fatalf(format, args...)
	}
}

func distinctPlainNames(t *rapid.T, list gjson.Result) {
	seen := map[string]bool{}
	for _, name := range list.Array() {
		require(t, plainName.MatchString(name.Str) && !seen[name.Str], "%s is not plain, or comes twice", name.Raw)
		seen[name.Str] = true
	}
}
