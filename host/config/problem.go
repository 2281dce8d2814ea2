package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/holdfast/holdfast/host/internal/redact"
)

// A key is the path to a setting, such as tools, charge, url.
type key []string

func (k key) with(part string) key { return append(slices.Clip(k), part) }

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// String gives the key as TOML spells it.
func (k key) String() string {
	parts := slices.Clone(k)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = strconv.Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// A problem is what is wrong with one setting, and what to do about it.
type problem struct {
	key  key
	text string
}

type problems []problem

func (p *problems) add(k key, format string, args ...any) {
	*p = append(*p, problem{k, fmt.Sprintf(format, args...)})
}

// join returns an error with a line for each problem, after what place gives for it.
func (p problems) join(place func(key) string) error {
	// A credential may have been pasted where a name belongs.
	shapes := redact.New(nil)
	var errs []error
	for _, one := range p {
		text, _ := shapes.Text(fmt.Sprintf("%s%s: %s", place(one.key), one.key, one.text))
		errs = append(errs, errors.New(text))
	}
	return errors.Join(errs...)
}

// nearest returns the first of the choices that is closest to s.
func nearest(s string, choices []string) string {
	s = strings.ToLower(s[:min(len(s), 64)])
	distance := func(choice string) int { return levenshtein.ComputeDistance(s, strings.ToLower(choice)) }
	return slices.MinFunc(choices, func(a, b string) int { return distance(a) - distance(b) })
}
