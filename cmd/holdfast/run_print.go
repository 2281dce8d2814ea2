package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// An answerPrinter streams a model's text to out, and says what else happens in notes.
type answerPrinter struct {
	out, notes io.Writer
	terminal   bool
	// printed: the present model call has printed text. midLine: that ends without a line feed.
	printed, midLine bool
	// err is the first write to out that failed.
	err error
}

func (p *answerPrinter) show(e api.Event) {
	switch e.Type {
	case api.EventText:
		p.print(e.Text)
	case api.EventModelCalled:
		p.endLine()
		p.printed = false
	case api.EventTextVoided:
		if p.endLine(); p.printed {
			p.note("that answer was cut off, and begins again")
		}
	case api.EventToolCalled:
		p.note("calling %s", brief(e.Tool))
	case api.EventDelegated:
		var args struct{ Agent string }
		_ = json.Unmarshal([]byte(e.Text), &args) // the host has read the same text
		p.note("delegating to %s, as %s", brief(args.Agent), e.Run)
	case api.EventDrifted:
		p.note("the model plans again, after a change of %s", brief(strings.Join(e.Drift, ", ")))
	}
}

func (p *answerPrinter) note(format string, args ...any) {
	p.endLine()
	fmt.Fprintf(p.notes, "holdfast: "+format+"\n", args...)
}

func (p *answerPrinter) print(text string) {
	if text == "" {
		return
	}
	p.printed, p.midLine = true, !strings.HasSuffix(text, "\n")
	if p.terminal {
		text = printable(strings.ReplaceAll(text, "\r", ""))
	}
	p.write(text)
}

func (p *answerPrinter) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

func (p *answerPrinter) endLine() {
	if p.midLine {
		p.write("\n")
		p.midLine = false
	}
}
