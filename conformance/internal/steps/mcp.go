package steps

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

// mcpVersion is the first with no handshake, so each request stands alone.
const mcpVersion = "2026-07-28"

// A binding is a caller's way to one agent over MCP.
type binding struct {
	caller, agent string
	// policy is a name in the scenario, or "" for a binding that follows the agent's.
	policy string
}

type mcpParams struct {
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Meta      struct {
		Version      string   `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities struct{} `json:"io.modelcontextprotocol/clientCapabilities"`
		Key          string   `json:"holdfast/idempotency-key,omitempty"`
	} `json:"_meta"`
}

func (w *World) mcpRequest(b binding, method string, params mcpParams) (client.Request, error) {
	path := "/mcp/" + b.agent
	if fingerprint, named := w.policies[b.policy]; named {
		path += "?policy=" + url.QueryEscape(fingerprint)
	} else if b.policy != "" {
		return client.Request{}, kitErrorf("no step has named a policy %q", b.policy)
	}
	params.Meta.Version = mcpVersion
	encoded, err := json.Marshal(params)
	if err != nil {
		return client.Request{}, kitErrorf("the arguments %s are not JSON: %w", params.Arguments, err)
	}
	r := w.request(b.caller, http.MethodPost, path, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, encoded))
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("MCP-Protocol-Version", mcpVersion)
	r.Header.Set("Mcp-Method", method)
	if params.Name != "" {
		r.Header.Set("Mcp-Name", params.Name)
	}
	return r, nil
}

// sendMCP is [World.send], but of a reply with the status 200 it keeps only the message's result.
func (w *World) sendMCP(ctx context.Context, r client.Request) error {
	if err := w.send(ctx, r); err != nil || w.replies[0].Status != http.StatusOK {
		return err
	}
	unwrapped := *w.replies[0] // the leak scan reads the original
	result, err := mcpResult(&unwrapped)
	unwrapped.Body, w.replies[0] = []byte(result), &unwrapped
	return err
}

// mcpResult finds the response to the kit's request, in JSON or among server-sent events.
func mcpResult(reply *client.Reply) (string, error) {
	messages := []string{string(reply.Body)}
	if mediaType(reply) == "text/event-stream" {
		messages = nil
		for frame, err := range sse.Read(bytes.NewReader(reply.Body), &sse.ReadConfig{MaxEventSize: len(reply.Body) + 1}) {
			if err != nil {
				return "", fmt.Errorf("want server-sent events, but %s: %w", reply, err)
			}
			messages = append(messages, frame.Data)
		}
	}
	for _, message := range messages {
		if result := gjson.Get(message, "result"); gjson.Valid(message) && gjson.Get(message, "id").Raw == "1" && result.IsObject() {
			return result.Raw, nil
		}
	}
	return "", fmt.Errorf(`want a JSON-RPC response with the id 1 and a "result", but %s`, reply)
}
