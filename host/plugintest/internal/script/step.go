package script

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/cucumber/godog"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Step is one sentence that scenarios may use.
type Step struct {
	// Form is the sentence as the manual writes it. A word in capitals stands
	// for a value: N and STATUS for a number, METHOD for a word, and any in
	// quotes for a string. TEXT, JSON and TABLE can only come last.
	Form string
	// Do is a function that takes those values and returns an error. It takes
	// JSON as a [JSON] or as the type to decode it to, and a table as a [Table].
	Do any
}

// JSON is the text of one valid JSON value.
type JSON string

// A Table has a map for each row, from the column's heading to the cell.
type Table []map[string]string

// expression matches the form, with a group for each value. The last group is
// empty if the value follows the step.
func (s Step) expression() *regexp.Regexp {
	var pattern strings.Builder
	for word := range strings.FieldsSeq(s.Form) {
		switch {
		case word == "N" || word == "STATUS":
			pattern.WriteString(` (\d+)`)
		case word == "METHOD":
			pattern.WriteString(` ([A-Z]+)`)
		case word == "TEXT":
			pattern.WriteString(`(?: (".*")|:)`)
		case word == "JSON":
			pattern.WriteString(`(?: (.+)|:)`)
		case word == "TABLE":
			pattern.WriteString(`():`)
		case word[0] == '"':
			pattern.WriteString(` ("(?:[^"\\]|\\.)*")`)
		default:
			pattern.WriteString(" " + regexp.QuoteMeta(word))
		}
	}
	return regexp.MustCompile("^" + strings.TrimPrefix(pattern.String(), " ") + "$")
}

// bind reads the values of a step that matches the form.
func (s Step) bind(step *godog.Step) (do func() error, err error) {
	fn := reflect.ValueOf(s.Do)
	groups := s.expression().FindStringSubmatch(step.Text)[1:]
	if step.Argument != nil && !slices.Contains(groups, "") {
		return nil, errors.New("it takes no doc string or table unless it ends in a colon")
	}
	values := make([]reflect.Value, len(groups))
	for i, group := range groups {
		value := reflect.New(fn.Type().In(i))
		if err := read(value.Interface(), group, step); err != nil {
			return nil, err
		}
		values[i] = value.Elem()
	}
	return func() error {
		err, _ := reflect.TypeAssert[error](fn.Call(values)[0])
		return err
	}, nil
}

func read(into any, text string, step *godog.Step) error {
	if table, ok := into.(*Table); ok {
		return table.read(step)
	}
	inline := text != ""
	if !inline {
		if step.Argument == nil || step.Argument.DocString == nil {
			return errors.New(`it ends in a colon, so a doc string in """ must follow`)
		}
		text = step.Argument.DocString.Content
	}
	if s, ok := into.(*string); ok && (!inline || text[0] != '"') {
		*s = text
		return nil
	}
	if raw, ok := into.(*JSON); ok {
		*raw, into = JSON(text), new(jsontext.Value)
	}
	if err := json.Unmarshal([]byte(text), into, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("its value is not the JSON that the step takes: %w", err)
	}
	return nil
}

func (t *Table) read(step *godog.Step) error {
	if step.Argument == nil || step.Argument.DataTable == nil {
		return errors.New("a table must follow it")
	}
	rows := step.Argument.DataTable.Rows
	for _, row := range rows[1:] {
		cells := map[string]string{}
		for i, cell := range row.Cells {
			cells[rows[0].Cells[i].Value] = cell.Value
		}
		*t = append(*t, cells)
	}
	return nil
}

// Check returns an error unless the scenario can be run with these steps.
func (s *Scenario) Check(steps []Step) error {
	if len(s.pickle.Steps) == 0 {
		return fmt.Errorf("%s: the scenario has no steps; each begins with Given, When, Then or And", s.Source)
	}
	for _, step := range s.pickle.Steps {
		var err error
		if i := slices.IndexFunc(steps, func(s Step) bool { return s.expression().MatchString(step.Text) }); i >= 0 {
			_, err = steps[i].bind(step)
		} else {
			err = fmt.Errorf("there is no such step; the nearest is `%s`", nearest(step.Text, steps))
		}
		if err != nil {
			return fmt.Errorf("%s: in the step `%s`: %w", s.Source, step.Text, err)
		}
	}
	return nil
}

// nearest compares the words alone, since a long value would outweigh them.
func nearest(text string, steps []Step) string {
	values := regexp.MustCompile(`[{\[].*|"[^"]*"|\d+|\b[A-Z]+\b`)
	distance := func(s Step) int {
		return levenshtein.ComputeDistance(values.ReplaceAllString(text, "_"), values.ReplaceAllString(s.Form, "_"))
	}
	return slices.MinFunc(steps, func(a, b Step) int { return distance(a) - distance(b) }).Form
}
