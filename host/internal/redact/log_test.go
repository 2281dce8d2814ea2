package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/slogtest"
)

type lazy string

func (l lazy) LogValue() slog.Value { return slog.GroupValue(slog.String("inner", string(l))) }

func TestHandlerMasksEverything(t *testing.T) {
	secret := canary
	r := NewSource(secret, "12345678")
	for name, log := range map[string]func(*slog.Logger){
		"message":    func(l *slog.Logger) { l.Info("got " + secret) },
		"key":        func(l *slog.Logger) { l.Info("", secret, 1) },
		"string":     func(l *slog.Logger) { l.Info("", "k", secret) },
		"number":     func(l *slog.Logger) { l.Info("", "k", 12345678) },
		"bytes":      func(l *slog.Logger) { l.Info("", "k", []byte(secret)) },
		"error":      func(l *slog.Logger) { l.Info("", "k", fmt.Errorf("call: %w", errors.New(secret))) },
		"pointer":    func(l *slog.Logger) { l.Info("", "k", struct{ P *string }{&secret}) },
		"unexported": func(l *slog.Logger) { l.Info("", "k", struct{ s string }{secret}) },
		"group":      func(l *slog.Logger) { l.Info("", slog.Group("g", slog.Group("h", "k", secret))) },
		"valuer":     func(l *slog.Logger) { l.Info("", "k", lazy(secret)) },
		"with":       func(l *slog.Logger) { l.With("k", secret).Info("") },
		"with group": func(l *slog.Logger) { l.WithGroup(secret).Info("", "k", 1) },
	} {
		var text, asJSON bytes.Buffer
		log(slog.New(Handler(slog.NewTextHandler(&text, nil), r)))
		log(slog.New(Handler(slog.NewJSONHandler(&asJSON, nil), r)))
		for _, line := range []string{text.String(), asJSON.String()} {
			if !strings.Contains(line, Mask) || strings.Contains(line, secret[:8]) {
				t.Errorf("%s: %s", name, line)
			}
		}
	}
}

func TestHandlerKeepsCleanValues(t *testing.T) {
	var out bytes.Buffer
	slog.New(Handler(slog.NewJSONHandler(&out, nil), NewSource())).Info("m", "n", 1, "list", []int{1}, "none", nil)
	if want := `"msg":"m","n":1,"list":[1],"none":null}`; !strings.Contains(out.String(), want) {
		t.Errorf("got %s, want %s", &out, want)
	}
}

func TestHandlerContract(t *testing.T) {
	var out bytes.Buffer
	slogtest.Run(t, func(*testing.T) slog.Handler {
		out.Reset()
		return Handler(slog.NewJSONHandler(&out, nil), NewSource())
	}, func(t *testing.T) (record map[string]any) {
		if err := json.Unmarshal(out.Bytes(), &record); err != nil {
			t.Fatal(err)
		}
		return record
	})
}
