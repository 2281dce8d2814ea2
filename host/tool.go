package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// ErrOutcomeUnknown says, in the chain of a tool's error, that the tool may or
// may not have acted. What happens next depends on its [ToolSpec.Effect].
var ErrOutcomeUnknown = effect.ErrOutcomeUnknown

// A ToolSpec describes a tool that is a Go function.
type ToolSpec struct {
	// Name is what an agent lists among its tools.
	Name        string
	Description string
	// Effect says what may be done when a call's outcome is unknown, as after
	// a crash: "repeatable", "keyed" or "once" (the default).
	Effect string
	// Schema is a JSON Schema for the arguments, in place of the one made from their type.
	Schema string
	// Timeout bounds a call. The default is a minute.
	Timeout time.Duration
	// LiveOnly keeps the tool to the model of an agent that lists it. That
	// agent's forks and children do not get it, and no adapter can offer its name.
	LiveOnly bool
	// EndsRun makes the tool's result the end of the run's output. Unless the
	// tool returns an error, no model call follows.
	EndsRun bool
	// Secrets and Services name the config's entries that the tool may lease. It can lease no others.
	Secrets, Services []string
}

// A Tool is for [Options.Tools]. Make one with [NewTool].
type Tool struct {
	spec ToolSpec
	do   func(context.Context, effect.ToolCall) (string, error)
	err  error
}

// A Call is one attempt at a call of a [Tool].
type Call struct {
	api.Origin
	// Key is the same on every attempt. A "keyed" tool must act only once for each.
	Key string

	seal  func(ctx context.Context, reason string) error
	lease func(r api.Resource, idle, lifetime time.Duration) (*effect.Lease, error)
}

// Seal retires the agent that made the call, which must be sealable, and returns
// once that is durable. The run is cancelled with all the agent's others, so
// the tool's result is dropped. It works only until the call has ended.
func (c *Call) Seal(ctx context.Context, seal api.NewSeal) error {
	if c.seal == nil {
		return errors.New("only a call that the host made can seal")
	}
	return c.seal(ctx, seal.Reason)
}

// NewTool makes a tool of a function. In is a struct, from which the schema is
// made: a field's json tag names it, omitempty or omitzero makes it optional,
// and a jsonschema tag describes it. The function gets only arguments that fit.
//
// The model sees a result that is a string as it is, and any other as JSON. It
// sees an error's text too, which must mean that nothing was done. After a
// time-out, a panic or [ErrOutcomeUnknown] the outcome is unknown instead.
//
// The function is called concurrently. Its context does not end when the run is
// cancelled, since a result is worth more than an unknown outcome.
func NewTool[In, Out any](spec ToolSpec, f func(context.Context, *Call, In) (Out, error)) Tool {
	tool := Tool{spec: spec}
	if spec.Schema == "" {
		tool.spec.Schema, tool.err = schemaOf[In]()
	}
	tool.do = func(ctx context.Context, call effect.ToolCall) (string, error) {
		var in In
		if err := readArguments(call.Arguments, &in); err != nil {
			return "", fmt.Errorf("the tool was not called, because its arguments do not fit: %w", err)
		}
		live, end := context.WithCancel(ctx)
		defer end()
		out, err := f(live, &Call{Origin: call.Origin, Key: call.Key, lease: call.Lease, seal: func(ctx context.Context, reason string) error {
			if live.Err() != nil {
				return api.Errorf(api.CodeForbidden, "the tool's call has ended, and can no longer seal its agent")
			}
			return call.Seal(ctx, reason)
		}}, in)
		if text, isText := any(out).(string); isText || err != nil {
			return text, err
		}
		text, err := json.Marshal(out)
		if err != nil {
			return "", fmt.Errorf("%w, as the tool's result is not JSON: %w", ErrOutcomeUnknown, err)
		}
		return string(text), nil
	}
	return tool
}

// readArguments is [json.Unmarshal], but matches names exactly, as a schema does.
// Otherwise "Amount" would get past the rules for "amount".
func readArguments(text string, into any) error {
	// The library has a Number of its own, and takes this one for a string.
	numbers := jsonv2.UnmarshalFunc(func(text []byte, n *json.Number) error { return json.Unmarshal(text, n) })
	return jsonv2.Unmarshal([]byte(text), into, jsonv1.DefaultOptionsV1(), jsonv2.MatchCaseInsensitiveNames(false), jsonv2.WithUnmarshalers(numbers))
}

func schemaOf[T any]() (string, error) {
	inferred, err := jsonschema.For[T](nil)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(inferred)
	return string(text), err
}

func (t Tool) check(cfg *config.Config) error {
	switch spec := t.spec; {
	case t.do == nil:
		return errors.New("it was not made by NewTool")
	case t.err != nil:
		return t.err
	case name.IsBuiltinTool(spec.Name):
		return errors.New("the host has a tool of that name already; choose another")
	case spec.Effect != "" && spec.Effect != "repeatable" && spec.Effect != "keyed" && spec.Effect != "once":
		return errors.New(`its Effect must be "repeatable", "keyed" or "once"`)
	case spec.Timeout < 0:
		return errors.New("its Timeout is negative")
	}
	if _, err := schema.CompileArguments(t.spec.Schema); err != nil {
		return fmt.Errorf("its arguments: %w", err)
	}
	for _, r := range t.spec.resources() {
		if err := catalog.CheckResource(cfg, r); err != nil {
			return fmt.Errorf("its lease on %w", err)
		}
	}
	return name.Check("tool", t.spec.Name)
}

func goTools(tools []Tool, cfg *config.Config, log *slog.Logger) (map[string]catalog.Tool, error) {
	byName := map[string]catalog.Tool{}
	for _, t := range tools {
		spec, err := t.spec, t.check(cfg)
		if _, twice := byName[spec.Name]; twice {
			err = errors.New("it is there twice; keep one")
		}
		if err != nil {
			return nil, fmt.Errorf("tool %q of Options.Tools: %w", spec.Name, err)
		}
		f := &effect.Func{Do: t.do, Timeout: cmp.Or(spec.Timeout, time.Minute), MaxResult: int64(cfg.Limits.ToolResult), Logger: log}
		byName[spec.Name] = catalog.Tool{
			Tool:  abi.Tool{Description: spec.Description, Schema: spec.Schema},
			Class: cmp.Or(run.Class(spec.Effect), run.Once), LiveOnly: spec.LiveOnly, EndsRun: spec.EndsRun, Leases: spec.resources(), Call: f.Call,
		}
	}
	return byName, nil
}
