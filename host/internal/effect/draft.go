package effect

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// partCost is charged for each part but the first, so that empty ones are not free.
const partCost = 64

// A draft gathers deltas into a reply. The text of all its parts is redacted as
// one stream, since a reader sees it joined, and is shared out again at the end.
type draft struct {
	redactor *redact.Redactor
	limit    int64
	size     int64
	masked   int // not yet taken

	parts []*draftPart
	byKey map[partKey]*draftPart // those that are not text

	stream  *redact.Stream
	rawText int // bytes given to stream
	text    strings.Builder
	taken   int // bytes of text
}

type partKey struct {
	index int
	kind  abi.PartKind
}

type draftPart struct {
	partKey
	callID, name      string
	arguments, opaque []byte
	// The lengths of the draft's text, raw and redacted, when the part began.
	rawStart, start int
}

func newDraft(r *redact.Redactor, limit int64) *draft {
	return &draft{redactor: r, limit: limit, stream: r.Stream()}
}

// void forgets the reply, but not the masks that have yet to be reported.
func (d *draft) void() {
	if len(d.parts) > 0 {
		masked := d.masked
		*d = *newDraft(d.redactor, d.limit)
		d.masked = masked
	}
}

func replyTooLarge(limit int64) error {
	return failf(api.CodeTooLarge, "the model's reply is over limits.model_reply (%d bytes)", limit)
}

func (d *draft) add(delta *abi.Delta) error {
	in := &delta.Part
	switch in.Kind {
	case abi.PartText, abi.PartOpaque:
		if in.Text == "" && len(in.Opaque) == 0 {
			return nil
		}
	case abi.PartToolCall:
	case "", abi.PartToolResult:
		return failf(api.CodePluginFailed, "the provider's delta has the part kind %q: it must be text, tool_call or opaque", in.Kind)
	default:
		return failf(api.CodeUnsupported, "this host does not know the provider's part kind %q: the plugin may need a newer Holdfast", in.Kind)
	}

	p := d.part(partKey{delta.Index, in.Kind})
	d.size -= int64(len(p.callID) + len(p.name))
	p.callID, p.name = cmp.Or(p.callID, in.CallID), cmp.Or(p.name, in.Name)
	d.size += int64(len(p.callID) + len(p.name) + len(in.Text) + len(in.Opaque))
	if d.size > d.limit {
		return replyTooLarge(d.limit)
	}
	p.opaque = append(p.opaque, in.Opaque...)
	switch in.Kind {
	case abi.PartText:
		d.rawText += len(in.Text)
		d.release(d.stream.Write(in.Text))
	case abi.PartToolCall:
		p.arguments = append(p.arguments, in.Text...)
	}
	return nil
}

// part finds or starts the part that a delta adds to. Text only ever extends the
// last part, so that the parts keep the order in which the text was shown.
func (d *draft) part(key partKey) *draftPart {
	if n := len(d.parts); n > 0 && d.parts[n-1].partKey == key {
		return d.parts[n-1]
	}
	if p := d.byKey[key]; p != nil {
		return p
	}
	if len(d.parts) > 0 {
		d.size += partCost
	}
	p := &draftPart{partKey: key, rawStart: d.rawText, start: d.text.Len()}
	d.parts = append(d.parts, p)
	if key.kind != abi.PartText {
		if d.byKey == nil {
			d.byKey = map[partKey]*draftPart{}
		}
		d.byKey[key] = p
	}
	return p
}

// release adds what the stream lets go, which never ends within a character.
func (d *draft) release(text string, masked int) {
	d.masked += masked
	d.text.WriteString(validUTF8(text))
}

// endText releases what the stream has held back. If the text was cut short,
// that may be most of a secret.
func (d *draft) endText(complete bool) {
	if complete {
		d.release(d.stream.End())
	} else {
		d.release(d.stream.Abort())
	}
}

func (d *draft) hasNewText() bool { return d.text.Len() > d.taken }

// take returns the text and the count of masks that are new since the last take.
func (d *draft) take() (text string, masked int) {
	text, masked = d.text.String()[d.taken:], d.masked
	d.taken, d.masked = d.text.Len(), 0
	return text, masked
}

func (d *draft) hasToolCall() bool {
	return slices.ContainsFunc(d.parts, func(p *draftPart) bool { return p.kind == abi.PartToolCall })
}

// finishParts returns the parts, redacted. It comes after endText.
func (d *draft) finishParts(sawEcho bool) []abi.Part {
	texts := d.shareText()
	var parts []abi.Part
	for i, p := range d.parts {
		part := abi.Part{Kind: p.kind, Text: texts[i], Opaque: p.opaque}
		switch {
		case len(p.opaque) == 0:
		case d.redactor.Contains(p.opaque):
			part.Opaque = nil
			d.masked++
		case sawEcho && bytes.Contains(p.opaque, []byte(redact.Mask)):
			part.Opaque = nil // counted as an echo
		}
		if p.kind == abi.PartToolCall {
			part.CallID = d.clean(d.redactor.Text, p.callID)
			part.Name = d.clean(d.redactor.Text, p.name)
			part.Text = d.clean(d.redactor.JSON, string(p.arguments))
		} else if part.Text == "" && len(part.Opaque) == 0 {
			continue
		}
		parts = append(parts, part)
	}
	return parts
}

func (d *draft) clean(mask func(string) (string, int), s string) string {
	s, masked := mask(s)
	d.masked += masked
	return validUTF8(s)
}

// shareText gives each text part its stretch of the text. The borders are the
// provider's own unless masks moved them. Then what the stream was holding back
// at a border goes to the later part.
func (d *draft) shareText() []string {
	texts := make([]string, len(d.parts))
	rest := d.text.String()
	unmoved := len(rest) == d.rawText
	for i, p := range slices.Backward(d.parts) {
		if p.kind != abi.PartText {
			continue
		}
		start := p.start
		if unmoved {
			start = runeStart(rest, min(p.rawStart, len(rest)))
		}
		rest, texts[i] = rest[:start], rest[start:]
	}
	return texts
}
