package effect

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/abi"
)

// checkCalls gives each tool call an id that no other in the history has, and an
// object for arguments, which any model will accept as history. It returns the
// calls that must not run.
func (s *session) checkCalls(parts []abi.Part) (rejected map[string]string) {
	if !s.draft.hasToolCall() {
		return nil
	}
	seen := map[string]bool{}
	for _, message := range s.Turn.Messages {
		for _, part := range message.Parts {
			seen[part.CallID] = true
		}
	}
	for i := range parts {
		call := &parts[i]
		if call.Kind != abi.PartToolCall {
			continue
		}
		if call.CallID == "" || seen[call.CallID] {
			call.CallID = "call_" + rand.Text()
		}
		seen[call.CallID] = true
		if err := s.checkCall(call); err != nil {
			if rejected == nil {
				rejected = map[string]string{}
			}
			// The error may quote arguments with their escapes undone.
			message, masked := safeMessage(s.Redactor, err.Error())
			rejected[call.CallID] = message
			s.draft.masked += masked
		}
	}
	return rejected
}

func (s *session) checkCall(call *abi.Part) error {
	if strings.TrimSpace(call.Text) == "" {
		call.Text = "{}"
	}
	malformed := checkObject(call.Text, s.MaxDepth)
	if malformed != nil {
		call.Text = "{}"
	}
	if !slices.ContainsFunc(s.Turn.Tools, func(t abi.Tool) bool { return t.Name == call.Name }) {
		return unknownTool(call.Name, s.Turn.Tools)
	}
	if malformed != nil {
		return fmt.Errorf("the tool was not called, because its arguments %w", malformed)
	}
	if schema := s.Schemas[call.Name]; schema != nil {
		if err := schema.Check(call.Text); err != nil {
			return fmt.Errorf("the tool was not called, because its arguments do not fit its schema: %w", err)
		}
	}
	return nil
}

func unknownTool(name string, offered []abi.Tool) error {
	name = shorten(name, 100)
	if len(offered) == 0 {
		return fmt.Errorf("there is no tool named %q, nor any other: answer without tools", name)
	}
	names := make([]string, len(offered))
	for i, t := range offered {
		names[i] = t.Name
	}
	return fmt.Errorf("there is no tool named %q; the tools are: %s", name, strings.Join(names, ", "))
}

// checkObject refuses duplicate members too, since the schema and the tool might
// each believe a different one.
func checkObject(text string, maxDepth int) error {
	dec := jsontext.NewDecoder(strings.NewReader(text))
	if dec.PeekKind() != '{' {
		return errors.New("are not a JSON object")
	}
	for {
		if _, err := dec.ReadToken(); err != nil {
			return fmt.Errorf("are not a valid JSON object: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
		}
		if dec.StackDepth() > maxDepth {
			return fmt.Errorf("nest deeper than limits.json_depth (%d)", maxDepth)
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("go on after the end of the JSON object")
	}
	return nil
}
