package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/holdfast/holdfast/internal/pluginentry"
)

// Load reads a TOML file, applies the defaults, makes its paths absolute, and
// validates it. An error has a line for each problem, which starts with the file
// and the line. For a missing file, the error wraps [io/fs.ErrNotExist].
//
// Agents may also list the goTools, which are the names of the embedder's own.
func Load(path string, goTools ...string) (Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the config: %w", err)
	}
	text, err := readText(path)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the config: %w", err)
	}
	// Instructions that span lines must not depend on the system that saved them.
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))

	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		return Config{}, syntaxError(path, text, err)
	}
	var found problems
	if found.checkTable(nil, document, reflect.TypeFor[Config]()); len(found) > 0 {
		return Config{}, found.inFile(path, text)
	}
	var c Config
	if err := toml.Unmarshal(text, &c); err != nil {
		return Config{}, syntaxError(path, text, err)
	}
	c = c.WithDefaults()
	if found = append(c.resolvePaths(dir), c.problems(slices.Concat(goTools, c.Retirement.tools()))...); len(found) > 0 {
		return Config{}, found.inFile(path, text)
	}
	return c, nil
}

// syntaxError neither wraps err nor uses its long form, which quotes the file.
func syntaxError(path string, text []byte, err error) error {
	var culprit rune
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := at.Position()
		path = fmt.Sprintf("%s:%d:%d", path, line, column)
		fromLine := bytes.SplitN(text, []byte("\n"), line)[line-1]
		culprit, _ = utf8.DecodeRune(fromLine[column-1:])
	}
	cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": strconv.")
	switch {
	case strings.Contains(cause, "UTF-8"):
		cause += ": save the file as UTF-8"
	case culprit == '`':
		cause = "a backtick: remove any Markdown that was copied with the text"
	case culprit >= utf8.RuneSelf && culprit != utf8.RuneError:
		// The parser would name only the character's first byte.
		cause = fmt.Sprintf("unexpected %#U: outside a string, use plain spaces, straight quotes and ASCII letters", culprit)
	case strings.Contains(cause, "escape"):
		cause += `: put text that has backslashes in single quotes, as in 'C:\data'`
	case strings.Contains(cause, "at start of value"), strings.Contains(cause, "expected keyword"):
		cause += `: put text in quotes`
	}
	return fmt.Errorf("%s: not valid TOML: %s", path, cause)
}

// resolvePaths makes each relative path start from dir.
func (c *Config) resolvePaths(dir string) (found problems) {
	resolve := func(path *string, k ...string) {
		// Each of these would name a file all the same, and for data_dir begin a new, empty store.
		switch {
		case *path == "~" || strings.HasPrefix(filepath.ToSlash(*path), "~/"):
			found.add(k, "~ is not expanded: write the full path")
		case strings.HasPrefix(*path, "$") || strings.HasPrefix(*path, "%"):
			found.add(k, "a variable is not expanded: write the full path")
		case strings.ContainsFunc(*path, unicode.IsControl):
			found.add(k, `has a tab or a line break, as \t or \n gives: put a path that has backslashes in single quotes`)
		case strings.TrimSpace(*path) != *path:
			found.add(k, "begins or ends with white space: remove it")
		case *path != "" && !filepath.IsAbs(*path):
			*path = filepath.Join(dir, *path)
		}
	}
	resolvePlugin := func(p *Plugin, k ...string) {
		if pluginentry.IsFile(p.Source) {
			resolve(&p.Source, key(k).with("plugin")...)
		}
	}
	resolve(&c.DataDir, "data_dir")
	resolve(&c.CacheDir, "cache_dir")
	resolve(&c.TLS.CertFile, "tls", "cert_file")
	resolve(&c.TLS.KeyFile, "tls", "key_file")
	resolvePlugin(&c.Ledger.Plugin, "ledger")
	resolve(&c.Ledger.URLFile, "ledger", "url_file")
	for name, t := range c.Tokens {
		resolve(&t.File, "tokens", name, "file")
		c.Tokens[name] = t
	}
	for name, s := range c.Secrets {
		resolve(&s.File, "secrets", name, "file")
		c.Secrets[name] = s
	}
	for name, p := range c.Providers {
		resolvePlugin(&p.Plugin, "providers", name)
		c.Providers[name] = p
	}
	for name, s := range c.ToolServers {
		if len(s.Command) > 0 {
			s.Dir = cmp.Or(s.Dir, ".")
			resolve(&s.Dir, "tool_servers", name, "dir")
			// A bare name is looked up on the PATH.
			if filepath.Base(s.Command[0]) != s.Command[0] {
				resolve(&s.Command[0], "tool_servers", name, "command")
			}
		}
		c.ToolServers[name] = s
	}
	for name, a := range c.Adapters {
		resolvePlugin(&a.Plugin, "adapters", name)
		c.Adapters[name] = a
	}
	slices.SortFunc(found, func(a, b problem) int { return slices.Compare(a.key, b.key) })
	return found
}

// inFile returns the problems as an error, in the order of the file's lines.
// A key that is missing gets the line of its table.
func (p problems) inFile(path string, text []byte) error {
	lines := keyLines(text)
	line := func(k key) int {
		for len(k) > 0 && lines[k.String()] == 0 {
			k = k[:len(k)-1]
		}
		return lines[k.String()]
	}
	slices.SortStableFunc(p, func(a, b problem) int { return line(a.key) - line(b.key) })
	return p.join(func(k key) string { return fmt.Sprintf("%s:%d: ", path, line(k)) })
}

// deepestKey is the length of a key such as agents.NAME.budget.tokens.
const deepestKey = 4

// keyLines returns the line on which each key of a valid document first appears.
func keyLines(text []byte) map[string]int {
	lines := map[string]int{}
	line, offset := 1, 0
	var visit func(k key, node *unstable.Node) key
	visit = func(k key, node *unstable.Node) key {
		for parts := node.Key(); parts.Next() && len(k) < deepestKey; {
			start := int(parts.Node().Raw.Offset)
			line, offset = line+bytes.Count(text[offset:start], []byte("\n")), start
			if k = k.with(string(parts.Node().Data)); lines[k.String()] == 0 {
				lines[k.String()] = line
			}
		}
		if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for members := node.Value().Children(); members.Next(); {
				visit(k, members.Node())
			}
		}
		return k
	}

	var parser unstable.Parser
	var table key
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(table, node)
		} else {
			table = visit(nil, node)
		}
	}
	return lines
}
