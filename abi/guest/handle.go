package guest

import (
	"errors"

	"github.com/holdfast/holdfast/abi"
)

// Handle answers one request as a module that holds these plugins would. The
// Wasm exports call it, and a native test may too.
func Handle(req *abi.Request, host Host, plugins ...Plugin) *abi.Reply {
	reply, err := dispatch(req, &Call{Config: req.Config, host: host}, plugins)
	if err == nil {
		return reply
	}
	code := abi.Internal
	if coded, ok := errors.AsType[*abi.Error](err); ok {
		code = coded.Code
	}
	return &abi.Reply{Error: &abi.Error{Code: code, Message: err.Error()}}
}

func dispatch(req *abi.Request, call *Call, plugins []Plugin) (*abi.Reply, error) {
	var kind abi.Kind
	switch req.Op {
	case abi.OpDescribe:
		return &abi.Reply{Describe: describe(plugins)}, nil
	case abi.OpDecode, abi.OpEncode, abi.OpDeliver, abi.OpRender:
		kind = abi.KindAdapter
	case abi.OpStep:
		kind = abi.KindProvider
	case abi.OpOpen, abi.OpCommit, abi.OpGet, abi.OpScan:
		kind = abi.KindLedger
	default:
		return nil, abi.Errorf(abi.Unsupported, "this plugin's SDK does not know the operation %q", req.Op)
	}
	for _, p := range plugins {
		if p.Name == req.Plugin && p.kind() == kind {
			return p.handle(req, call)
		}
	}
	return nil, abi.Errorf(abi.Unsupported, "this module has no %s named %q", kind, req.Plugin)
}

func (p Plugin) handle(req *abi.Request, call *Call) (reply *abi.Reply, err error) {
	reply = new(abi.Reply)
	deliverer, delivers := p.Adapter.(Deliverer)
	renderer, renders := p.Adapter.(Renderer)
	switch {
	case req.Op == abi.OpDeliver && !delivers, req.Op == abi.OpRender && !renders:
		err = abi.Errorf(abi.Unsupported, "adapter %q does not %s", p.Name, req.Op)
	case req.Op == abi.OpDeliver && req.Deliver != nil:
		reply.Deliver, err = deliverer.Deliver(call, req.Deliver)
	case req.Op == abi.OpRender && req.Render != nil:
		reply.Render, err = renderer.Render(call, req.Render)
	case req.Op == abi.OpDecode && req.Decode != nil:
		reply.Decode, err = p.Adapter.Decode(call, req.Decode)
	case req.Op == abi.OpEncode && req.Encode != nil:
		reply.Encode, err = p.Adapter.Encode(call, req.Encode)
	case req.Op == abi.OpStep && req.Step != nil:
		reply.Step, err = p.Provider.Step(call, req.Step)
	case req.Op == abi.OpOpen:
		reply.Open, err = p.Ledger.Open(call)
	case req.Op == abi.OpCommit && req.Commit != nil:
		reply.Commit, err = p.Ledger.Commit(call, req.Commit)
	case req.Op == abi.OpGet && req.Get != nil:
		reply.Get, err = p.Ledger.Get(call, req.Get)
	case req.Op == abi.OpScan && req.Scan != nil:
		reply.Scan, err = p.Ledger.Scan(call, req.Scan)
	default:
		err = abi.Errorf(abi.Invalid, "the request has no %q field", req.Op)
	}
	return reply, err
}

func describe(plugins []Plugin) *abi.Manifest {
	m := &abi.Manifest{ABI: abi.Version}
	for _, p := range plugins {
		m.Plugins = append(m.Plugins, abi.PluginInfo{
			Kind: p.kind(), Name: p.Name, Version: p.Version,
			ConfigSchema: p.ConfigSchema, Capabilities: p.Capabilities, Features: p.features(),
		})
	}
	return m
}
