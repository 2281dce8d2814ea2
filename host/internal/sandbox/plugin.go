package sandbox

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/stack"
)

// A Plugin is one of a module's plugins, bound to its config and grant.
type Plugin struct {
	module *Module
	info   abi.PluginInfo
	config string
	grant  *Grant
	pool   *pool
	logger *slog.Logger
	name   string // for messages
	family string // the same for every binding of the same code
}

// Info is how the plugin describes itself.
func (p *Plugin) Info() abi.PluginInfo { return p.info }

// Digest is that of the plugin's module.
func (p *Plugin) Digest() string { return p.module.Digest() }

// Call sends a request, after filling in its Plugin and Config. If the error is
// nil, the reply's field for req.Op is not.
//
// An adapter or provider runs on an instance that serves only this tenant; for a
// ledger the tenant is ignored. The context ends the wait for an instance, but
// only the time limit and [Sandbox.Close] interrupt a running one.
//
// Errors are redacted. One unwraps to [*abi.Error] only if the plugin returned it.
func (p *Plugin) Call(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error) {
	s := p.module.sandbox
	req.Plugin, req.Config = p.info.Name, p.config
	reply, err := p.call(ctx, tenant, req)
	if err == nil {
		err = s.checkReply(tenant, req.Op, reply)
	}
	if err != nil {
		return nil, s.errorf("%s: %s: %w", p.name, req.Op, err)
	}
	return reply, nil
}

func (p *Plugin) call(ctx context.Context, tenant string, req *abi.Request) (*abi.Reply, error) {
	s := p.module.sandbox
	if err := s.beginCall(p); err != nil {
		return nil, err
	}
	defer s.endCall(p)

	if p.info.Kind == abi.KindLedger {
		tenant = ""
	}
	slot, err := p.pool.acquire(ctx, laneKey{p, tenant})
	if err != nil {
		return nil, err
	}
	defer p.pool.release(slot)
	stack.Reserve()

	if slot.instance == nil {
		logger := p.logger
		if tenant != "" {
			logger = logger.With("tenant", tenant)
		}
		if slot.instance, err = s.start(p.module.program, logger); err != nil {
			return nil, err
		}
		slot.instance.output.tenant = tenant
	}
	// Only a ledger that lives in its instance is left a stopped one.
	if err := slot.instance.err(); err != nil && s.ctx.Err() == nil {
		return nil, fmt.Errorf("all that it stored was lost with its only instance, when %w; restart the host to begin again empty", err)
	}
	return slot.instance.call(ctx, req, p.grant)
}

// checkReply returns the plugin's own error, or one for a reply without the
// operation's field.
func (s *Sandbox) checkReply(tenant string, op abi.Op, reply *abi.Reply) error {
	if reply.Error != nil {
		code := reply.Error.Code
		switch code {
		case abi.Unsupported, abi.Invalid, abi.Denied, abi.TooLarge, abi.Unavailable:
		default:
			code = abi.Internal
		}
		return &abi.Error{Code: code, Message: cut(s.redact(tenant, reply.Error.Message), maxErrorBytes)}
	}
	if !reply.Answers(op) {
		return fmt.Errorf(`its reply is malformed: it has neither "error" nor %q`, op)
	}
	return nil
}
