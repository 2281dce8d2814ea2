package steps

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/leak"
)

// filler is repeated to make a text of a given size.
const filler = "Sixteen letters "

var (
	placeholderPattern = regexp.MustCompile(`\{\w[\w -]*\}`)
	fillerPattern      = regexp.MustCompile(`^(\d+) KiB of text$`)
	findingsPattern    = regexp.MustCompile(`^(\d+) findings of type (\w+)$`)
)

// expand replaces the placeholders in each of the texts.
func (w *World) expand(texts ...*string) (err error) {
	for _, text := range texts {
		*text = placeholderPattern.ReplaceAllStringFunc(*text, func(placeholder string) string {
			value := w.placeholder(placeholder[1 : len(placeholder)-1])
			if value == "" {
				err = cmp.Or(err, kitErrorf("the placeholder %s stands for nothing", placeholder))
			}
			return value
		})
	}
	return err
}

// placeholder returns what a name stands for, or "".
func (w *World) placeholder(name string) string {
	if run, ok := strings.CutPrefix(name, "run "); ok && w.runs[run] != nil {
		return w.runs[run].id
	}
	if thread, ok := strings.CutPrefix(name, "thread "); ok {
		return w.threads[thread]
	}
	if question, ok := strings.CutPrefix(name, "question "); ok && w.questions[question] != nil {
		return w.questions[question].text
	}
	if question, ok := strings.CutPrefix(name, "id of question "); ok && w.questions[question] != nil {
		return w.questions[question].id
	}
	if run, ok := strings.CutPrefix(name, "challenge of run "); ok && w.runs[run] != nil {
		return w.runs[run].challenge()
	}
	if name == "cursor" {
		return url.QueryEscape(w.cursor)
	}
	if m := findingsPattern.FindStringSubmatch(name); m != nil {
		return manyFindings(number(m[1], 0), m[2])
	}
	if m := fillerPattern.FindStringSubmatch(name); m != nil {
		return strings.Repeat(filler, number(m[1], 0)<<10/len(filler))
	}
	if name == "private_key" {
		return "-----BEGIN PRIVATE KEY-----\n" + w.values["key_material"] + "\n-----END PRIVATE KEY-----"
	}
	if secret, encoding, ok := strings.Cut(name, " as "); ok && w.values[secret] != "" {
		return leak.Encodings(w.values[secret])[encoding]
	}
	if part, secret, ok := strings.Cut(name, " of "); ok {
		v := w.values[secret]
		return map[string]string{"first half": v[:len(v)/2], "second half": v[len(v)/2:], "most": v[:len(v)*9/10]}[part]
	}
	return w.values[name]
}

// rows returns a table's rows by the names in its first row, with placeholders replaced.
func (w *World) rows(table *godog.Table) ([]map[string]string, error) {
	var rows []map[string]string
	for _, row := range table.Rows[1:] {
		cells := map[string]string{}
		for i, cell := range row.Cells {
			value := cell.Value
			if err := w.expand(&value); err != nil {
				return nil, err
			}
			cells[table.Rows[0].Cells[i].Value] = value
		}
		rows = append(rows, cells)
	}
	if len(rows) == 0 {
		return nil, kitErrorf("the table has no row under its heading")
	}
	return rows, nil
}

// number returns the value of digits that a step's pattern matched, or
// otherwise if that part was left out.
func number(digits string, otherwise int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return otherwise
}
