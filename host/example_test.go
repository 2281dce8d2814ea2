package host_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// openScratch opens a host with the built-in echo agent, on data that stop removes.
func openScratch(opts host.Options) (h *host.Host, stop func()) {
	dir, err := os.MkdirTemp("", "holdfast")
	check(err)
	cfg := config.Default()
	cfg.DataDir = dir
	h, err = host.Open(context.Background(), cfg, opts)
	check(err)
	return h, func() { check(errors.Join(h.Close(context.Background()), os.RemoveAll(dir))) }
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "holdfast")
	check(err)
	defer os.RemoveAll(dir)

	h, err := host.Open(ctx, config.Config{
		DataDir:   dir,
		Secrets:   map[string]config.Secret{"db": {Value: "hunter2-hunter2"}},
		Providers: map[string]config.Provider{"echo": {Plugin: config.Plugin{Source: "echo"}}},
		Agents:    map[string]config.Agent{"helper": {Provider: "echo"}},
	}, host.Options{})
	check(err)
	defer h.Close(ctx)

	c := h.As(api.Caller{Tenant: "acme", Subject: "billing", Role: api.RoleClient})
	sub := api.Submission{Key: "order-17", Agent: "helper", Task: "Log in with hunter2-hunter2."}
	run, err := c.Submit(ctx, sub)
	check(err)
	run, err = c.Wait(ctx, run.ID)
	check(err)
	fmt.Println(run.State, run.Output)

	again, err := c.Submit(ctx, sub)
	check(err)
	fmt.Println("replayed:", again.Replayed, "same run:", again.ID == run.ID)
	// Output:
	// succeeded Log in with [REDACTED].
	// replayed: true same run: true
}

func ExampleClient_Events() {
	ctx := context.Background()
	h, stop := openScratch(host.Options{})
	defer stop()
	c := h.As(api.Caller{Tenant: "acme", Subject: "billing", Role: api.RoleClient})
	run, err := c.Submit(ctx, api.Submission{Key: "1", Agent: "echo", Task: "hello"})
	check(err)

	for event, err := range c.Events(ctx, run.ID, 0) {
		check(err)
		fmt.Printf("%d %s %q\n", event.Offset, event.Type, event.Text)
	}
	// Output:
	// 1 admitted "hello"
	// 2 started ""
	// 3 model_called ""
	// 4 text "hello"
	// 5 model_replied ""
	// 6 succeeded ""
}

func ExampleClient_Seal() {
	ctx := context.Background()
	h, stop := openScratch(host.Options{})
	defer stop()
	c := h.As(api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleOperator})

	_, err := c.Fork(ctx, "echo", api.NewFork{Name: "echo-2"})
	check(err)
	_, err = c.Seal(ctx, "echo", api.NewSeal{Reason: "replaced"})
	check(err)
	_, err = c.Submit(ctx, api.Submission{Key: "1", Agent: "echo-2", Task: "hello"})
	fmt.Println(api.CodeOf(err))
	// Output: agent_sealed
}

func ExampleOptions_hooks() {
	h, stop := openScratch(host.Options{
		Authenticate: func(r *http.Request) (api.Caller, error) {
			// Here a proxy in front has checked the user already.
			user := r.Header.Get("X-Forwarded-User")
			if user == "" {
				return api.Caller{}, errors.New("sign in first")
			}
			return api.Caller{Tenant: "acme", Subject: user, Role: api.RoleClient}, nil
		},
		Authorize: func(_ context.Context, a api.Access) error {
			if a.Caller.Subject == "auditor" && a.Action != api.ActionRead {
				return errors.New("auditors only read")
			}
			return nil
		},
		Admit: func(_ context.Context, _ api.Caller, sub api.Submission) error {
			if strings.Contains(sub.Task, "payroll") {
				return api.Errorf(api.CodeAdmissionRefused, "payroll is out of bounds")
			}
			return nil
		},
	})
	defer stop()

	post := func(user, task string) int {
		r := httptest.NewRequest(http.MethodPost, "/v1/runs", strings.NewReader(`{"agent": "echo", "task": "`+task+`"}`))
		r.Header.Set("X-Forwarded-User", user)
		r.Header.Set("Idempotency-Key", task)
		w := httptest.NewRecorder()
		h.Handler().ServeHTTP(w, r)
		return w.Code
	}
	fmt.Println(post("", "hello"), post("auditor", "hello"), post("clerk", "payroll"), post("clerk", "hello"))
	// Output: 401 403 403 201
}

func ExampleNewTool() {
	type order struct {
		SKU   string `json:"sku" jsonschema:"the item's stock code"`
		Count int    `json:"count"`
	}
	place := host.NewTool(host.ToolSpec{Name: "place_order", Description: "Order an item.", Effect: "keyed"},
		func(_ context.Context, call *host.Call, o order) (string, error) {
			// Pass call.Key on, so that a call that is sent again places no second order.
			return fmt.Sprintf("ordered %d of %s for %s", o.Count, o.SKU, call.Caller.Tenant), nil
		})
	h, stop := openScratch(host.Options{Tools: []host.Tool{place}})
	defer stop()

	agent, err := h.AddAgent(context.Background(), "acme", "buyer", config.Agent{Provider: "echo", Tools: []string{"place_order"}})
	check(err)
	fmt.Println(agent.Name, "writes:", agent.Writes)
	// Output: buyer writes: true
}

func ExampleClient_Thread() {
	ctx := context.Background()
	h, stop := openScratch(host.Options{})
	defer stop()

	c := h.As(api.Caller{Tenant: "acme", Subject: "desk", Role: api.RoleClient})
	var last api.Run
	for _, task := range []string{"My order is late.", "It was number 17."} {
		run, err := c.Submit(ctx, api.Submission{Key: task, Agent: "echo", Thread: "ticket-4", Task: task})
		check(err)
		last = run
	}
	_, err := c.Wait(ctx, last.ID)
	check(err)
	thread, err := c.Thread(ctx, "ticket-4")
	check(err)
	fmt.Println(thread.Runs, "runs; idle:", thread.Current == "")
	// Output: 2 runs; idle: true
}
