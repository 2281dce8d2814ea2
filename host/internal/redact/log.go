package redact

import (
	"context"
	"fmt"
	"log/slog"
)

// Handler returns a handler that redacts each record and passes it to next.
func Handler(next slog.Handler, r *Redactor) slog.Handler { return handler{next, r} }

type handler struct {
	next slog.Handler
	r    *Redactor
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.text(record.Message), record.PC)
	record.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.attr(a))
		return true
	})
	return h.next.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.next.WithAttrs(h.attrs(attrs)), h.r}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.next.WithGroup(h.text(name)), h.r}
}

func (h handler) text(s string) string {
	s, _ = h.r.Text(s)
	return s
}

func (h handler) attrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return clean
}

func (h handler) attr(a slog.Attr) slog.Attr {
	v := a.Value.Resolve()
	if v.Kind() == slog.KindGroup {
		v = slog.GroupValue(h.attrs(v.Group())...)
	} else if s, n := h.r.Text(fmt.Sprintf("%+v", v.Any())); n > 0 {
		v = slog.StringValue(s)
	}
	return slog.Attr{Key: h.text(a.Key), Value: v}
}
