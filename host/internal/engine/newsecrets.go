package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A secretWatch covers a secret that becomes known during a model call, whose
// redactor cannot learn it. From then on the call's text is held back, and a
// reply that has the secret is dropped, for the call to begin again.
type secretWatch struct {
	secrets *redact.Source
	tenant  string
	// began is the tenant's redactor as the call began.
	began  *redact.Redactor
	held   strings.Builder
	masked int
}

func (w *secretWatch) changed() bool { return w.secrets.For(w.tenant) != w.began }

// hold reports whether it has taken the text.
func (w *secretWatch) hold(text string, masked int) bool {
	if !w.changed() {
		return false
	}
	w.held.WriteString(text)
	w.masked += masked
	return true
}

// release adds what was held to the end of a call. It reports false if that has a secret.
func (w *secretWatch) release(end *run.ModelEnded) bool {
	if !w.changed() {
		return true
	}
	end.Tail, end.Masked = w.held.String()+end.Tail, end.Masked+w.masked
	var joined strings.Builder
	texts := slices.AppendSeq([]string{end.Tail, end.Remote.Reason}, maps.Values(end.Rejected))
	for _, part := range end.Parts {
		joined.WriteString(part.Text)
		texts = append(texts, part.CallID, part.Name, string(part.Opaque))
	}
	if end.Failure != nil {
		texts = append(texts, end.Failure.Message)
	}
	if end.Question != nil {
		texts = append(texts, end.Question.ID, end.Question.Text)
	}
	now := w.secrets.For(w.tenant).WithoutShapes()
	return !slices.ContainsFunc(append(texts, joined.String()), func(text string) bool {
		_, masked := maskCut(now, strings.TrimSuffix(text, cutMark))
		return masked > 0
	})
}

// cutMark ends a message that a call has shortened.
const cutMark = "…"

// maskAgain is for a call's text, if there may be secrets that the call did not know.
func maskAgain(r *redact.Redactor, text string) (string, int) {
	text, masked := r.JSON(text)
	if start, cut := strings.CutSuffix(text, cutMark); cut {
		start, more := maskCut(r.WithoutShapes(), start)
		return start + cutMark, masked + more
	}
	return text, masked
}

// maskCut masks a text that may have been cut inside a secret.
func maskCut(r *redact.Redactor, text string) (string, int) {
	stream := r.Stream()
	text, masked := stream.Write(text)
	rest, more := stream.Abort()
	return text + rest, masked + more
}
