package sdkcheck

import (
	"context"
	"iter"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// A greeter is an agent on the official SDK's server. It asks for a name, and then greets it.
type greeter struct{ tasks atomic.Int64 }

func (g *greeter) Execute(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if ec.StoredTask == nil {
			g.tasks.Add(1)
			question := a2a.NewMessageForTask(a2a.MessageRoleAgent, ec, a2a.NewTextPart("Whom?"))
			_ = yield(a2a.NewSubmittedTask(ec, ec.Message), nil) && yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateInputRequired, question), nil)
			return
		}
		first := a2a.NewArtifactEvent(ec, a2a.NewTextPart("Hello, "))
		_ = yield(first, nil) && yield(a2a.NewArtifactUpdateEvent(ec, first.Artifact.ID, ec.Message.Parts...), nil) &&
			yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateCompleted, nil), nil)
	}
}

func (*greeter) Cancel(_ context.Context, ec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(ec, a2a.TaskStateCanceled, nil), nil)
	}
}

func TestTheA2AProviderAgainstTheOfficialServer(t *testing.T) {
	t.Parallel()
	g, mux := new(greeter), http.NewServeMux()
	mux.Handle("/invoke", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(g)))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{Name: "greeter", Version: "1"}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	h, err := host.Open(t.Context(), config.Config{
		DataDir: t.TempDir(), Agents: map[string]config.Agent{"far": {Provider: "far"}},
		Providers: map[string]config.Provider{"far": {
			Plugin: config.Plugin{Source: "a2a", Config: map[string]any{"path": "/invoke"}}, Endpoint: config.Endpoint{URL: server.URL},
		}},
	}, host.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, h.Close(context.Background())) })
	c := h.As(api.Caller{Tenant: "acme", Subject: "app", Role: api.RoleClient})
	settled := func(run api.Run, err error) api.Run {
		t.Helper()
		for check(t, err); run.State.Active() || run.Remote != nil && run.Remote.State == api.RemoteStopping; check(t, err) {
			run, err = c.Wait(t.Context(), run.ID)
		}
		return run
	}

	run := settled(c.Submit(t.Context(), api.Submission{Key: "1", Agent: "far", Task: "Greet.", Thread: "t", Context: []byte(`{"n":1}`)}))
	if run.Question == nil || run.Question.Text != "Whom?" {
		t.Fatalf("got %+v, %v", run, run.Error)
	}
	if run = settled(c.Answer(t.Context(), run.ID, api.Answer{Text: "world"})); run.Output != "Hello, world" {
		t.Fatalf("got %+v, %v", run, run.Error)
	}
	run = settled(c.Submit(t.Context(), api.Submission{Key: "2", Agent: "far", Task: "Greet again."}))
	if run = settled(c.Cancel(t.Context(), run.ID)); run.Remote.State != api.RemoteCancelled || g.tasks.Load() != 2 {
		t.Fatalf("got %+v, after %d tasks", run.Remote, g.tasks.Load())
	}
}
