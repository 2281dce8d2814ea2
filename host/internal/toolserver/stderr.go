package toolserver

import (
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/internal/redact"
)

const (
	// What is kept of a line until its end. It is far more than is logged, so that a
	// secret which became known after the child started is still seen whole.
	maxHeldLine       = 16 << 10
	maxLinesPerSecond = 200
)

// logLines logs a child's standard error until it ends. The text is redacted
// before it is cut into lines, since a secret may span several.
func logLines(stderr io.Reader, log *slog.Logger, secrets *redact.Source) {
	lines := lineLog{log: log, secrets: secrets}
	stream := secrets.Redactor().Stream()
	buf := make([]byte, 4<<10)
	for {
		n, err := stderr.Read(buf)
		text, _ := stream.Write(string(buf[:n]))
		lines.write(text)
		if err != nil {
			break
		}
	}
	rest, _ := stream.Abort()
	lines.write(rest + "\n")
	lines.reportDropped()
}

type lineLog struct {
	log     *slog.Logger
	secrets *redact.Source
	line    []byte

	second          time.Time // when the count began
	logged, dropped int
}

func (l *lineLog) write(text string) {
	for piece := range strings.Lines(text) {
		l.line = append(l.line, piece[:min(len(piece), maxHeldLine-len(l.line))]...)
		if strings.HasSuffix(piece, "\n") {
			l.emit(strings.TrimRight(string(l.line), "\r\n"))
			l.line = l.line[:0]
		}
	}
}

func (l *lineLog) emit(line string) {
	if line == "" {
		return
	}
	if time.Since(l.second) >= time.Second {
		l.reportDropped()
		l.second, l.logged = time.Now(), 0
	}
	if l.logged == maxLinesPerSecond {
		l.dropped++
		return
	}
	l.logged++
	line, _ = brief(l.secrets.Redactor(), line)
	l.log.Info("tool server output", "line", line)
}

func (l *lineLog) reportDropped() {
	if l.dropped > 0 {
		l.log.Warn("a tool server wrote to standard error too fast", "dropped_lines", l.dropped)
	}
	l.dropped = 0
}
