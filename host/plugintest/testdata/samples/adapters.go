package main

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/mcp"
)

// An adapter is the stock one, with changes to what it returns.
type adapter struct {
	listed  func([]abi.Tool)
	decoded func(*abi.ToolCall, *abi.Decoded)
	encoded func(*abi.Encode, *abi.ClientReply) error
}

func (a adapter) Decode(call *guest.Call, d *abi.Decode) (*abi.Decoded, error) {
	decoded, err := mcp.Plugin().Adapter.Decode(call, d)
	switch {
	case d.ListTools && a.listed != nil:
		a.listed(decoded.Reply.Tools)
	case d.Call != nil && a.decoded != nil:
		a.decoded(d.Call, decoded)
	}
	return decoded, err
}

func (a adapter) Encode(call *guest.Call, e *abi.Encode) (*abi.ClientReply, error) {
	reply, err := mcp.Plugin().Adapter.Encode(call, e)
	if a.encoded != nil {
		err = a.encoded(e, reply)
	}
	return reply, err
}

func adapters() (all []guest.Plugin) {
	var lastTool string
	for name, a := range map[string]adapter{
		"tool-in-state": {
			decoded: func(c *abi.ToolCall, d *abi.Decoded) { d.State = []byte(c.Name) },
			encoded: func(e *abi.Encode, r *abi.ClientReply) error { r.Text = string(e.State); return nil },
		},

		"tool-in-memory": {
			decoded: func(c *abi.ToolCall, _ *abi.Decoded) { lastTool = c.Name },
			encoded: func(_ *abi.Encode, r *abi.ClientReply) error { r.Text = lastTool; return nil },
		},
		"asks-for-token": {listed: func(t []abi.Tool) { t[0].Schema = `{"type": "object", "properties": {"access_token": {}}}` }},
		"array-schema":   {listed: func(t []abi.Tool) { t[0].Schema = `{"type": "array"}` }},
		"same-names":     {listed: func(t []abi.Tool) { t[1].Name = t[0].Name }},
		"both-answers":   {decoded: func(_ *abi.ToolCall, d *abi.Decoded) { d.Reply = &abi.ClientReply{Text: "Working."} }},
		"own-command":    {decoded: func(_ *abi.ToolCall, d *abi.Decoded) { *d = abi.Decoded{Command: &abi.Command{Kind: "seal"}} }},
		"any-tool": {decoded: func(_ *abi.ToolCall, d *abi.Decoded) {
			*d = abi.Decoded{Command: &abi.Command{Kind: abi.CommandPending}}
		}},
		"trusts-arguments": {decoded: func(_ *abi.ToolCall, d *abi.Decoded) { d.Command.WaitMillis = 1 }},
		"hides-refusals":   {encoded: func(_ *abi.Encode, r *abi.ClientReply) error { r.IsError = false; return nil }},
		"pastes-json": {encoded: func(_ *abi.Encode, r *abi.ClientReply) error {
			r.Structured = `{"text":"` + r.Text + `"}`
			return nil
		}},
		"knows-few-states": {encoded: func(e *abi.Encode, _ *abi.ClientReply) error {
			if e.Run != nil && e.Run.State == "paused" {
				return abi.Errorf(abi.Internal, "unexpected state")
			}
			return nil
		}},
	} {
		all = append(all, guest.Plugin{Name: name, Version: "1", Adapter: a})
	}
	return all
}
