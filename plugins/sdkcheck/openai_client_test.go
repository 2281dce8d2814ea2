package sdkcheck

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/api"
)

// options leave the SDK to retry as it does by default.
func (s *site) options(more ...option.RequestOption) []option.RequestOption {
	return append([]option.RequestOption{option.WithBaseURL(s.server.URL + "/openai/v1"), option.WithHTTPClient(s.server.Client()), option.WithAPIKey(annsToken)}, more...)
}

func keyed(key string) option.RequestOption { return option.WithHeader("Idempotency-Key", key) }

// chat has the user and the assistant take turns.
func chat(agent string, turns ...string) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{Model: agent}
	for i, text := range turns {
		if params.Messages = append(params.Messages, sdk.UserMessage(text)); i%2 == 1 {
			params.Messages[i] = sdk.AssistantMessage(text)
		}
	}
	return params
}

func (s *site) try(params sdk.ChatCompletionNewParams, more ...option.RequestOption) (*sdk.ChatCompletion, error) {
	service := sdk.NewChatCompletionService(s.options(more...)...)
	return service.New(s.t.Context(), params)
}

func (s *site) complete(params sdk.ChatCompletionNewParams, more ...option.RequestOption) string {
	s.t.Helper()
	completion, err := s.try(params, more...)
	check(s.t, err)
	return completion.Choices[0].Message.Content
}

// refuses checks an error, and that the SDK sent the request that many times. It returns the error's members.
func (s *site) refuses(status int, code string, times int64, params sdk.ChatCompletionNewParams, more ...option.RequestOption) gjson.Result {
	s.t.Helper()
	before := s.requests.Load()
	_, err := s.try(params, more...)
	refusal, ok := errors.AsType[*sdk.Error](err)
	if sent := s.requests.Load() - before; !ok || refusal.StatusCode != status || refusal.Code != code || sent != times {
		s.t.Fatalf("got %v after %d requests, want %d %s after %d", err, sent, status, code, times)
	}
	return gjson.Parse(refusal.RawJSON())
}

// A reading puts a completion together from a stream, with the SDK's accumulator.
type reading struct {
	t      *testing.T
	stream *ssestream.Stream[sdk.ChatCompletionChunk]
	sdk.ChatCompletionAccumulator
}

func (s *site) read(params sdk.ChatCompletionNewParams, more ...option.RequestOption) *reading {
	service := sdk.NewChatCompletionService(s.options(more...)...)
	r := &reading{t: s.t, stream: service.NewStreaming(s.t.Context(), params)}
	s.t.Cleanup(func() { r.stream.Close() })
	return r
}

func (r *reading) step() bool {
	more := r.stream.Next()
	if more && !r.AddChunk(r.stream.Current()) {
		r.t.Fatalf("the SDK would not add the chunk %s", r.stream.Current().RawJSON())
	}
	return more
}

func (r *reading) until(text string) *reading {
	r.t.Helper()
	for len(r.Choices) == 0 || r.Choices[0].Message.Content != text {
		if !r.step() {
			r.t.Fatalf("the stream ended (%v) before its text was %q", r.stream.Err(), text)
		}
	}
	return r
}

func (r *reading) drain() error {
	for r.step() {
		continue
	}
	return r.stream.Err()
}

func (r *reading) end() string {
	r.t.Helper()
	check(r.t, r.drain())
	same(r.t, r.Choices[0].FinishReason, "stop")
	return r.Choices[0].Message.Content
}

