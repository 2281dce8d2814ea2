package plugintest

import (
	"log/slog"
	"strings"
	"sync"
)

// A logTail keeps the last lines that plugins have logged.
type logTail struct {
	mu    sync.Mutex
	lines []string
}

func (l *logTail) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == "plugin" || a.Key == "tenant" {
				return slog.Attr{}
			}
			return a
		},
	}))
}

func (l *logTail) Write(line []byte) (int, error) {
	const keep = 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines[max(0, len(l.lines)+1-keep):], string(line))
	return len(line), nil
}

func (l *logTail) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := strings.Join(l.lines, "")
	l.lines = nil
	return strings.TrimSpace(text)
}
