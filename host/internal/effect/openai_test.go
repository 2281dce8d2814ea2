package effect_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/plugins"
)

const oneRetry = `{"model":"m","max_retries":1}`

func (s stream) check(t *testing.T, how string, got *record) {
	t.Helper()
	calls := slices.DeleteFunc(got.Parts, func(p abi.Part) bool { return p.Kind == abi.PartText })
	sameCall := func(got, want abi.Part) bool {
		return got.Name == want.Name && got.Text == want.Text && got.CallID != "" && (got.CallID == want.CallID || want.CallID == "")
	}
	switch {
	case (got.err == nil) != (s.code == ""), api.CodeOf(got.err) != s.code, !strings.Contains(fmt.Sprint(got.err), s.words):
		t.Fatalf("%s: error %v, want %q with %q", how, got.err, s.code, s.words)
	case got.output() != s.output:
		t.Fatalf("%s: output %.100q, want %.100q", how, got.output(), s.output)
	case !slices.EqualFunc(calls, s.calls, sameCall), len(got.Rejected) > 0:
		t.Fatalf("%s: calls %+v, rejected %q, want %+v", how, calls, got.Rejected, s.calls)
	case got.Truncated != s.truncated, [2]int64{got.InputTokens, got.OutputTokens} != s.tokens,
		got.masks() != s.masks, (got.resends == 1) != s.retried:
		t.Fatalf("%s: got %+v", how, got)
	}
}

// paced lets each read reach the provider before the next one is made.
type paced struct{ pieces []string }

func (p *paced) Read(buf []byte) (int, error) {
	time.Sleep(time.Microsecond) // a bubble's clock moves only when all is blocked
	if len(p.pieces) == 0 {
		return 0, io.EOF
	}
	n := copy(buf, p.pieces[0])
	if p.pieces[0] = p.pieces[0][n:]; p.pieces[0] == "" {
		p.pieces = p.pieces[1:]
	}
	return n, nil
}

func TestStreamsAtEverySplit(t *testing.T) {
	for _, s := range streams {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				try := func(how string, pieces ...string) {
					e := inMemory(func(*http.Request) io.Reader { return &paced{slices.Clone(pieces)} })
					s.check(t, how, call(t, model(native(oneRetry), e)))
				}
				bytes := make([]string, len(s.body))
				for at := range len(s.body) + 1 {
					// The long line's middle is all alike, and is sampled.
					if s.output != longLine || at < 50 || len(s.body)-at < 100 || at%4099 == 0 {
						try(fmt.Sprint("split at ", at), s.body[:at], s.body[at:])
					}
					if at < len(s.body) {
						bytes[at] = s.body[at : at+1]
					}
				}
				try("byte by byte", bytes...)
				time.Sleep(time.Minute) // for released bodies to drain
			})
		})
	}
}

func stockOpenAI(t testing.TB) func(config string) (*sandbox.Plugin, error) {
	t.Helper()
	box, err := sandbox.New(t.Context(), sandbox.Options{CacheDir: wasmtest.CacheDir(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { box.Close(context.Background()) })
	module, err := box.Load(t.Context(), "stock", plugins.Stock())
	if err != nil {
		t.Fatal(err)
	}
	return func(config string) (*sandbox.Plugin, error) {
		return module.Bind(sandbox.Binding{Kind: abi.KindProvider, Name: "openai", Config: config})
	}
}

func TestThroughWasm(t *testing.T) {
	bind := stockOpenAI(t)
	plugin, err := bind(oneRetry)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range streams {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			e := loopback(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+secret || gjson.GetBytes(body, "model").Str != "m" {
					t.Errorf("got %s %s with %s", r.Method, r.URL, body)
				}
				for line := range strings.Lines(s.body) {
					fmt.Fprint(w, line)
					w.(http.Flusher).Flush()
				}
			})
			s.check(t, "Wasm", call(t, model(plugin, e)))
		})
	}
	for config, words := range map[string]string{
		`{}`:                             "model",
		`{"model":"m","max_token":1}`:    "max_token",
		`{"model":"m","max_retries":-1}`: "max_retries",
		`{"model":"m","extra_body":{"stream":false}}`: "stream",
	} {
		if _, err := bind(config); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("config %s: %v", config, err)
		}
	}
}

