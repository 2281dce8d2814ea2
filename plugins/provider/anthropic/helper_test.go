package anthropic_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/anthropic"
	pt "github.com/holdfast/holdfast/plugins/provider/internal/providertest"
)

// Sound streams are compared with the official SDK's reading of them, in plugins/sdkcheck.

var accepted = abi.Response{Status: 200}

func newCall(t pt.Fataler, config string) *pt.Call {
	return &pt.Call{T: t, Plugin: anthropic.Plugin(), Config: config}
}

// begun returns a call that has sent its request.
func begun(t pt.Fataler) *pt.Call {
	c := newCall(t, `{"model":"m"}`)
	c.Start(pt.Turn(pt.User("hi")))
	return c
}

// events names each event after its type.
func events(lists ...[]string) (frames []abi.Frame) {
	for _, data := range slices.Concat(lists...) {
		frames = append(frames, abi.Frame{Event: gjson.Get(data, "type").Str, Data: []byte(data)})
	}
	return frames
}

func block(index int, content string, deltas ...string) []string {
	list := []string{fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, content)}
	for _, delta := range deltas {
		list = append(list, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, index, delta))
	}
	return append(list, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
}

func says(index int, text string) []string {
	return block(index, `{"type":"text","text":""}`, `{"type":"text_delta","text":"`+text+`"}`)
}

func thinks(index int, pieces ...string) []string {
	var deltas []string
	for _, piece := range pieces {
		deltas = append(deltas, `{"type":"thinking_delta","thinking":"`+piece+`"}`, `{"type":"signature_delta","signature":""}`)
	}
	return block(index, `{"type":"thinking","thinking":"","signature":""}`, append(deltas, `{"type":"signature_delta","signature":"c2ln"}`)...)
}

func stops(reason string) []string {
	return []string{`{"type":"message_delta","delta":{"stop_reason":"` + reason + `"}}`, `{"type":"message_stop"}`}
}

func complaint(kind, message string) string {
	return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"}}`
}

func sameJSON(t *testing.T, got, want string) {
	t.Helper()
	var g, w any
	if err := json.Unmarshal([]byte(got), &g); err != nil {
		t.Fatalf("%v in %s", err, got)
	}
	if err := json.Unmarshal([]byte(want), &w); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(w, g); diff != "" {
		t.Error(diff)
	}
}
