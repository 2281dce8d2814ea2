package main

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/internal/typeschema"
	"github.com/holdfast/holdfast/plugins/adapter/mcp"
	"github.com/holdfast/holdfast/plugins/ledger/memory"
	"github.com/holdfast/holdfast/plugins/ledger/sqlite"
	"github.com/holdfast/holdfast/plugins/provider/openai"
)

const referenceFile = "../../../docs/abi.md"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheSchemaIsCurrent(t *testing.T) {
	if !bytes.Equal(must(os.ReadFile(schemaFile)), must(generate())) {
		t.Error(`docs/abi.schema.json is stale: run "go generate ./abi/internal/schemagen"`)
	}
}

// checker returns a function that checks JSON against one of the published
// definitions. It also refuses the unknown fields that readers ignore, so that
// none can be missing from the schema or misspelt in an example.
func checker(t *testing.T) func(definition string, message []byte) error {
	t.Helper()
	closed := strings.ReplaceAll(string(must(os.ReadFile(schemaFile))), `"type": "object"`, `"type": "object", "additionalProperties": false`)
	compiler := jsonschema.NewCompiler()
	compiler.AssertContent()
	if err := compiler.AddResource("abi.json", must(jsonschema.UnmarshalJSON(strings.NewReader(closed)))); err != nil {
		t.Fatal(err)
	}
	return func(definition string, message []byte) error {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(message))
		if err != nil {
			return err
		}
		return must(compiler.Compile("abi.json#/$defs/" + definition)).Validate(value)
	}
}

func TestTheStockPluginsMessagesFit(t *testing.T) {
	check := checker(t)
	fits := func(definition string, message any) {
		text := must(json.Marshal(message))
		if err := check(definition, text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	plugins := []guest.Plugin{mcp.Plugin(), openai.Plugin(), memory.Plugin(), sqlite.Plugin()}
	host := func(request *abi.HostRequest) *abi.HostReply {
		fits("HostRequest", request)
		return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "the disk is full")}
	}
	var state []byte
	send := func(request abi.Request) *abi.Reply {
		if request.Step != nil {
			request.Plugin, request.Config, request.Step.State = "openai", `{"model": "small"}`, state
		}
		reply := guest.Handle(&request, host, plugins...)
		if reply.Step != nil {
			state = reply.Step.State
		}
		fits("Request", request)
		fits("Reply", reply)
		return reply
	}

	key := []byte{0, 0xff}
	commit := &abi.Commit{Txns: []abi.Txn{{Checks: []abi.Check{{Key: key}}, Puts: []abi.Put{{Key: key, Value: key}}}}}
	step := func(event abi.Event) abi.Request { return abi.Request{Op: abi.OpStep, Step: &abi.Step{Event: event}} }
	for _, request := range []abi.Request{
		{Op: abi.OpDescribe, Describe: &abi.Describe{ABI: abi.Version}},
		{Op: abi.OpDecode, Plugin: "mcp", Decode: &abi.Decode{ListTools: true}},
		{Op: abi.OpDecode, Plugin: "mcp", Decode: &abi.Decode{Call: &abi.ToolCall{Name: "run_agent", Arguments: `{"task": "hi"}`}}},
		{Op: abi.OpEncode, Plugin: "mcp", Encode: &abi.Encode{Run: &abi.Run{ID: "run_1", State: "succeeded", Output: "hi"}}},
		step(abi.Event{Kind: abi.EventStart, Turn: &abi.Turn{Messages: []abi.Message{{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: "hi"}}}}}}),
		step(abi.Event{Kind: abi.EventResponse, Response: &abi.Response{Status: 200, Headers: []abi.Header{{Name: "content-type", Value: "text/event-stream"}}}}),
		step(abi.Event{Kind: abi.EventFrames, Frames: []abi.Frame{
			{Data: []byte(`{"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}`)}, {Data: []byte("[DONE]")},
		}}),
		{Op: abi.OpOpen, Plugin: "memory"},
		{Op: abi.OpCommit, Plugin: "memory", Commit: commit},
		{Op: abi.OpGet, Plugin: "memory", Get: &abi.Get{Keys: [][]byte{key}}},
		{Op: abi.OpScan, Plugin: "memory", Scan: &abi.Scan{Limit: 1, Reverse: true}},
	} {
		if reply := send(request); !reply.Answers(request.Op) {
			t.Errorf("%s: %v", request.Op, reply.Error)
		}
	}
	if reply := send(abi.Request{Op: abi.OpCommit, Plugin: "sqlite", Commit: commit}); reply.Error == nil {
		t.Error("the host's error did not come back")
	}
}

func TestMalformedRepliesDoNotFit(t *testing.T) {
	check := checker(t)
	for _, reply := range []string{
		`{"step": {"actions": [{"kind": "finished"}]}}`,
		`{"step": {"state": "not base64"}}`,
		`{"step": {"action": []}}`,
		`{"commit": {}}`,
		`{"commit": {"results": [{"outcome": "committed", "version": -1}]}}`,
		`{"encode": {"structured": {}}}`,
	} {
		if check("Reply", []byte(reply)) == nil {
			t.Errorf("%s fits", reply)
		}
	}
}

func TestTheReferencesExamplesFit(t *testing.T) {
	check := checker(t)
	blocks := regexp.MustCompile("(?s)```jsonc\n// (.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(referenceFile))), -1)
	if len(blocks) == 0 {
		t.Fatal("the reference has no examples")
	}
	for _, block := range blocks {
		for example := range strings.SplitSeq(block[1], "\n// ") {
			definition, message, _ := strings.Cut(example, "\n")
			if err := check(definition, []byte(message)); err != nil {
				t.Errorf("%s: %v", message, err)
			}
		}
	}
}

func TestTheReferenceNamesEveryFieldAndValue(t *testing.T) {
	var schema struct {
		Defs typeschema.Definitions `json:"$defs"`
	}
	if err := json.Unmarshal(must(generate()), &schema); err != nil {
		t.Fatal(err)
	}
	reference := string(must(os.ReadFile(referenceFile)))
	for typeName, def := range schema.Defs {
		var names []string
		for name := range def.Properties {
			names = append(names, name)
		}
		for _, value := range def.OneOf {
			if name, ok := (*value.Const).(string); ok {
				names = append(names, name)
			}
		}
		for _, name := range names {
			if !strings.Contains(reference, "`"+name+"`") && !strings.Contains(reference, "]."+name+"`") {
				t.Errorf("docs/abi.md does not explain %q of %s", name, typeName)
			}
		}
	}
}
