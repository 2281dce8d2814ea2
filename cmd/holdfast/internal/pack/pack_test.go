package pack

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

const (
	discoveryPath = "/.well-known/oauth-protected-resource/chatgpt/clerk"
	challenge     = `Bearer scope="a", resource_metadata="SELF` + discoveryPath + `"`
	app           = `{"name":"clerk","agent":"clerk","actions":["run"],"version":"1.0.0","display_name":"Clerk","description":"Counts."}`
	metadata      = `{"resource":"SELF/chatgpt/clerk","authorization_servers":["OTHER"],"holdfast_app":` + app + `}`
)

// A site answers a probe. In its text, SELF is its own origin, and OTHER one that nothing may contact.
type site struct {
	status, metadataStatus int
	challenge, metadata    string
}

func (s site) probe(t *testing.T) (Source, error) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the probe went on to %s", r.URL) }))
	defer other.Close()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 2 || r.Header.Get("Authorization") != "" {
			t.Errorf("request %d has the headers %v", requests.Load(), r.Header)
		}
		fill := strings.NewReplacer("SELF", "http://"+r.Host, "OTHER", other.URL).Replace
		w.Header().Set("Location", other.URL)
		if r.URL.Path == discoveryPath {
			w.WriteHeader(s.metadataStatus)
			fmt.Fprint(w, fill(s.metadata))
			return
		}
		w.Header().Set("WWW-Authenticate", fill(s.challenge))
		w.WriteHeader(s.status)
	}))
	defer server.Close()
	return Probe(t.Context(), server.URL+"/chatgpt/clerk")
}

func TestProbe(t *testing.T) {
	if source, err := (site{401, 200, challenge, metadata}).probe(t); err != nil || source.App.DisplayName != "Clerk" || len(source.Issuers) != 1 {
		t.Fatalf("got %+v, %v", source, err)
	}
	changed := func(old, next string) site { return site{401, 200, challenge, strings.Replace(metadata, old, next, 1)} }
	for mention, sites := range map[string][]site{
		"should get 401": {{200, 200, challenge, metadata}, {403, 200, challenge, metadata}},
		"should get 200": {{401, 404, challenge, metadata}},
		"redirects":      {{307, 200, challenge, metadata}, {401, 302, challenge, metadata}},
		"as resource_metadata": {
			{401, 200, "", metadata},
			{401, 200, "Bearer", metadata},
			{401, 200, strings.Replace(challenge, "Bearer", "Basic", 1), metadata},
			{401, 200, strings.Replace(challenge, "SELF", "OTHER", 1), metadata},
			{401, 200, strings.Replace(challenge, "clerk", "clerk/", 1), metadata},
		},
		"headers exceeded":         {{401, 200, challenge + strings.Repeat(", a=b", maxHeaders), metadata}},
		"over 64 KiB":              {changed("{", "{"+strings.Repeat(" ", maxMetadata))},
		"unknown object member":    {changed(`"resource"`, `"extra":1,"resource"`), changed(`"name"`, `"hooks":1,"name"`), changed(`"name"`, `"Name"`)},
		"duplicate":                {changed(`"name"`, `"name":"a","name"`)},
		"its resource is not":      {changed("SELF", "OTHER")},
		"no authorization_servers": {changed(`"OTHER"`, "")},
		"must not have a query":    {changed("OTHER", "OTHER?a")},
		"lower-case words":         {changed(`"name":"clerk"`, `"name":"../clerk"`)},
		"use one of":               {changed(`"run"`, `"seal"`)},
		"actions: is empty":        {changed(`"actions":["run"],`, "")},
	} {
		for i, s := range sites {
			if _, err := s.probe(t); err == nil || !strings.Contains(err.Error(), mention) {
				t.Errorf("%s, case %d: got %v", mention, i, err)
			}
		}
	}
}

func TestProbeGivesUpOnABodyThatStalls(t *testing.T) {
	ctx, timeOut := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "{")
		w.(http.Flusher).Flush()
		timeOut()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := readMetadata(ctx, server.URL, server.URL); err == nil || !strings.Contains(err.Error(), "canceled") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderAppearsWholeOrNotAtAll(t *testing.T) {
	root := t.TempDir()
	in := func(name string) string { return filepath.Join(root, name) }
	files := []abi.ClientFile{{Path: "a/b", Text: "text"}}
	if os.Mkdir(in("empty"), 0o700) != nil || os.WriteFile(in("file"), []byte("mine"), 0o600) != nil {
		t.Fatal("cannot prepare the folder")
	}
	taken := []string{"empty", "file"}
	// Windows may not allow links.
	if os.Symlink(in("nowhere"), in("link")) == nil {
		taken = append(taken, "link")
	}
	for _, name := range taken {
		if err := Write(in(name)+"/", files); CheckFree(in(name)+"/") == nil || err == nil || !strings.Contains(err.Error(), "exists") {
			t.Errorf("over %s: got %v", name, err)
		}
	}
	if CheckFree(in("no/parent")) == nil || Write(in("new"), append(files, abi.ClientFile{Path: "a/b/c"})) == nil {
		t.Error("what cannot be written was not refused")
	}
	entries, _ := os.ReadDir(root)
	inside, _ := os.ReadDir(in("empty"))
	if text, _ := os.ReadFile(in("file")); len(entries) != len(taken) || len(inside) > 0 || string(text) != "mine" {
		t.Fatalf("the failures left %v, %v and %q", entries, inside, text)
	}

	err := Write(in("new"), files)
	entries, _ = os.ReadDir(root)
	if text, _ := os.ReadFile(in("new/a/b")); err != nil || string(text) != "text" || len(entries) != len(taken)+1 {
		t.Errorf("got %v, %q and %v", err, text, entries)
	}
}
