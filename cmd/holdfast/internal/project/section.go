package project

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A section is sync's part of a user's file. What is before and after it is kept byte for byte.
type section struct {
	begin, end          string
	found               bool
	before, body, after string
}

func findSection(text, comment, client string) (section, error) {
	s := section{begin: comment + " BEGIN holdfast sync " + client, end: comment + " END holdfast sync " + client, before: text}
	var markers []string
	at, bodyAt := len(text)-len(strings.TrimPrefix(text, bom)), 0
	for line := range strings.Lines(text[at:]) {
		switch marker := strings.TrimSpace(line); marker {
		case s.begin:
			markers, s.before, bodyAt = append(markers, marker), text[:at], at+len(line)
		case s.end:
			markers, s.body, s.after = append(markers, marker), text[bodyAt:at], text[at+len(line):]
		}
		at += len(line)
	}
	if s.found = len(markers) > 0; s.found && !slices.Equal(markers, []string{s.begin, s.end}) {
		return s, fmt.Errorf("must have the line %q and then the line %q, once each; mend them, or delete the section", s.begin, s.end)
	}
	return s, nil
}

// replace returns the whole file with another body, or with no section if that is empty.
func (s section) replace(path, body string) (string, error) {
	if strings.Contains(body, s.begin) || strings.Contains(body, s.end) {
		return "", errors.New("would get a section with one of its own markers inside; take that out of the adapter's text")
	}
	var lines string
	if body != "" {
		lines = s.begin + "\n" + clean(body) + s.end + "\n"
		if start := clean(s.before); start != "" && !strings.HasSuffix(start, "\n") {
			lines = "\n" + lines
		}
	}
	if strings.Contains(s.before+s.body+s.after, "\r\n") {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	whole := s.before + lines + s.after
	if strings.HasSuffix(path, ".toml") {
		return whole, s.checkTOML(body, whole)
	}
	return whole, nil
}

// checkTOML makes sure that the user's settings mean the same beside the new section as they did.
func (s section) checkTOML(body, whole string) error {
	was, err := settingsOf(s.before + "\n" + s.body + "\n" + s.after)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position() // the markers' lines are there, and empty
		err = fmt.Errorf("line %d: %s", line, strings.TrimPrefix(at.Error(), "toml: "))
	}
	if err != nil {
		return fmt.Errorf("is not valid TOML: %w; mend it, and save it as UTF-8", err)
	}
	old, oldErr := settingsOf(s.body)
	ours, oursErr := settingsOf(body)
	got, gotErr := settingsOf(whole)
	if err := errors.Join(oldErr, oursErr, gotErr); err != nil {
		return fmt.Errorf("would not be valid TOML with holdfast's section: %w; rename your table of that name, or write it under a [header]", err)
	}
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if _, own := old[key]; own {
			continue
		}
		if got[key] != was[key] {
			return fmt.Errorf("has a setting, %s, that would change with holdfast's section; move it above the section", key)
		}
		// The rest of a server that has gone would keep the client from starting.
		for oldKey := range old {
			if table := tableOf(oldKey); table != "" && strings.HasPrefix(key, table) && !hasTable(ours, table) {
				return fmt.Errorf("has a setting, %s, in a table that sync would remove; delete it", key)
			}
		}
	}
	return nil
}

// settingsOf returns a document's values, as text, by their full keys.
func settingsOf(text string) (map[string]string, error) {
	var document map[string]any
	err := toml.Unmarshal([]byte(clean(text)), &document)
	settings := map[string]string{}
	var add func(prefix string, table map[string]any)
	add = func(prefix string, table map[string]any) {
		for key, value := range table {
			if inner, ok := value.(map[string]any); ok {
				add(prefix+strconv.Quote(key)+".", inner)
			} else {
				settings[prefix+strconv.Quote(key)] = fmt.Sprintf("%T %[1]v", value)
			}
		}
	}
	add("", document)
	return settings, err
}

// tableOf returns all of a key but its last part.
func tableOf(key string) string {
	if i := strings.LastIndex(key, `"."`); i >= 0 {
		return key[:i+2]
	}
	return ""
}

func hasTable(settings map[string]string, table string) bool {
	for key := range settings {
		if strings.HasPrefix(key, table) {
			return true
		}
	}
	return false
}