func TestChatStreamsAndARetryRunsNothing(t *testing.T) {
	s := newSite(t, reply{says("First. "), hold, says(awkward)})
	params, whole := chat("plain", "go"), "First. "+awkward
	params.StreamOptions.IncludeUsage = sdk.Bool(true)
	first := s.read(params, keyed("k")).until("First. ")
	retry := s.read(params, keyed("k")).until("First. ")
	s.release()
	for _, r := range []*reading{first, retry} {
		same(t, []string{r.end(), r.ID, r.Model}, []string{whole, first.ID, "plain"})
		same(t, []int64{r.Usage.PromptTokens, r.Usage.CompletionTokens, r.Usage.TotalTokens}, []int64{7, 3, 10})
	}

	same(t, s.read(params, keyed("k")).end(), whole)
	s.restart()
	same(t, s.read(params, keyed("k")).end(), whole)
	var response *http.Response
	same(t, s.complete(chat("plain", "go"), keyed(`"k"`), option.WithResponseInto(&response)), whole)
	same(t, response.Header.Get("Idempotent-Replayed"), "true")
	same(t, s.refuses(422, "key_conflict", 1, chat("plain", "something else"), keyed("k")).Get("run_id").Str, first.ID)
	s.ran(1, 1)
}

func TestChatGoesOnAcrossARestart(t *testing.T) {
	s := newSite(t, reply{says("Lost. "), hold}, reply{says("Kept. "), hold})
	first := s.read(chat("plain", "go"), keyed("k")).until("Lost. ")
	<-s.held
	s.restart()
	if first.drain() == nil {
		t.Fatal("a stream that the restart cut off ended well")
	}
	<-s.held
	retry := s.read(chat("plain", "go"), keyed("k")).until("Kept. ")
	s.release()
	same(t, []string{retry.end(), retry.ID}, []string{"Kept. ", first.ID})
	// The second call is the host's own, for the one that the restart cut off.
	s.ran(1, 2)
}

func TestTheSDKsOwnRetriesRunNothingTwice(t *testing.T) {
	s := newSite(t, reply{says("One.")}, reply{says("Two.")}, reply{refuse}, reply{hold}, reply{hold})
	s.loses.Store(true)
	same(t, s.complete(chat("plain", "go"), keyed("k")), "One.")
	same(t, s.requests.Load(), 2)
	s.ran(1, 1)

	s.loses.Store(true)
	s.refuses(400, "key_required", 2, chat("plain", "go"))
	s.ran(2, 2)
	has(t, s.refuses(502, "upstream_failed", 1, chat("plain", "go")).Get("run_id").Str, "run_")
	s.ran(3, 3)

	hasty := option.WithBaseURL(s.server.URL + "/hasty/v1")
	s.refuses(504, "run_unfinished", 1, chat("plain", "go"), hasty)
	<-s.held
	s.refuses(504, "run_unfinished", 3, chat("plain", "go"), hasty, keyed("patient"))
	<-s.held
	s.ran(5, 5)
}

func TestAChatWithNoKeyIsANewRun(t *testing.T) {
	s := newSite(t, reply{says("One.")}, reply{says("Two.")})
	same(t, []string{s.complete(chat("plain", "go")), s.read(chat("plain", "go")).end()}, []string{"One.", "Two."})
}

func TestAChatStreamTakesNoTextBack(t *testing.T) {
	broken := reply{says("Begun. "), hold, cut}
	s := newSite(t, broken, reply{says("Begun. And ended.")}, broken, reply{says("Quite another text.")})
	r := s.read(chat("plain", "go")).until("Begun. ")
	s.release()
	same(t, r.end(), "Begun. And ended.")

	r = s.read(chat("plain", "go"), keyed("k")).until("Begun. ")
	s.release()
	has(t, fmt.Sprint(r.drain()), "output_replaced")
	same(t, r.Choices[0].Message.Content, "Begun. ")
	same(t, s.read(chat("plain", "go"), keyed("k")).end(), "Quite another text.")
	s.ran(2, 4)
}

func TestEarlierMessagesReachTheAgent(t *testing.T) {
	s := newSite(t, reply{says("It was 17.")})
	params := chat("plain", "My order is 17.", "Noted.", "Which was it?")
	params.Messages = append([]sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage("Be brief.")}, params.Messages...)
	params.Temperature, params.MaxCompletionTokens = sdk.Float(0.2), sdk.Int(100)
	s.complete(params, option.WithJSONSet("context.shop", "north"))
	got := gjson.Get(s.calls()[0], "messages.@reverse.0")
	same(t, got.Get("role").Str, "user")
	has(t, got.Get("content").Str, "Be brief.\n\nWhich was it?", `"shop":"north"`,
		`[{"role":"user","content":"My order is 17."},{"role":"assistant","content":"Noted."}]`)
}

