package toolserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// The bounds of one listing.
const (
	maxTools     = 2000
	maxPages     = 2000
	maxListBytes = 8 << 20
)

var errTooManyTools = fmt.Errorf("its list is over %d tools, %d pages or %d MiB: make it offer fewer tools",
	maxTools, maxPages, maxListBytes>>20)

// A Tool is one that a server offers.
type Tool struct {
	Name, Description string
	// Schema is JSON in a canonical form, so that equal schemas are equal text.
	Schema string
	// Writes is set if the server itself says that the tool is not read-only.
	Writes bool
}

// A listedTool is a tool as the server wrote it.
type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations struct {
		ReadOnly    *bool `json:"readOnlyHint"`
		Destructive bool  `json:"destructiveHint"`
	} `json:"annotations"`

	accepted bool // by the SDK
}

// list gets every page of the server's tools.
func (l *link) list(ctx context.Context) ([]Tool, error) {
	var listed []listedTool
	var cursor string
	var size int
	for range maxPages {
		x := &exchange{}
		page, err := l.session.ListTools(x.begin(ctx), &mcp.ListToolsParams{Cursor: cursor})
		x.cancel(nil)
		seen := x.read()
		switch {
		case seen.tooLarge:
			return nil, errTooManyTools
		case err != nil:
			return nil, cmp.Or(context.Cause(ctx), err)
		case seen.response == nil:
			return nil, errors.New("it sent its tools in answer to another request")
		}
		var raw struct {
			Tools []listedTool `json:"tools"`
		}
		if err := json.Unmarshal(seen.response.Result, &raw); err != nil {
			return nil, fmt.Errorf("its list of tools is malformed: %w", err)
		}
		if size += len(seen.response.Result); size > maxListBytes || len(listed)+len(raw.Tools) > maxTools {
			return nil, errTooManyTools
		}
		accepted := map[string]bool{}
		for _, tool := range page.Tools {
			accepted[tool.Name] = true
		}
		for _, tool := range raw.Tools {
			tool.accepted = accepted[tool.Name]
			listed = append(listed, tool)
		}
		if cursor = page.NextCursor; cursor == "" {
			return l.usableTools(listed), nil
		}
	}
	return nil, errTooManyTools
}

// usableTools sorts the tools, and warns once of each that it leaves out.
func (l *link) usableTools(listed []listedTool) []Tool {
	tools, leftOut := map[string]Tool{}, map[string]bool{}
	redactor := l.opts.Secrets.Redactor().WithoutShapes() // descriptions have made-up keys as examples
	for _, t := range listed {
		schema := jsontext.Value(t.InputSchema)
		var flaw string
		switch _, repeated := tools[t.Name]; {
		case t.Name == "" || redactor.Contains([]byte(t.Name)):
			flaw = "its name is empty or holds a secret"
		case repeated:
			flaw = "an earlier tool has the same name"
		case gjson.GetBytes(schema, "type").Str != "object" || schema.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil:
			flaw = `its inputSchema is not a schema with "type": "object"`
		case !t.accepted:
			flaw = "its inputSchema has an invalid x-mcp-header"
		}
		if flaw != "" {
			if leftOut[t.Name] = true; !l.leftOut[t.Name] {
				name, _ := brief(redactor, t.Name)
				l.opts.Logger.Warn("leaving out a tool", "tool", name, "reason", flaw)
			}
			continue
		}
		tool := Tool{Name: t.Name, Writes: t.Annotations.Destructive}
		if t.Annotations.ReadOnly != nil {
			tool.Writes = !*t.Annotations.ReadOnly
		}
		tool.Description, _ = redactor.Text(t.Description)
		tool.Schema, _ = redactor.JSON(string(schema))
		tools[t.Name] = tool
	}
	l.leftOut = leftOut
	return slices.SortedFunc(maps.Values(tools), func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
}

// find returns the zero Tool if there is none of that name.
func find(tools []Tool, name string) Tool {
	if i, ok := slices.BinarySearchFunc(tools, name, func(t Tool, name string) int { return cmp.Compare(t.Name, name) }); ok {
		return tools[i]
	}
	return Tool{}
}
