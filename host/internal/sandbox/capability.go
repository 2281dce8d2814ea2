package sandbox

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/abi"
)

// A Grant lets a ledger use one capability.
type Grant struct {
	Capability abi.Capability
	// Begin is called at most once in a plugin call, at its first use of the
	// capability. The context is the caller's, and also ends when the sandbox closes.
	Begin func(context.Context) Session
}

// A Session serves a capability for the rest of one plugin call.
type Session interface {
	// Handle gets only requests for the granted capability, otherwise as the
	// plugin wrote them: the capability's own field may be nil.
	Handle(*abi.HostRequest) *abi.HostReply
	// End runs when the plugin call ends, however it ends.
	End()
}

// access is what one plugin call may reach.
type access struct {
	ctx     context.Context
	grant   *Grant
	session Session
	cancel  context.CancelFunc
}

func (a *access) end() {
	if a.session != nil {
		a.session.End()
	}
	if a.cancel != nil {
		a.cancel()
	}
	*a = access{}
}

// serve answers a guest's encoded request, and leaves the reply in in.hostReply.
func (in *instance) serve(data []byte) {
	var req abi.HostRequest
	var reply *abi.HostReply
	err := in.codec.decode(data, &req, in.maxElements())
	if err != nil {
		reply = &abi.HostReply{Error: abi.Errorf(abi.Invalid, "the request to the host is malformed: %v", err)}
	} else {
		reply = in.answer(&req)
	}
	if in.hostReply, err = in.codec.encode(in.hostReply, reply); err != nil {
		in.abort(fmt.Errorf("encoding the host's reply: %w", err))
	}
}

func (in *instance) answer(req *abi.HostRequest) *abi.HostReply {
	switch grant := in.access.grant; {
	case req.Capability == abi.CapLog && req.Log == nil:
		return &abi.HostReply{Error: abi.Errorf(abi.Invalid, `the request has no "log" field`)}
	case req.Capability == abi.CapLog:
		in.output.log(slog.Level(req.Log.Level), req.Log.Message)
		return &abi.HostReply{}
	case grant != nil && grant.Capability == req.Capability:
		return in.useGrant(req)
	}
	return &abi.HostReply{Error: refusal(req.Capability)}
}

// useGrant stops the clock: a slow disk is not the plugin's fault.
func (in *instance) useGrant(req *abi.HostRequest) *abi.HostReply {
	defer in.arm(in.timeLeft())
	if err := in.err(); err != nil {
		in.abort(err)
	}
	a := &in.access
	if a.session == nil {
		a.ctx, a.cancel = in.sandbox.untilClose(a.ctx)
		a.session = a.grant.Begin(a.ctx)
	}
	return a.session.Handle(req)
}

// refusal is the error for a capability that a plugin does not have.
func refusal(c abi.Capability) *abi.Error {
	if c == abi.CapSQL || c == abi.CapFiles {
		return abi.Errorf(abi.Denied, "the capability %s is not granted", c)
	}
	return abi.Errorf(abi.Unsupported, "this host does not support the capability %s", c)
}
