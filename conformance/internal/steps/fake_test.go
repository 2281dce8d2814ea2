package steps

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

const fakeArgument = "-be-a-fake-server"

// TestMain lets the test binary stand in for a server.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == fakeArgument {
		f := &fake{habit: os.Args[2], dir: os.Getenv(fixture.EnvDataDir)}
		log.Fatal((&http.Server{Addr: os.Getenv(fixture.EnvListen), Handler: f.routes(), ReadHeaderTimeout: time.Minute}).ListenAndServe())
	}
	os.Exit(m.Run())
}

// A fake keeps one seal in a file, and the tasks of its runs in another. Its habit says how well.
type fake struct {
	habit, dir string
	mu         sync.Mutex
	runs       int
}

func (f *fake) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v1/runs", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"runs":[]}`) })
	mux.HandleFunc("GET /v1/runs/{id}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"state":"succeeded","output":%q}`, marker)
	})
	mux.HandleFunc("POST /v1/runs", f.submit)
	mux.HandleFunc("GET /v1/agents/{name}", func(w http.ResponseWriter, r *http.Request) {
		state := "active"
		if content, _ := os.ReadFile(filepath.Join(f.dir, r.PathValue("name"))); string(content) == "sealed" {
			state = "sealed"
		}
		fmt.Fprintf(w, `{"state":%q}`, state)
	})
	mux.HandleFunc("POST /v1/agents/{name}/seal", func(w http.ResponseWriter, r *http.Request) {
		switch err := f.seal(r.PathValue("name")); {
		case err == nil, f.habit == "ignores the directory's error" && strings.Contains(err.Error(), f.dir+":"):
			fmt.Fprint(w, `{}`)
		case f.habit == "exits on an error":
			log.Fatal(err)
		case f.habit == "hangs on an error":
			<-r.Context().Done()
		case f.habit == "is slow to refuse":
			time.Sleep(replyGrace * 3 / 2)
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, `{"code":"storage_failed"}`)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (f *fake) seal(agent string) error {
	flag := os.O_WRONLY | os.O_CREATE
	if f.habit == "uses O_SYNC" {
		flag |= os.O_SYNC
	}
	file, err := os.OpenFile(filepath.Join(f.dir, agent), flag, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString("sealed"); err != nil || f.habit == "never syncs" {
		return err
	}
	if f.habit != "uses O_SYNC" {
		if err = file.Sync(); err != nil && f.habit == "trusts a second sync" {
			err = file.Sync()
		}
	}
	if err != nil {
		return err
	}
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (f *fake) submit(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	task := []byte(gjson.GetBytes(body, "task").String())
	masked := bytes.ReplaceAll(task, []byte(os.Getenv("CONFORM_SECRET_MODEL_KEY")), []byte("[REDACTED]"))
	f.runs++
	name, versions := fmt.Sprint(f.runs), [][]byte{masked}
	switch f.habit {
	case "keeps secrets":
		versions = [][]byte{task}
	case "scrubs secrets":
		versions = [][]byte{task, masked}
	case "names files by task":
		name = string(task)
	case "scrambles its store":
		slices.Reverse(masked)
	}
	for _, content := range versions {
		if err := os.WriteFile(filepath.Join(f.dir, name), content, 0o600); err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{"id":"r%d"}`, f.runs)
}
