package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/schema"
)

// A Tool is an HTTP endpoint, a tool server's tool or an embedder's function, as it is now.
type Tool struct {
	abi.Tool
	Class run.Class
	// LiveOnly: only an agent's own runs may call it, and not its forks' or children's.
	LiveOnly bool
	// EndsRun: its result is the end of the run's output.
	EndsRun bool
	// Call makes one attempt.
	Call func(context.Context, effect.ToolCall) effect.ToolOutcome
	// Secret names the credential that each attempt is to be given, if any.
	Secret string
	// Leases lists what a Go tool may lease.
	Leases []api.Resource
	// Missing says why the tool cannot be used now. Only Class and LiveOnly are then known.
	Missing string

	compiled *schema.Schema
	print    run.Print
}

// ready redacts the tool's text, since that is stored and shown to a model.
func (t Tool) ready(name string, redactor *redact.Redactor) Tool {
	t.Name = name
	t.Description, _ = redactor.Text(t.Description)
	t.Schema, _ = redactor.JSON(t.Schema)
	if t.Missing == "" {
		var err error
		if t.compiled, err = schema.CompileArguments(t.Schema); err != nil {
			t.Missing = fmt.Sprintf("%v; give the tool a schema in the config", err)
		}
	}
	if t.Missing != "" {
		t.Missing, _ = redactor.Text(fmt.Sprintf("tool %q cannot be used: %s", name, t.Missing))
	}
	t.print = printOf(t.Tool)
	return t
}

func printOf(t abi.Tool) run.Print {
	return run.Print{Name: "tool:" + t.Name, Sum: Sum(fmt.Sprintf("%q %s", t.Description, t.Schema))}
}

// Sum makes the sum of a [run.Print].
func Sum(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func (c *Catalog) usable(name string) (Tool, bool) {
	t, ok := c.Tools[name]
	return t, ok && t.Missing == ""
}

// Offer describes a plan's tools as they are now, so that a model plans for the
// tool that it will get. One that has gone is described as it was at admission.
func (c *Catalog) Offer(plan *Plan) (tools []abi.Tool, schemas map[string]*schema.Schema) {
	schemas = make(map[string]*schema.Schema, len(plan.Policy.Tools))
	for _, pinned := range plan.Policy.Tools {
		if t, ok := c.usable(pinned.Tool.Name); ok {
			tools, schemas[t.Name] = append(tools, t.Tool), t.compiled
		} else {
			tools, schemas[pinned.Tool.Name] = append(tools, pinned.Tool), plan.tools[pinned.Tool.Name].schema()
		}
	}
	return tools, schemas
}

// Prints returns the fingerprints of what [Catalog.Offer] describes.
func (c *Catalog) Prints(plan *Plan) (prints []run.Print) {
	for _, pinned := range plan.Policy.Tools {
		if t, ok := c.usable(pinned.Tool.Name); ok {
			prints = append(prints, t.print)
		} else {
			prints = append(prints, plan.tools[pinned.Tool.Name].print())
		}
	}
	return prints
}
