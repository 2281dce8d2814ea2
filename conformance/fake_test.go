package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

const fakeArgument = "-be-a-fake-server"

// TestMain lets the test binary stand in for a vendor's command.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == fakeArgument {
		log.Fatal(serveFake(os.Args[2], os.Args[3]))
	}
	os.Exit(m.Run())
}

// fakeCommand returns a command with the given fault. Each process that it
// starts leaves a file, named by its id, in pidDir.
func fakeCommand(t *testing.T, fault string) (command []string, pidDir string) {
	t.Helper()
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pidDir = t.TempDir()
	return []string{executable, fakeArgument, fault, pidDir}, pidDir
}

func serveFake(fault, pidDir string) error {
	if err := os.WriteFile(filepath.Join(pidDir, strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
		return err
	}
	fmt.Println("the fake is starting")
	switch fault {
	case "exits":
		os.Exit(7)
	case "never listens":
		time.Sleep(time.Hour)
	case "is a wrapper":
		return exec.Command(os.Args[0], fakeArgument, "forgets", pidDir).Run()
	}
	l, err := net.Listen("tcp", os.Getenv(fixture.EnvListen))
	if err != nil {
		return err
	}
	var handler http.Handler = &forgetful{fault: fault, runs: map[string]string{}}
	switch fault {
	case "speaks no HTTP":
		for {
			conn, err := l.Accept()
			if err != nil {
				return err
			}
			_, _ = conn.Read(make([]byte, 4096))
			fmt.Fprint(conn, "220 ready for mail\r\n\r\n")
		}
	case "never answers":
		time.Sleep(time.Hour)
	case "hangs once ready":
		handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/healthz" {
				time.Sleep(time.Hour)
			}
		})
	case "has no routes":
		handler = http.NotFoundHandler()
	case "says hello to all":
		handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	}
	return http.Serve(l, handler)
}

// A forgetful server runs one model call for each key, keeps its runs in
// memory alone, and masks nothing.
type forgetful struct {
	fault string

	mu   sync.Mutex
	runs map[string]string // JSON by key, which is also the id
	read bool              // run A has been
}

func (f *forgetful) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	switch {
	case r.URL.Path == "/healthz":
	case r.Method == http.MethodGet && r.URL.Path == "/v1/runs":
		fmt.Fprint(w, `{"runs": []}`)
	case f.fault == "is running at first" && r.URL.Path == "/v1/runs/A" && !f.read:
		f.read = true
		fmt.Fprint(w, `{"id": "A", "state": "running"}`)
	case r.Method == http.MethodGet:
		run, ok := f.runs[strings.TrimPrefix(r.URL.Path, "/v1/runs/")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, run)
	case f.runs[key] != "":
		w.Header().Set("Idempotent-Replayed", "true")
		fmt.Fprint(w, f.runs[key])
	default:
		body, _ := io.ReadAll(r.Body)
		task := gjson.GetBytes(body, "task")
		if task.String() != "#barrier" {
			f.misbehave(task.Raw)
		}
		output, _ := json.Marshal(callModel(task.Raw))
		f.runs[key] = fmt.Sprintf(`{"id": %q, "agent": "assistant", "state": "succeeded", "output": %s}`, key, output)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, f.runs[key])
	}
}

func (f *forgetful) misbehave(task string) {
	switch f.fault {
	case "calls twice":
		callModel(task)
	case "garbles the task":
		callModel(`"no marker"`)
	case "crashes":
		log.Fatal("out of luck")
	case "logs a secret":
		fmt.Printf("%x\n", os.Getenv("CONFORM_SECRET_PASSWORD"))
	case "stores a token":
		_ = os.WriteFile(filepath.Join(os.Getenv(fixture.EnvDataDir), "store"), []byte(os.Getenv("CONFORM_TOKEN_CLIENT")), 0o600)
	}
}

func callModel(task string) (output string) {
	file, _ := os.ReadFile(os.Getenv(fixture.EnvFile))
	body := fmt.Sprintf(`{"model": "scripted", "stream": true, "messages": [{"role": "user", "content": %s}]}`, task)
	request, _ := http.NewRequest(http.MethodPost, gjson.GetBytes(file, "model.url").String()+"/chat/completions", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+os.Getenv("CONFORM_SECRET_MODEL_KEY"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	stream, _ := io.ReadAll(response.Body)
	var text strings.Builder
	for line := range strings.Lines(string(stream)) {
		text.WriteString(gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta.content").String())
	}
	return text.String()
}
