package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type results struct {
	Setting  []string  `json:"setting"`
	Targets  []verdict `json:"targets"`
	Figures  []*figure `json:"figures"`
	Failures []string  `json:"failures,omitempty"`
}

// A figure is one measure of one subject, over the repeats.
type figure struct {
	Row     string    `json:"row"`
	Subject string    `json:"subject"`
	Measure string    `json:"measure"`
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"`
}

type sample struct {
	measure string
	value   float64
}

func (r *results) add(row, subject string, samples ...sample) {
	var progress []string
	for _, s := range samples {
		f := r.find(subject, s.measure)
		if f == nil {
			f = &figure{Row: row, Subject: subject, Measure: s.measure}
			r.Figures = append(r.Figures, f)
		}
		f.Samples = append(f.Samples, s.value)
		f.Median, f.Min, f.Max = percentile(f.Samples, 50), slices.Min(f.Samples), slices.Max(f.Samples)
		progress = append(progress, s.measure+": "+number(s.value))
	}
	log.Printf("%s | %s", subject, strings.Join(progress, " | "))
}

// find returns nil for what was not measured. No two rows have a subject of the same name.
func (r *results) find(subject, measure string) *figure {
	for _, f := range r.Figures {
		if f.Subject == subject && f.Measure == measure {
			return f
		}
	}
	return nil
}

// fail drops the subject's figures, so that it can reach no target.
func (r *results) fail(subject string, err error) {
	r.Figures = slices.DeleteFunc(r.Figures, func(f *figure) bool { return f.Subject == subject })
	failure := fmt.Sprintf("%s failed: %v", subject, err)
	log.Print(failure)
	r.Failures = append(r.Failures, failure)
}

// axes returns a row's subjects and measures, in the order that they were taken.
func (r *results) axes(row string) (subjects, measures []string) {
	for _, f := range r.Figures {
		if f.Row == row && !slices.Contains(subjects, f.Subject) {
			subjects = append(subjects, f.Subject)
		}
		if f.Row == row && !slices.Contains(measures, f.Measure) {
			measures = append(measures, f.Measure)
		}
	}
	return subjects, measures
}

func (r *results) save(dir string) error {
	encoded, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666) }
	err = errors.Join(write("results.json", string(encoded)+"\n"), write("results.md", r.markdown()))
	if chart := r.chart(); chart != "" {
		err = errors.Join(err, write("performance.svg", chart))
	}
	return err
}

// number shows at least three digits, unless the value is whole or below 1.
func number(value float64) string {
	switch {
	case value >= 100 || value == math.Trunc(value):
		return humanize.Comma(int64(math.Round(value)))
	case value >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}
