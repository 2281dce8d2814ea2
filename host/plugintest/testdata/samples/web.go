package main

import (
	"math/rand/v2"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// A web adapter is sound but for its changes. It streams the run of a POST, with numbered events.
type web struct {
	decoded   func(*abi.ClientRequest, *abi.ClientReply)
	encoded   func(*abi.Encode, *abi.ClientReply)
	delivered func(*abi.Deliver, *abi.HTTPRequest)
	rendered  func(abi.Binding, *abi.ClientFile)
}

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }

func (w web) Decode(_ *guest.Call, d *abi.Decode) (*abi.Decoded, error) {
	if d.HTTP == nil {
		return nil, abi.Errorf(abi.Unsupported, "not HTTP")
	}
	if d.HTTP.Method == "POST" { //nolint:usestdlibvars // net/http would double the module's size
		return &abi.Decoded{Command: &abi.Command{
			Kind: abi.CommandSubmit, Agent: d.Agent.Name, Key: d.HTTP.Header("x-id"), Task: string(d.HTTP.Body), ReplyTo: d.HTTP.Query, Stream: true,
		}}, nil
	}
	reply := &abi.ClientReply{HTTP: &abi.ClientResponse{Status: 405, Headers: []abi.Header{{Name: "Allow", Value: "POST"}}, Body: `{"error":1}`}}
	if w.decoded != nil {
		w.decoded(d.HTTP, reply)
	}
	return &abi.Decoded{Reply: reply}, nil
}

func (w web) Encode(_ *guest.Call, e *abi.Encode) (*abi.ClientReply, error) {
	reply := &abi.ClientReply{State: append(e.State, 0), HTTP: new(abi.ClientResponse)}
	if reply.HTTP.Events = []abi.Frame{{Data: []byte(strconv.Itoa(len(reply.State)))}}; e.Problem != nil {
		reply.HTTP.Status = e.Problem.Status
	}
	if w.encoded != nil {
		w.encoded(e, reply)
	}
	return reply, nil
}

func (w web) Deliver(_ *guest.Call, d *abi.Deliver) (*abi.HTTPRequest, error) {
	if d.Key == "" {
		return nil, abi.Errorf(abi.Invalid, "no key")
	}
	r := &abi.HTTPRequest{Method: "PUT", Headers: []abi.Header{{Name: "Content-Type", Value: "application/json"}}}
	if r.Body = []byte("[" + quote(d.ReplyTo) + "," + quote(d.Run.Output) + "]"); w.delivered != nil {
		w.delivered(d, r)
	}
	return r, nil
}

func (w web) Render(_ *guest.Call, r *abi.Render) (*abi.Rendered, error) { //nolint:unparam // guest.Renderer fixes the results
	rendered := new(abi.Rendered)
	for _, b := range r.Bindings {
		file := abi.ClientFile{Path: b.Name + ".json", Text: quote(b.Agent.Description)}
		if w.rendered != nil {
			w.rendered(b, &file)
		}
		rendered.Files = append(rendered.Files, file)
	}
	return rendered, nil
}

func webAdapters() (all []guest.Plugin) {
	var count int
	for name, w := range map[string]web{
		"web": {},

		"speaks-mcp":      {decoded: func(_ *abi.ClientRequest, r *abi.ClientReply) { *r = abi.ClientReply{Text: "No."} }},
		"redirects":       {decoded: func(_ *abi.ClientRequest, r *abi.ClientReply) { r.HTTP.Status = 302 }},
		"sets-cookie":     {decoded: func(_ *abi.ClientRequest, r *abi.ClientReply) { r.HTTP.Headers[0].Name = "Set-Cookie" }},
		"trusts-the-path": {decoded: func(c *abi.ClientRequest, _ *abi.ClientReply) { _ = c.Path[0] }},
		"pastes-output": {encoded: func(e *abi.Encode, r *abi.ClientReply) {
			if e.Run != nil {
				r.HTTP = &abi.ClientResponse{Body: `"` + e.Run.Output + `"`}
			}
		}},
		"ends-with-body": {encoded: func(e *abi.Encode, r *abi.ClientReply) {
			if !e.More {
				r.HTTP = &abi.ClientResponse{Body: "{}"}
			}
		}},
		"count-in-memory": {encoded: func(_ *abi.Encode, r *abi.ClientReply) { count++; r.HTTP.Events[0].Data = []byte(strconv.Itoa(count)) }},

		"delivers-anywhere": {delivered: func(d *abi.Deliver, r *abi.HTTPRequest) { r.Path = d.ReplyTo }},
		"delivers-a-key":    {delivered: func(_ *abi.Deliver, r *abi.HTTPRequest) { r.Headers[0].Name = "X-Api-Key" }},
		"pastes-delivery":   {delivered: func(d *abi.Deliver, r *abi.HTTPRequest) { r.Body = []byte(`"` + d.Run.Output + `"`) }},

		"climbs-out":     {rendered: func(_ abi.Binding, f *abi.ClientFile) { f.Path = "../" + f.Path }},
		"names-by-agent": {rendered: func(b abi.Binding, f *abi.ClientFile) { f.Path = b.Agent.Name }},
		"pastes-toml":    {rendered: func(b abi.Binding, f *abi.ClientFile) { f.Path, f.Text = "a.toml", "a = '''"+b.Agent.Description+"'''" }},
		"dates-files":    {rendered: func(_ abi.Binding, f *abi.ClientFile) { f.Text = strconv.Itoa(rand.Int()) }},
	} {
		all = append(all, guest.Plugin{Name: name, Version: "1", Features: []abi.Feature{abi.FeatureHTTP}, Adapter: w})
	}
	return all
}
