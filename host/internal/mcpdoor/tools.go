package mcpdoor

import (
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/redact"
)

func (x *exchange) listTools() ([]*mcp.Tool, error) {
	decoded, err := x.Decode(&abi.Decode{ListTools: true})
	if err == nil && decoded.Reply == nil {
		err = x.Fault("answered a listing of tools with no reply")
	}
	if err != nil {
		return nil, x.protocolError(err)
	}
	tools := []*mcp.Tool{}
	for _, t := range decoded.Reply.Tools {
		if x.reserved(t.Name) {
			continue
		}
		schema, err := x.cleanJSON(x.Redactor(nil), "a tool's schema", t.Schema)
		if err != nil {
			return nil, x.protocolError(err)
		}
		tool := &mcp.Tool{Name: clean(x.Redactor(nil), t.Name), Description: clean(x.Redactor(nil), t.Description), InputSchema: schema}
		if t.ReadOnly {
			tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func (x *exchange) callTool() (*mcp.CallToolResult, error) {
	reply, outcome, run, err := x.translate()
	if err != nil {
		return nil, x.protocolError(err)
	}
	redactor := x.Redactor(outcome)
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: clean(redactor, reply.Text)}}, IsError: reply.IsError}
	if reply.Structured != "" {
		if result.StructuredContent, err = x.cleanJSON(redactor, "a structured result", reply.Structured); err != nil {
			return nil, x.protocolError(err)
		}
	}
	if run != nil && run.State.Final() {
		x.delivered <- x.deliveries.begin(x.Caller, *run)
	}
	return result, nil
}

// reserved reports whether a name is a live-only tool's, which no adapter may answer to.
func (x *exchange) reserved(tool string) bool { return x.Catalog.Current().Tools[tool].LiveOnly }

// toolCall reads the call from the message as it came, since two requests that
// differ only in a secret are still two requests.
func (x *exchange) toolCall() (*abi.ToolCall, error) {
	params := gjson.GetBytes(x.Body, "params").Map()
	call := &abi.ToolCall{Name: params["name"].Str, Arguments: "{}"}
	if arguments := params["arguments"]; arguments.Type != gjson.Null {
		call.Arguments = arguments.Raw
	}
	if meta := params["_meta"]; meta.IsObject() {
		call.Meta = meta.Raw
	}
	return call, jsonin.Check("the arguments", []byte(call.Arguments), x.Limits.JSONDepth)
}

// translate takes a call through the adapter, the host and the adapter again. A direct reply has no outcome.
func (x *exchange) translate() (reply *abi.ClientReply, outcome *abi.Encode, run *api.Run, err error) {
	call, err := x.toolCall()
	if err != nil {
		return nil, nil, nil, err
	}
	if x.reserved(call.Name) {
		return nil, nil, nil, api.Errorf(api.CodeForbidden, "tool %q is live-only: nothing but its agent's own model can call it", call.Name)
	}
	decoded, err := x.Decode(&abi.Decode{Call: call})
	if err != nil {
		return nil, nil, nil, err
	}
	if decoded.Reply != nil {
		return decoded.Reply, nil, nil, nil
	}

	if decoded.Command.Kind == abi.CommandPending {
		x.deliveries.wait(x.Ctx, x.Caller)
	}
	outcome, run, err = x.Execute(decoded.Command)
	if api.CodeOf(err) == api.CodeShuttingDown || x.Ctx.Err() != nil && err != nil {
		return nil, nil, nil, err
	} else if err != nil {
		outcome, run = x.Refusal(err), nil
	}
	outcome.State = decoded.State
	reply, err = x.Encode(outcome)
	return reply, outcome, run, err
}

func clean(redactor *redact.Redactor, text string) string {
	text, _ = redactor.Text(text)
	return text
}

func (x *exchange) cleanJSON(redactor *redact.Redactor, what, text string) (json.RawMessage, error) {
	if err := jsonin.Check(what, []byte(text), x.Limits.JSONDepth); err != nil {
		return nil, x.Fault("gave bad JSON: " + err.Error())
	}
	text, _ = redactor.JSON(text)
	return json.RawMessage(text), nil
}

// protocolError is for what the adapter cannot answer. The data holds the code.
func (x *exchange) protocolError(err error) error {
	public := x.Service.Public(x.Caller.Tenant, err)
	wire := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: public.Error(), Data: fmt.Appendf(nil, `{"code":%q}`, public.Code)}
	if public.Code == api.CodeInvalidRequest {
		wire.Code = jsonrpc.CodeInvalidParams
	}
	return wire
}
