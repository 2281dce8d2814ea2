package host_test

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
)

// estimate is what a call holds while it runs, and what it costs if its provider gives no count.
const estimate = 1000

// prepaid is a meter that is exact by the key. A real one keeps these in a
// database, and makes each method one transaction.
type prepaid struct {
	mu      sync.Mutex
	balance map[string]int64 // by tenant
	held    map[string]int64 // by key
	ended   map[string]bool  // by key
}

func (p *prepaid) Reserve(_ context.Context, call api.ModelCall) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch tenant := call.Origin.Caller.Tenant; {
	case call.Credential == api.FromVault: // the tenant pays its provider itself
	case p.ended[call.Key] || p.held[call.Key] > 0: // from a host that has died
		return errors.New("the key has been used")
	case p.balance[tenant] < estimate:
		return api.Errorf(api.CodeUsageRefused, "%d tokens are left; buy more", p.balance[tenant])
	default:
		p.balance[tenant] -= estimate
		p.held[call.Key] = estimate
	}
	return nil
}

func (p *prepaid) Settle(_ context.Context, call api.ModelCall, tokens api.Tokens) error {
	if tokens.Unknown {
		return p.end(call, estimate)
	}
	return p.end(call, tokens.Input+tokens.Output)
}

func (p *prepaid) Release(_ context.Context, call api.ModelCall) error { return p.end(call, 0) }

// end changes no balance for a key that holds nothing, so a repeat does no harm.
func (p *prepaid) end(call api.ModelCall, cost int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held, ok := p.held[call.Key]; ok {
		p.balance[call.Origin.Caller.Tenant] += held - cost
	}
	delete(p.held, call.Key)
	p.ended[call.Key] = true
	return nil
}

func ExampleOptions_usage() {
	ctx := context.Background()
	meter := &prepaid{balance: map[string]int64{"acme": 1500}, held: map[string]int64{}, ended: map[string]bool{}}
	h, stop := openScratch(host.Options{Usage: meter})
	defer stop()

	// The echo provider reports no tokens, so a call costs the estimate.
	c := h.As(api.Caller{Tenant: "acme", Subject: "billing", Role: api.RoleClient})
	for _, key := range []string{"first", "second"} {
		run, err := c.Submit(ctx, api.Submission{Key: key, Agent: "echo", Task: "hello"})
		check(err)
		run, err = c.Wait(ctx, run.ID)
		check(err)
		if fmt.Println(key, run.State); run.Error != nil {
			fmt.Println(run.Error.Code, run.Error.Message)
		}
	}
	// Output:
	// first succeeded
	// second failed
	// usage_refused the model call was refused: 500 tokens are left; buy more
}
