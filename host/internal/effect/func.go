package effect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// ErrOutcomeUnknown is how a [Func] says that it may or may not have acted.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// A Func is a tool in the host's own process.
type Func struct {
	Do        func(context.Context, ToolCall) (string, error)
	Timeout   time.Duration
	MaxResult int64 // limits.tool_result
	Logger    *slog.Logger
}

// Call calls the function, once. It does not wait for one that outlasts its
// context, and what that does later is lost, as a late HTTP reply is.
func (f *Func) Call(ctx context.Context, call ToolCall) ToolOutcome {
	ctx, cancel := context.WithTimeoutCause(ctx, f.Timeout, fmt.Errorf("it took longer than %v", f.Timeout))
	defer cancel()
	done := make(chan ToolOutcome, 1)
	go func() {
		// What stands if the function panics, or ends its goroutine.
		outcome := lost(call, "the tool's function crashed; the host's log says why")
		defer func() {
			if cause := recover(); cause != nil {
				f.Logger.Error("a tool's function panicked", "tenant", call.Origin.Caller.Tenant, "run", call.Origin.RunID, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			}
			done <- outcome
		}()
		result, err := f.Do(ctx, call)
		outcome = f.judge(ctx, call, result, err)
	}()
	select {
	case outcome := <-done:
		return outcome
	case <-ctx.Done():
		return lost(call, context.Cause(ctx).Error())
	}
}

func (f *Func) judge(ctx context.Context, call ToolCall, result string, err error) ToolOutcome {
	switch {
	case errors.Is(err, ErrOutcomeUnknown), errors.Is(err, context.DeadlineExceeded), err != nil && ctx.Err() != nil:
		return lost(call, err.Error())
	case err != nil:
		text, masked := safeMessage(call.Redactor, err.Error())
		return ToolOutcome{IsError: true, Text: text, Masked: masked}
	case int64(len(result)) > f.MaxResult:
		return ToolOutcome{IsError: true, Text: fmt.Sprintf("the tool ran, but its result is over limits.tool_result (%d bytes) and was dropped", f.MaxResult)}
	}
	text, masked := call.Redactor.JSON(result)
	return ToolOutcome{Text: validUTF8(text), Masked: masked}
}

func lost(call ToolCall, reason string) ToolOutcome {
	text, masked := safeMessage(call.Redactor, reason)
	return ToolOutcome{Fate: Lost, Text: text, Masked: masked}
}