func TestRetriesVoidTheTextBeforeEachRequest(t *testing.T) {
	var requests atomic.Int32
	e := loopback(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Retry-After-Ms", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			fmt.Fprint(w, content("Void. ")+calling(addOne))
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, content("Kept.")+stop)
		}
	})
	got := call(t, model(native(`{"model":"m"}`), e))
	if got.err != nil || got.output() != "Kept." || len(got.Parts) != 1 || got.resends != 2 || requests.Load() != 3 {
		t.Errorf("got %+v after %d requests", got, requests.Load())
	}
}

// The host shortens a message after masking it, so no length of body may leave a piece of a key.
func TestQuotedBodyIsMaskedBeforeItIsCut(t *testing.T) {
	key := "ghp_" + strings.Repeat("A1B2", 9)
	for padding := 0; padding < 1200; padding += 13 {
		body := `{"msg":"` + strings.Repeat(" ", padding) + key + `"}`
		got := call(t, model(native(oneRetry), reads(body)))
		wantError(t, got.err, api.CodeUpstreamFailed, `{"msg":"`)
		if strings.Contains(got.err.Error(), "ghp_") || got.masks() != 1 || got.resends != 0 {
			t.Fatalf("after %d spaces: %+v", padding, got)
		}
	}
}

func TestServerIsDown(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	got := call(t, model(native(`{"model":"m","max_retries":0}`), endpointAt(t, server.URL)))
	wantError(t, got.err, api.CodeUpstreamFailed, "running at the provider's url): could not connect")
}

func TestRedirectFailsTheCall(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	e := loopback(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	wantError(t, call(t, model(native(oneRetry), e)).err, api.CodeUpstreamFailed, "HTTP 307 (redirects are not followed")
}

func TestReasoningDetailsGoBackUnchangedOrNotAtAll(t *testing.T) {
	thought := func(s string) string { return `{"type":"reasoning.text", "text":"` + s + `","index":0}` }
	signature := func(s string) string { return `{"type":"reasoning.encrypted","data":"` + s + `"}` }
	for name, tc := range map[string]struct {
		details []string
		dropped bool
	}{
		"text":                  {details: []string{thought(`a\n\u00e9`), thought(""), thought(redact.Mask), `{"summary":"s"}`, signature("QUJD")}},
		"encrypted only":        {details: []string{signature("QUJD")}},
		"whole secret":          {details: []string{thought(secret), signature("QUJD")}, dropped: true},
		"secret in pieces":      {details: []string{thought(secret[:12]), thought(secret[12:])}, dropped: true},
		"secret as a signature": {details: []string{thought("a"), signature(secret)}, dropped: true},
	} {
		t.Run(name, func(t *testing.T) {
			var body string
			for _, detail := range tc.details {
				body += change(`{"reasoning_details":[` + detail + `]}`)
			}
			first := call(t, model(native(oneRetry), reads(body+calling(addOne)+stop)))
			if stored := string(first.Parts[0].Opaque); first.err != nil || strings.Contains(stored, secret[:12]) {
				t.Fatalf("stored %q, %v", stored, first.err)
			}

			var sent []byte
			next := new(record).modelCall()
			next.Turn.Messages = append(next.Turn.Messages, abi.Message{Role: abi.RoleAssistant, Parts: first.Parts})
			m := model(native(oneRetry), inMemory(func(r *http.Request) io.Reader {
				sent, _ = io.ReadAll(r.Body)
				return strings.NewReader(stop)
			}))
			if _, err := m.Call(t.Context(), next); err != nil {
				t.Fatal(err)
			}
			want, masks := "["+strings.Join(tc.details, ",")+"]", 0
			if tc.dropped {
				want, masks = "", 1
			}
			if got := gjson.GetBytes(sent, "messages.1.reasoning_details").Raw; got != want || first.masks() != masks {
				t.Errorf("sent %s with %d masks, want %s", got, first.masks(), want)
			}
		})
	}
}

func BenchmarkModelCall(b *testing.B) {
	plugin, err := stockOpenAI(b)(oneRetry)
	if err != nil {
		b.Fatal(err)
	}
	for _, chunks := range []int{1, 1000} {
		body := strings.Repeat(content("word "), chunks) + stop
		e := loopback(b, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		for name, p := range map[string]effect.Plugin{"native": native(oneRetry), "wasm": plugin} {
			b.Run(fmt.Sprint(name, "/", chunks), func(b *testing.B) {
				for b.Loop() {
					if got := call(b, model(p, e)); got.err != nil {
						b.Fatal(got.err)
					}
				}
			})
		}
	}
}
