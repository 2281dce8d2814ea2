package sandbox

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestMalformedDirectReply(t *testing.T) {
	actions := func(count uint32, body []byte) []byte {
		return append(msgp.AppendArrayHeader([]byte("\x81\xa4step\x81\xa7actions"), count), body...)
	}
	outside := wasmtest.Const32(1 << 30)
	hostCall := func(args ...[]byte) []byte {
		return append(slices.Concat(args...), wasmtest.OpCall, 0, wasmtest.OpUnreachable)
	}
	for name, c := range map[string]struct {
		stub stub
		want string
	}{
		"empty":           {stub{}, "malformed"},
		"JSON":            {stub{Reply: []byte(`{"step":{}}`)}, "malformed"},
		"wrong type":      {stub{Reply: pack(object{"step": "done"})}, "malformed"},
		"wrong field":     {stub{Reply: pack(object{"get": object{}})}, `neither "error" nor "step"`},
		"trailing bytes":  {stub{Reply: append(pack(object{"step": object{}}), 0)}, "1 bytes follow"},
		"false length":    {stub{Reply: actions(250_000, nil)}, "malformed"},
		"huge length":     {stub{Reply: actions(1<<32-1, nil)}, "limits.plugin_memory"},
		"many elements":   {stub{Reply: actions(300_000, bytes.Repeat([]byte{0x80}, 300_000))}, "limits.plugin_memory"},
		"deep":            {stub{Reply: slices.Concat([]byte("\x81\xa1x"), bytes.Repeat([]byte{0x91}, 1000), []byte{0})}, "nested"},
		"reply outside":   {stub{Body: wasmtest.Span(1<<30, 10)}, "reply outside its memory"},
		"request outside": {stub{Body: hostCall(outside, wasmtest.Const32(1), wasmtest.Const32(0), wasmtest.Const32(0))}, "request outside its memory"},
		"buffer outside":  {stub{Body: hostCall(wasmtest.Const32(0), wasmtest.Const32(1), outside, wasmtest.Const32(999))}, "buffer outside its memory"},
	} {
		t.Run(name, func(t *testing.T) {
			p := provider(t, load(t, c.stub.Wasm(), Options{MaxMemory: 16 << 20}))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := p.Call(t.Context(), "a", stepRequest(""))
			runtime.ReadMemStats(&after)
			wantError(t, err, "provider stub (test.wasm): step: ", c.want)
			wantCode(t, err, "")
			if spent := after.TotalAlloc - before.TotalAlloc; spent > 4<<20 {
				t.Errorf("the call allocated %d bytes", spent)
			}
		})
	}
}

func TestMalformedExtismReply(t *testing.T) {
	p := provider(t, load(t, build(t, extismGuestPath), Options{}))
	for _, c := range []struct{ task, want string }{
		{`raw `, "malformed"},
		{`raw {"step":`, "malformed"},
		{`raw {"step":{}} {}`, "malformed"},
		{`raw {"step":{"state":"not base64"}}`, "malformed"},
		{`raw null`, `neither "error" nor "step"`},
		{`raw {"Step":{}}`, `neither "error" nor "step"`},
		{`raw {"x":` + strings.Repeat("[", 100), "nested"},
	} {
		_, err := p.Call(t.Context(), "a", stepRequest(c.task))
		wantError(t, err, c.want)
		wantCode(t, err, "")
	}
}

func TestElementLimitCountsAllArrays(t *testing.T) {
	message := &abi.Reply{Decode: &abi.Decoded{Reply: &abi.ClientReply{Tools: make([]abi.Tool, 2)}}, Get: &abi.Page{Entries: make([]abi.Entry, 3)}}
	for _, c := range []codec{msgpackCodec{}, jsonCodec{}} {
		data, err := c.encode(nil, message)
		must(t, err)
		must(t, c.decode(data, new(abi.Reply), 5))
		wantError(t, c.decode(data, new(abi.Reply), 4), "limits.plugin_memory")
	}
}

// FuzzDecode gives both decoders anything, as each message that a plugin sends.
func FuzzDecode(f *testing.F) {
	type message interface {
		msgp.Marshaler
		msgp.Unmarshaler
	}
	const maxElements = 1000
	codecs := []codec{msgpackCodec{}, jsonCodec{}}
	for _, seed := range []message{
		&abi.Reply{Describe: &abi.Manifest{Plugins: []abi.PluginInfo{{Kind: abi.KindLedger, Capabilities: []abi.Capability{abi.CapSQL}}}}},
		&abi.Reply{Step: &abi.StepResult{State: []byte{0}, Actions: []abi.Action{{Delta: &abi.Delta{}, Request: &abi.HTTPRequest{Headers: []abi.Header{{}}}}}}},
		&abi.Reply{Get: &abi.Page{Entries: []abi.Entry{{Key: []byte("k"), Version: 1}}}, Decode: &abi.Decoded{Reply: &abi.ClientReply{Tools: []abi.Tool{{}}}}},
		&abi.HostRequest{SQL: &abi.SQL{Statements: []abi.Statement{{Args: []abi.Value{{Int: 1}}}}}, Files: &abi.Files{Ops: []abi.FileOp{{Size: 1}}}},
	} {
		for _, c := range codecs {
			data, err := c.encode(nil, seed)
			must(f, err)
			f.Add(data)
		}
	}
	f.Add(msgp.AppendArrayHeader([]byte("\x81\xa4step\x81\xa7actions"), 1<<20))
	f.Add(msgp.AppendBytesHeader(slices.Clone(stateOnly), 1<<30))

	f.Fuzz(func(t *testing.T, data []byte) {
		for _, c := range codecs {
			for _, pair := range [][2]message{{new(abi.Reply), new(abi.Reply)}, {new(abi.HostRequest), new(abi.HostRequest)}} {
				var err error
				spent := wasmtest.Allocated(func() { err = c.decode(data, pair[0], maxElements) })
				if spent > 8<<20+64*uint64(len(data)) {
					t.Fatalf("%T allocated %d bytes for %d", c, spent, len(data))
				}
				if err == nil {
					again, err := c.encode(nil, pair[0])
					must(t, err)
					must(t, c.decode(again, pair[1], 2*maxElements))
				}
			}
		}
	})
}
