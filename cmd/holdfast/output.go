package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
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

func oneLine(text string) string { return printable(strings.Join(strings.Fields(text), " ")) }

// brief fits text into a table's cell.
func brief(text string) string {
	const width = 72
	// No more than this many bytes can show, however long the text is.
	cut := text[:min(len(text), 16*width)]
	runes := []rune(oneLine(cut))
	if len(runes) > width || len(cut) < len(text) {
		return string(runes[:min(len(runes), width-1)]) + "…"
	}
	return string(runes)
}

// indent sets text off, as whole lines, so that none can pass for the command's own.
func indent(text string) string { return prefixLines("  ", printable(text)) }

func prefixLines(prefix, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return b.String()
}

// printTable prints one page of a list, whose rows have tabs between their cells.
func printTable(out io.Writer, rows []string, nextCursor string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(rows, "\n"))
	if nextCursor != "" {
		fmt.Fprintf(w, "\nThere are more: add --cursor %s\n", nextCursor)
	}
	return w.Flush()
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
