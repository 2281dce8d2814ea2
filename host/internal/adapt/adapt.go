// Package adapt is what the MCP door and the HTTP door share: it takes a
// request through an adapter, and carries out the adapter's command as the
// authenticated caller.
package adapt

import (
	"context"
	"log/slog"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
)

// Options are what a door is made of.
type Options struct {
	Service *service.Service
	Catalog *catalog.Live
	Limits  config.Limits
	Secrets *redact.Source
	Logger  *slog.Logger
}

// An Exchange is one request to an adapter.
type Exchange struct {
	Options
	server.Visit
	// Ctx ends when the client hangs up, which ends a wait and nothing more.
	Ctx context.Context
	// Agent has no name unless the client is bound to one. Policy is set if the
	// binding is to one policy of that agent.
	Agent  abi.Agent
	Policy string
	// Tracked lists the runs that it admits as pending.
	Tracked bool
}

// Decode returns either a command or a reply.
func (x *Exchange) Decode(d *abi.Decode) (*abi.Decoded, error) {
	d.Agent = x.Agent
	reply, err := x.ask(&abi.Request{Op: abi.OpDecode, Decode: d})
	switch {
	case err != nil:
		return nil, err
	case (reply.Decode.Command == nil) == (reply.Decode.Reply == nil):
		return nil, x.Fault("must decode a request into a command or a reply")
	}
	return reply.Decode, nil
}

// Encode has the adapter word an outcome.
func (x *Exchange) Encode(outcome *abi.Encode) (*abi.ClientReply, error) {
	reply, err := x.ask(&abi.Request{Op: abi.OpEncode, Encode: outcome})
	if err != nil {
		return nil, err
	}
	return reply.Encode, nil
}

func (x *Exchange) ask(req *abi.Request) (*abi.Reply, error) {
	reply, err := x.Adapter.Plugin.Call(x.Ctx, x.Caller.Tenant, req)
	if err == nil {
		return reply, nil
	}
	if closed := x.Service.Ready(); api.CodeOf(closed) == api.CodeShuttingDown {
		return nil, closed
	}
	return nil, api.Errorf(api.CodePluginFailed, "%v", err)
}

// Fault blames the adapter.
func (x *Exchange) Fault(fault string) error {
	return api.Errorf(api.CodePluginFailed, "adapter %q %s", x.Adapter.Plugin.Name(), fault)
}

// Refusal is the outcome of a command that ended with an error.
func (x *Exchange) Refusal(err error) *abi.Encode {
	public := x.Service.Public(x.Caller.Tenant, err)
	problem := catalog.ProblemOf(public)
	problem.Status = server.StatusOf(public.Code)
	return &abi.Encode{Problem: problem}
}

// Redactor is for all that an adapter returns, since it has seen the client's raw
// request. A run's text was masked by shape already, if its agent wants that.
func (x *Exchange) Redactor(outcome *abi.Encode) *redact.Redactor {
	if outcome != nil && (outcome.Run != nil || len(outcome.Runs)+len(outcome.Events) > 0) {
		return x.Secrets.For(x.Caller.Tenant).WithoutShapes()
	}
	return x.Secrets.For(x.Caller.Tenant)
}