func TestChatQuestions(t *testing.T) {
	s := newSite(t, reply{says("Let me ask. "), asks("Which?")}, reply{says("Hm. "), asks("Sure?")}, reply{says("Done.")})
	which := s.read(chat("asker", "go")).end()
	sure := s.complete(chat("asker", "go", which, "the red one"))
	if !strings.HasPrefix(which, "Which?\n") || !strings.HasPrefix(sure, "Sure?\n") {
		t.Fatalf("got the questions %q and %q", which, sure)
	}
	same(t, s.read(chat("asker", "go", which, "the red one")).end(), sure)
	s.refuses(422, "key_conflict", 1, chat("asker", "go", which, "the blue one"))
	s.refuses(404, "run_not_found", 1, chat("asker", "go", sure, "mine"), option.WithAPIKey(bobsToken))

	s.restart()
	s.loses.Store(true)
	same(t, s.read(chat("asker", "go", which, "the red one", sure, "yes")).end(), "Done.")
	s.ran(1, 3)
	has(t, s.calls()[2], "the red one", "yes")
}

func TestChatsThatWaitForAnOperator(t *testing.T) {
	s := newSite(t, reply{says("Paying. "), calls("pay", "{}")}, reply{hold}, reply{says("Paid.")})
	params, confirmed := chat("payer", "go"), option.WithJSONSet("confirm_writes", true)
	s.refuses(400, "confirmation_required", 1, params)
	run := s.refuses(409, "run_unknown", 1, params, confirmed, keyed("k")).Get("run_id").Str
	_, err := s.operator().Resolve(t.Context(), run, api.Resolution{Decision: "result", Output: "ok"})
	check(t, err)

	r := s.read(params, confirmed, keyed("k")).until("")
	<-s.held
	_, err = s.operator().Pause(t.Context(), run)
	check(t, err)
	has(t, fmt.Sprint(r.drain()), "run_paused")
	s.refuses(409, "run_paused", 1, params, confirmed, keyed("k"))
	_, err = s.operator().Resume(t.Context(), run)
	check(t, err)
	same(t, s.read(params, confirmed, keyed("k")).end(), "Paid.")
	s.ran(1, 3)
}

func TestModelsAreAgents(t *testing.T) {
	s := newSite(t)
	_, err := s.operator().Seal(t.Context(), "echo", api.NewSeal{})
	check(t, err)
	models := sdk.NewModelService(s.options()...)
	page, err := models.List(t.Context())
	check(t, err)
	var names []string
	for _, m := range page.Data {
		names = append(names, m.ID)
	}
	same(t, names, []string{"asker", "payer", "plain", "writer"})
	one, err := models.Get(t.Context(), "plain")
	check(t, err)
	same(t, one.ID, "plain")
	_, err = models.Get(t.Context(), "nobody")
	if missing, ok := errors.AsType[*sdk.Error](err); !ok || missing.Code != "model_not_found" {
		t.Errorf("the model of no agent: got %v", err)
	}

	s.refuses(404, "model_not_found", 1, chat("nobody", "go"))
	s.refuses(410, "agent_sealed", 1, chat("echo", "go"))
	params := chat("plain", "go")
	params.Tools = []sdk.ChatCompletionToolUnionParam{sdk.ChatCompletionFunctionTool(sdk.FunctionDefinitionParam{Name: "look"})}
	same(t, s.refuses(400, "unsupported_parameter", 1, params).Get("param").Str, "tools")
	// No adapter sees this request, so the error is in the host's form, of which the SDK reads only the status.
	s.refuses(401, "", 1, chat("plain", "go"), option.WithAPIKey("not-a-token"))
	s.ran(0, 0)
}
