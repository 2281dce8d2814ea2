package main

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/config"
)

type codeBlock struct{ language, text string }

func codeBlocks(t *testing.T, page string) (blocks []codeBlock) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, codeBlock{match[1], match[2]})
	}
	return blocks
}

// TestTutorials follows each page as a reader would:
//
//	console   "$ " begins a command, which must succeed unless it ends in "# fails",
//	          and print the lines after it
//	diff      "--- FILE" begins an edit, and "+++ FILE" a new file
//	toml      must be a valid config
func TestTutorials(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"plugins.md", "tutorial-provider.md", "tutorial-adapter.md", "tutorial-ledger.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			r := &tutorialReader{workspace: newAuthor(t)}
			r.need("sh")
			r.env = append(r.env, "PATH="+filepath.Dir(builtBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"), "no_proxy=127.0.0.1")
			for _, block := range codeBlocks(t, page) {
				switch block.language {
				case "console":
					for _, exchange := range strings.Split("\n"+strings.ReplaceAll(block.text, "\\\n", ""), "\n$ ")[1:] {
						command, output, _ := strings.Cut(exchange, "\n")
						r.enter(command, strings.Split(output, "\n"))
					}
				case "diff":
					r.edit(block.text)
				case "toml":
					w := newWorkspace(t, block.text)
					if _, err := config.Load(filepath.Join(w.dir, defaultConfigFile)); err != nil {
						t.Error(err)
					}
				}
			}
			if r.commands == 0 {
				t.Error("the page has no commands")
			}
		})
	}
}

type tutorialReader struct {
	*workspace
	commands int
	url      string // of the test's own server, which is on a free port
}

func (r *tutorialReader) need(program string) {
	_, err := exec.LookPath(program)
	skipWithout(r.t, program, err)
}

func (r *tutorialReader) enter(command string, want []string) {
	r.commands++
	switch program, rest, _ := strings.Cut(command, " "); {
	case program == "cd":
		r.workspace = r.in(rest)
	case command == "holdfast serve &":
		_, r.url = r.serve()
	default:
		r.need(strings.Replace(program, "holdfast", builtBinary(r.t), 1))
		out, err := r.tryTool("sh", "-c", strings.ReplaceAll(command, "http://127.0.0.1:7420", r.url))
		if (err != nil) != strings.HasSuffix(command, "# fails") {
			r.t.Fatalf("%s: got the error %v\n%s", command, err, out)
		}
		mentions(r.t, out, want...)
	}
}

func (r *tutorialReader) edit(diff string) {
	for _, hunk := range regexp.MustCompile(`(?m)^(?:---|\+\+\+) `).Split(diff, -1)[1:] {
		file, lines, _ := strings.Cut(hunk, "\n")
		var before, after strings.Builder
		for line := range strings.Lines(lines) {
			if line[0] != '+' {
				before.WriteString(line[1:])
			}
			if line[0] != '-' {
				after.WriteString(line[1:])
			}
		}
		var text string
		if before.Len() > 0 {
			text = r.read(file)
		}
		if strings.Count(text, before.String()) != 1 {
			r.t.Fatalf("%s does not have exactly one of:\n%s", file, &before)
		}
		r.write(file, strings.Replace(text, before.String(), after.String(), 1))
	}
}

// TestTheEmbeddingGuideCompiles reads the page's blocks as one function that has
// a ctx. Being excerpts, they may leave variables unused.
func TestTheEmbeddingGuideCompiles(t *testing.T) {
	t.Parallel()
	const module = "github.com/holdfast/holdfast/"
	imports := []string{"context", "errors", "fmt", "log/slog", "net/http", "os", "time", module + "host", module + "host/api", module + "host/config"}
	var body string
	var depth int
	for _, block := range codeBlocks(t, "embedding.md") {
		if block.language == "go" {
			body += "{\n" + block.text
			depth++
		}
	}
	if depth == 0 {
		t.Fatal("the page has no Go")
	}
	source := "package guide; import (\"" + strings.Join(imports, `"; "`) + "\"); func _(ctx context.Context) " + body + strings.Repeat("}", depth)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "the Go in embedding.md", source, 0)
	if err != nil {
		t.Fatal(err)
	}

	checker := types.Config{
		Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
			export, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
			if err != nil {
				return nil, err
			}
			return os.Open(strings.TrimSpace(string(export)))
		}),
		Error: func(err error) {
			if e, _ := errors.AsType[types.Error](err); !e.Soft || !strings.Contains(e.Msg, "and not used") {
				t.Error(err)
			}
		},
	}
	_, _ = checker.Check("guide", files, []*ast.File{file}, nil) // Error has had them all.
}
