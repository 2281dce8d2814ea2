package redact

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
)

// Handler returns a handler that redacts each record's message, keys and values,
// and passes it to next. A value that holds a secret becomes a string. A record
// with the attribute "tenant" is masked for that tenant's secrets too. What
// Logger.With adds is masked at once, so the tenant must not come after it.
func Handler(next slog.Handler, secrets *Source) slog.Handler {
	return handler{next: next, secrets: secrets}
}

type handler struct {
	next    slog.Handler
	secrets *Source
	tenant  string
}

func (h *handler) noteTenant(a slog.Attr) bool {
	if a.Key == "tenant" {
		h.tenant = a.Value.Resolve().String()
	}
	return true
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	record.Attrs(h.noteTenant)
	clean := slog.NewRecord(record.Time, record.Level, h.text(record.Message), record.PC)
	record.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.attr(a))
		return true
	})
	return h.next.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		h.noteTenant(a)
	}
	return handler{h.next.WithAttrs(h.attrs(attrs)), h.secrets, h.tenant}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.next.WithGroup(h.text(name)), h.secrets, h.tenant}
}

func (h handler) text(s string) string { return h.secrets.MaskFor(h.tenant, s) }

func (h handler) attrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return clean
}

func (h handler) attr(a slog.Attr) slog.Attr {
	return slog.Attr{Key: h.text(a.Key), Value: h.value(a.Value.Resolve())}
}

func (h handler) value(v slog.Value) slog.Value {
	var renderings []string
	switch v.Kind() {
	case slog.KindGroup:
		return slog.GroupValue(h.attrs(v.Group())...)
	case slog.KindAny:
		renderings = render(v.Any())
	default:
		renderings = []string{v.String()}
	}
	for _, text := range renderings {
		if masked, n := h.secrets.For(h.tenant).Text(text); n > 0 {
			return slog.StringValue(masked)
		}
	}
	return v
}

// render returns what a handler may write for v. JSON follows pointers and
// marshalers, and fmt shows unexported fields, so each can reveal what the other hides.
func render(v any) []string {
	switch v := v.(type) {
	case []byte:
		return []string{string(v)}
	case json.RawMessage:
		return []string{string(v)}
	}
	// A value that cannot be marshaled is not written as JSON either.
	asJSON, _ := json.Marshal(v)
	if _, ok := v.(error); ok {
		return []string{fmt.Sprintf("%+v", v), fmt.Sprint(v), string(asJSON)}
	}
	return []string{string(asJSON), fmt.Sprintf("%+v", v)}
}
