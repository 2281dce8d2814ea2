package main

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// printable spells out control characters, so that text from a model, a tool
// or a client cannot drive the terminal.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// brief fits text into a table's cell.
func brief(text string) string {
	const width = 72
	// No more than this many bytes can show, however long the text is.
	cut := text[:min(len(text), 16*width)]
	runes := []rune(printable(strings.Join(strings.Fields(cut), " ")))
	if len(runes) > width || len(cut) < len(text) {
		return string(runes[:min(len(runes), width-1)]) + "…"
	}
	return string(runes)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
