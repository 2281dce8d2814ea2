package a2a

import (
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// A kind is an error's JSON-RPC code, a space, and A2A's name for it.
type kind string

const (
	parseError           kind = "-32700 PARSE_ERROR"
	invalidRequest       kind = "-32600 INVALID_REQUEST"
	methodNotFound       kind = "-32601 METHOD_NOT_FOUND"
	invalidParams        kind = "-32602 INVALID_PARAMS"
	internalError        kind = "-32603 INTERNAL_ERROR"
	serverError          kind = "-32000 SERVER_ERROR"
	taskNotFound         kind = "-32001 TASK_NOT_FOUND"
	taskNotCancelable    kind = "-32002 TASK_NOT_CANCELABLE"
	pushNotSupported     kind = "-32003 PUSH_NOTIFICATION_NOT_SUPPORTED"
	unsupportedOperation kind = "-32004 UNSUPPORTED_OPERATION"
	contentNotSupported  kind = "-32005 CONTENT_TYPE_NOT_SUPPORTED"
	versionNotSupported  kind = "-32009 VERSION_NOT_SUPPORTED"
)

// A failure is a JSON-RPC error. Its status is 200 unless it is set, since clients read no other's body.
type failure struct {
	kind    kind
	message string
	status  int
	header  abi.Header
	// problem is set if it was the host that refused.
	problem *abi.Problem
}

func fail(k kind, message string) *failure { return &failure{kind: k, message: message} }

func noPush() *failure {
	return fail(pushNotSupported, "there are no push notifications; use "+subscribeToTask+" or "+getTask)
}

// failureOf puts a refusal of the host's in A2A's terms.
func (x *exchange) failureOf(p *abi.Problem) *failure {
	f := &failure{kind: serverError, message: p.Message, problem: p}
	switch p.Code {
	case "run_not_found", "run_expired":
		f.kind = taskNotFound
	case "wrong_state", "agent_sealed":
		f.kind = unsupportedOperation
	case "confirmation_required":
		f.kind, f.message = invalidParams, `this agent can change things; to start it, put "`+confirmKey+`": true in the message's metadata`
	case "key_conflict":
		f.kind, f.message = invalidParams, "this messageId was used for a different message; use a new one, or repeat the first message exactly"
	case "invalid_request", "too_large", "thread_not_found", "thread_archived":
		if f.kind = invalidParams; strings.Contains(p.Message, "thread") {
			f.message += " (the contextId is the thread's name)"
		} else if strings.Contains(p.Message, "idempotency key") {
			f.message += " (the messageId is the key)"
		}
	}
	if p.Status >= 500 {
		f.kind = internalError
	}
	// The status is how any client, or proxy, knows that a repeat may succeed.
	if p.Status == 429 || p.Status == 503 {
		f.status, f.header = p.Status, abi.Header{Name: "retry-after", Value: "1"}
	} else if x.method == getCard {
		f.status = p.Status
	}
	return f
}

func (x *exchange) refuse(f *failure) *abi.ClientReply {
	code, reason, _ := strings.Cut(string(f.kind), " ")
	info := `"@type":"type.googleapis.com/google.rpc.ErrorInfo","domain":"a2a-protocol.org","reason":"` + reason + `"`
	if p := f.problem; p != nil {
		if info += `,"metadata":{"` + codeKey + `":` + member.Quote(p.Code); p.RunID != "" {
			info += `,"taskId":` + member.Quote(p.RunID)
		}
		info += `}`
	}
	body := x.envelope("error", `{"code":`+code+`,"message":`+member.Quote(f.message)+`,"data":[{`+info+`}]}`)
	if x.task != "" {
		return &abi.ClientReply{HTTP: &abi.ClientResponse{Events: []abi.Frame{{Data: []byte(body)}}}}
	}
	response := &abi.ClientResponse{Status: f.status, Body: body}
	if f.header.Name != "" {
		response.Headers = []abi.Header{f.header}
	}
	return &abi.ClientReply{HTTP: response}
}
