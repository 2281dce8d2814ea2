package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/schema"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

func checkDecoded(d *abi.Decoded) error {
	if (d.Command == nil) == (d.Reply == nil) {
		return errors.New("decode must give either a command or a reply, and not both")
	}
	if d.Reply != nil {
		return nil
	}
	switch d.Command.Kind {
	case abi.CommandSubmit, abi.CommandGet, abi.CommandAnswer, abi.CommandCancel, abi.CommandPending, abi.CommandList, abi.CommandAgents:
		// The host refuses a bad task or context as the client's mistake.
		return nil
	}
	return fmt.Errorf("the host has no command %q: use submit, get, answer, cancel, pending, list or agents", d.Command.Kind)
}

func (w *World) checkReply(r *abi.ClientReply) error {
	if r.Structured == "" {
		return nil
	}
	if err := jsonin.Check("the structured reply", []byte(r.Structured), w.Limits.JSONDepth); err != nil {
		return fmt.Errorf("%w; write it with a JSON encoder, for it is %.500q", err, r.Structured)
	}
	return nil
}

// checkBody holds a body to its type, if that is JSON.
func checkBody(headers []abi.Header, body string) error {
	kind, _, _ := mime.ParseMediaType(strings.Join(subject.Values(headers, "Content-Type"), ","))
	if body != "" && (kind == "application/json" || strings.HasSuffix(kind, "+json")) && !json.Valid([]byte(body)) {
		return fmt.Errorf("its body has the type %s, so write it with a JSON encoder, or give another Content-Type; it is %.500q", kind, body)
	}
	return nil
}

func (w *World) checkTools(tools []abi.Tool) error {
	if len(tools) == 0 {
		return errors.New("it lists no tools, so a client has nothing to call")
	}
	seen := map[string]bool{}
	for _, tool := range tools {
		if tool.Name == "" || seen[tool.Name] {
			return fmt.Errorf("each tool needs a name of its own, and %q is not one", tool.Name)
		}
		seen[tool.Name] = true
		if err := w.checkSchema(tool.Schema); err != nil {
			return fmt.Errorf("the tool %q: %w", tool.Name, err)
		}
	}
	return nil
}

func (w *World) checkSchema(text string) error {
	if err := jsonin.Check("its schema", []byte(text), w.Limits.JSONDepth); err != nil {
		return err
	}
	if _, err := schema.Compile(text); err != nil {
		return err
	}
	if gjson.Get(text, "type").Str != "object" {
		return errors.New(`its schema must have "type": "object"`)
	}
	if argument := subject.CredentialIn(text); argument != "" {
		return fmt.Errorf("its schema asks the client for %q: remove that, since the host authenticates the client before the adapter runs", argument)
	}
	return nil
}

// everyArgument returns an object that gives each of a schema's properties the value.
func everyArgument(schema, value string) string {
	var members []string
	for name := range gjson.Get(schema, "properties").ForEach {
		members = append(members, name.Raw+":"+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}
