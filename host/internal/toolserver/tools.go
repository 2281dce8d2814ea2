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
}

// list gets the server's tools.
//
// The SDK caches pages by cursor, and takes a call's x-mcp-header fields from
// there. A hit would hide a change, and while pages are being replaced a call
// could go without its headers. So the SDK is asked for a cursor that it never
// has, and [link.sending] gives it all pages as one, to store under another.
func (l *link) list(ctx context.Context) ([]Tool, error) {
	all, err := l.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: "uncached"})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	accepted := map[string]bool{}
	for _, tool := range all.Tools {
		accepted[tool.Name] = true
	}
	return l.usableTools(accepted), nil
}

// listPages sends params for each page in turn, and fills l.listed.
func (l *link) listPages(
	ctx context.Context, params *mcp.ListToolsParams, send func(context.Context) (mcp.Result, error),
) (mcp.Result, error) {
	all, size := &mcp.ListToolsResult{}, 0
	l.listed, params.Cursor = nil, ""
	for range maxPages {
		x := &exchange{}
		result, err := send(x.begin(ctx))
		x.cancel(nil)
		seen := x.read()
		page, ok := result.(*mcp.ListToolsResult)
		switch {
		case seen.tooLarge:
			return nil, errTooManyTools
		case err != nil:
			return nil, err
		case !ok || seen.response == nil:
			return nil, errors.New("it sent its tools in answer to another request")
		}
		if size += len(seen.response.Result); size > maxListBytes || len(all.Tools)+len(page.Tools) > maxTools {
			return nil, errTooManyTools
		}
		var raw struct {
			Tools []listedTool `json:"tools"`
		}
		if err := json.Unmarshal(seen.response.Result, &raw); err != nil {
			return nil, fmt.Errorf("its list of tools is malformed: %w", err)
		}
		all.Tools, l.listed = append(all.Tools, page.Tools...), append(l.listed, raw.Tools...)
		if params.Cursor = page.NextCursor; params.Cursor == "" {
			return all, nil
		}
	}
	return nil, errTooManyTools
}

// usableTools sorts the listed tools, and warns once of each that it leaves out.
// Those that the SDK has not accepted could not be called.
func (l *link) usableTools(accepted map[string]bool) []Tool {
	tools, leftOut := map[string]Tool{}, map[string]bool{}
	redactor := l.opts.Secrets.Redactor().WithoutShapes() // descriptions have made-up keys as examples
	for _, t := range l.listed {
		schema := jsontext.Value(t.InputSchema)
		var flaw string
		switch _, repeated := tools[t.Name]; {
		case t.Name == "" || redactor.Contains([]byte(t.Name)):
			flaw = "its name is empty or holds a secret"
		case repeated:
			flaw = "an earlier tool has the same name"
		case gjson.GetBytes(schema, "type").Str != "object" || schema.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil:
			flaw = `its inputSchema is not a schema with "type": "object"`
		case !accepted[t.Name]:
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
