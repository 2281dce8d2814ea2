package run

import (
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/host/api"
)

func TestAHeadKeepsItsStoredNames(t *testing.T) {
	stored, err := msgp.AppendMapStrIntf(nil, map[string]any{
		"progress": map[string]any{"state": "paused", "blocked": true, "model_calls": 1, "tool_calls": 2, "in_tokens": 3, "out_tokens": 4},
	})
	var h Head
	if err == nil {
		_, err = h.UnmarshalMsg(stored)
	}
	if err != nil || h.Usage != (Usage{1, 2, 3, 4}) || !h.Blocked() {
		t.Errorf("got %+v, %v", h.Progress, err)
	}
}

func TestAPauseStoredWithNoPauserEnds(t *testing.T) {
	for by, in := range map[string]Input{"ops": Resume{}, "": Unblock{}} {
		s := begin(t)
		s.log = append(s.log, Event{Offset: s.state.Offset + 1, Type: api.EventPaused, By: by})
		s.state.Offset++
		var err error
		if s.state, err = Replay(s.state.Head, s.log); err != nil {
			t.Fatal(err)
		}
		if by != "" {
			s.do(Unblock{}, "")
		}
		s.do(in, "resumed started text_voided model_called")
	}
}
