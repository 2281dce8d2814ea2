package toolserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// maxReason bounds an error message, and a line in the log.
const maxReason = 2 << 10

// judge says what became of a call.
func judge(call effect.ToolCall, seen facts, err error, maxResult int64) effect.ToolOutcome {
	var rpcErr *jsonrpc.Error
	if seen.response != nil {
		rpcErr, _ = errors.AsType[*jsonrpc.Error](seen.response.Error)
	}
	reason := "the server's answer is not a result"
	switch {
	case rpcErr != nil:
		reason = fmt.Sprintf("MCP error %d: %s", rpcErr.Code, rpcErr.Message)
	case seen.sessionGone:
		reason = errSessionGone.Error() + ", and refused the call"
	case seen.status >= 300:
		reason = effect.WithStatus(seen.status, seen.body)
	case err != nil:
		reason = err.Error()
	}

	switch {
	case !seen.sent:
		return noResult(call, effect.NotSent, reason)
	case seen.status >= 500, call.InDoubt && putsOff(seen, rpcErr):
		return noResult(call, effect.Lost, reason)
	case seen.status >= 300, rpcErr != nil && refuses(rpcErr.Code):
		outcome := noResult(call, effect.Returned, reason)
		outcome.IsError = true
		return outcome
	case seen.tooLarge:
		return dropped(maxResult)
	case seen.response == nil, seen.response.Error != nil:
		return noResult(call, effect.Lost, reason)
	}
	return readResult(call, seen.response.Result, maxResult)
}

// refuses reports whether a JSON-RPC code means that the tool was not run. Any
// other, like a 5xx, may have come halfway through.
func refuses(code int64) bool {
	switch code {
	case jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams,
		mcp.CodeHeaderMismatch, mcp.CodeMissingRequiredClientCapabilities, mcp.CodeUnsupportedProtocolVersion,
		mcp.CodeURLElicitationRequired:
		return true
	}
	return false
}

// putsOff reports whether a refusal means "not now", which says nothing of an
// earlier attempt.
func putsOff(seen facts, rpcErr *jsonrpc.Error) bool {
	return seen.sessionGone || effect.PutsOff(seen.status) ||
		rpcErr != nil && (rpcErr.Code == mcp.CodeHeaderMismatch || rpcErr.Code == mcp.CodeUnsupportedProtocolVersion)
}

// readResult turns a result into the text that a model sees.
func readResult(call effect.ToolCall, raw json.RawMessage, maxResult int64) effect.ToolOutcome {
	var result *struct {
		Type    string `json:"resultType"`
		Content []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
		IsError    bool            `json:"isError"`
	}
	switch err := json.Unmarshal(raw, &result); {
	case err == nil && result != nil && result.Type == "input_required":
		return effect.ToolOutcome{IsError: true, Text: "the tool asked for more input, which this host cannot give it"}
	case err != nil, result == nil, cmp.Or(result.Type, "complete") != "complete":
		return noResult(call, effect.Lost, "the server's answer is not a tool's result")
	}

	var parts []string
	hasText := false
	for _, content := range result.Content {
		switch content.Type {
		case "text":
			parts, hasText = append(parts, content.Text), hasText || content.Text != ""
		case "image", "audio", "resource", "resource_link":
			parts = append(parts, "["+content.Type+" left out]")
		default:
			parts = append(parts, "[content of an unknown kind left out]")
		}
	}
	var masked int
	if !hasText && len(result.Structured) > 0 && string(result.Structured) != "null" {
		// On its own it is JSON, and keeps its structure when it is redacted.
		var structured string
		structured, masked = call.Redactor.JSON(string(result.Structured))
		parts = slices.Insert(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), 0, structured)
	}
	text := strings.Join(parts, "\n")
	if int64(len(text)) > maxResult {
		return dropped(maxResult)
	}
	text, more := call.Redactor.JSON(text)
	return effect.ToolOutcome{Text: strings.ToValidUTF8(text, "\uFFFD"), IsError: result.IsError, Masked: masked + more}
}

func dropped(maxResult int64) effect.ToolOutcome {
	return effect.ToolOutcome{IsError: true, Text: fmt.Sprintf(
		"the tool answered, but its result is over limits.tool_result (%d bytes) and was dropped", maxResult)}
}

func noResult(call effect.ToolCall, fate effect.Fate, reason string) effect.ToolOutcome {
	text, masked := brief(call.Redactor, reason)
	return effect.ToolOutcome{Fate: fate, Text: text, Masked: masked}
}

// brief redacts a text and then shortens it. The other order could cut a secret
// to a piece that is no longer recognised.
func brief(r *redact.Redactor, text string) (string, int) {
	text, masked := r.Text(text)
	if len(text) > maxReason {
		text = strings.ToValidUTF8(text[:maxReason], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD"), masked
}
