package sandbox

import (
	"context"
	"log/slog"
	"strings"

	"github.com/holdfast/holdfast/abi"
)

// Text from a plugin is redacted first and cut afterwards, or a cut could leave
// part of a secret that the redactor no longer knows.
const (
	// maxReadBytes is how much of a text is redacted. If there was more, the
	// last marginBytes of the result go too, as they may end inside a secret.
	maxReadBytes = 256 << 10
	marginBytes  = 64 << 10

	maxErrorBytes  = 4 << 10
	maxRecordBytes = 8 << 10
	maxLogCalls    = 32 // in one plugin call

	cutMark = " [cut]"
)

// redact masks the secrets in the start of a text of any length.
func (s *Sandbox) redact(tenant, text string) string {
	if len(text) <= maxReadBytes {
		return s.opts.Redact(tenant, text)
	}
	text = s.opts.Redact(tenant, text[:maxReadBytes])
	return text[:max(0, len(text)-marginBytes)] + cutMark
}

// clean returns text redacted, as valid UTF-8, and cut to about limit bytes.
func (s *Sandbox) clean(text string, limit int) string { return cut(s.redact("", text), limit) }

func (o *output) clean(text string) string {
	return cut(o.sandbox.redact(o.tenant, text), maxRecordBytes)
}

func cut(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + cutMark
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// output carries what an instance logs and prints to the host's log.
type output struct {
	sandbox        *Sandbox
	logger         *slog.Logger
	tenant         string
	stdout, stderr stream
	logCalls       int
	op             abi.Op // of the call in progress
}

// A stream gathers one call's writes, so that a secret is found across them.
type stream struct{ text []byte }

func (s *stream) Write(p []byte) (int, error) {
	room := maxReadBytes + 1 - len(s.text) // The extra byte shows that there was more.
	s.text = append(s.text, p[:min(len(p), room)]...)
	return len(p), nil
}

func (o *output) log(level slog.Level, message string) {
	level = min(max(level, slog.LevelDebug), slog.LevelError)
	if !o.logger.Enabled(context.Background(), level) {
		return
	}
	if o.logCalls++; o.logCalls <= maxLogCalls {
		o.logger.Log(context.Background(), level, "plugin log", "text", o.clean(message))
	}
}

// flush ends a call.
func (o *output) flush() {
	o.flushStream("plugin stdout", &o.stdout)
	o.flushStream("plugin stderr", &o.stderr)
	if o.logCalls > maxLogCalls {
		o.logger.Warn("plugin logged too much in one call", "op", o.op, "dropped", o.logCalls-maxLogCalls)
	}
	o.logCalls = 0
}

func (o *output) flushStream(name string, s *stream) {
	if len(s.text) > 0 {
		o.logger.Info(name, "text", strings.TrimSpace(o.clean(string(s.text))))
		s.text = nil
	}
}

// lastWords returns, on one line, what a failed guest wrote to standard error.
// Of a Go guest's crash report, that is the message without the stacks.
func (o *output) lastWords() string {
	text := o.sandbox.redact(o.tenant, string(o.stderr.text))
	for _, start := range []string{"panic: ", "fatal error: "} {
		if i := strings.Index(text, start); i >= 0 {
			text, _, _ = strings.Cut(text[i:], "\n\n")
			break
		}
	}
	return strings.Join(strings.Fields(cut(text, maxErrorBytes/4)), " ")
}
