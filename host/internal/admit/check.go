package admit

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/jsonin"
)

const maxReplyTo = 16 << 10

// A parsedContext is a submission's context. One that is absent, null or empty is the zero value.
type parsedContext struct {
	canonical string
	keys      []string
}

// parse makes only the checks that a digest needs. The rest wait until the key
// is known to be new, since a limit may have changed since it was admitted.
func parse(sub *api.Submission, maxDepth int) (parsedContext, error) {
	switch {
	case sub.Key == "":
		return parsedContext{}, api.Errorf(api.CodeKeyRequired, "a run needs an idempotency key; send a unique one in the Idempotency-Key header, and the same again when you retry")
	case strings.ContainsFunc(sub.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return parsedContext{}, api.Errorf(api.CodeInvalidRequest, "an idempotency key may hold only printable ASCII")
	case sub.Agent == "":
		return parsedContext{}, api.Errorf(api.CodeInvalidRequest, `the request needs an "agent"`)
	case sub.Task == "":
		return parsedContext{}, api.Errorf(api.CodeInvalidRequest, `the request needs a "task" that is not empty`)
	case !utf8.ValidString(sub.Task):
		return parsedContext{}, api.Errorf(api.CodeInvalidRequest, "the task is not valid UTF-8")
	}
	text := bytes.TrimSpace(sub.Context)
	if len(text) == 0 || string(text) == "null" {
		return parsedContext{}, nil
	}
	if err := jsonin.Check("the context", text, maxDepth); err != nil {
		return parsedContext{}, err
	}
	canonical, keys, err := jsonin.Canonical(text)
	if err != nil || len(keys) == 0 {
		return parsedContext{}, err
	}
	return parsedContext{string(canonical), keys}, nil
}

// check holds a new submission to the limits, and to what its agent declares.
func check(req *Request, parsed parsedContext, agent *api.Agent, limits *config.Limits) error {
	switch sub := &req.Submission; {
	case req.Policy != "" && agent.Policy != "" && req.Policy != agent.Policy:
		return api.Errorf(api.CodeBindingDraining, "agent %q has changed since this client was set up for it, so its runs can be "+
			"resumed and recovered here but none started; run holdfast sync again, and restart the client", agent.Name)
	case len(req.ReplyTo) > maxReplyTo:
		return api.Errorf(api.CodeTooLarge, "the adapter's note of where to reply is longer than %d bytes", maxReplyTo)
	case len(sub.Key) > limits.KeyLength:
		return api.Errorf(api.CodeInvalidRequest, "the idempotency key is longer than %d characters (limits.key_length)", limits.KeyLength)
	case config.Size(len(sub.Task)) > limits.Task:
		return api.Errorf(api.CodeTooLarge, "the task is larger than %v (limits.task)", limits.Task)
	case config.Size(len(sub.Context)) > limits.Context:
		return api.Errorf(api.CodeTooLarge, "the context is larger than %v (limits.context)", limits.Context)
	case len(parsed.keys) > limits.ContextKeys:
		return api.Errorf(api.CodeTooLarge, "the context has more than %d keys (limits.context_keys)", limits.ContextKeys)
	case sub.RequireIdle && sub.Thread == "":
		return api.Errorf(api.CodeInvalidRequest, `"require_idle" needs a "thread"`)
	case sub.Budget.ModelCalls < 0 || sub.Budget.ToolCalls < 0 || sub.Budget.Tokens < 0:
		return api.Errorf(api.CodeInvalidRequest, "a budget cannot be negative")
	case agent.Writes && !sub.ConfirmWrites && !req.Confirmed:
		return api.Errorf(api.CodeConfirmationRequired, "agent %q can change things; set confirm_writes to start it", agent.Name)
	}
	for _, key := range agent.RequiredContext {
		if !slices.Contains(parsed.keys, key) {
			return api.Errorf(api.CodeInvalidRequest, "agent %q needs the key %q in the context", agent.Name, key)
		}
	}
	return nil
}
