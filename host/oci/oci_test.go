package oci

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/oci/testdata/registry"
)

// module returns a valid module, whose one custom section is named text.
func module(text string) []byte {
	return fmt.Appendf(nil, "\x00asm\x01\x00\x00\x00\x00%c%c%s", len(text)+1, len(text), text)
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func hashIn(pinnedRef string) string { return pinnedRef[len(pinnedRef)-64:] }

func push(t *testing.T, ref string, wasm []byte) string {
	t.Helper()
	pinned, err := Push(t.Context(), ref, wasm, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return pinned
}

func wantPull(t *testing.T, ref string, opts Options, want []byte) {
	t.Helper()
	if got, err := Pull(t.Context(), ref, opts); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func wantRefusal(t *testing.T, ref string, opts Options, mentions ...string) {
	t.Helper()
	wasm, err := Pull(t.Context(), ref, opts)
	if wasm != nil {
		t.Errorf("got the module %q", wasm)
	}
	wantError(t, err, mentions...)
}

func wantError(t *testing.T, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Fatalf("got %v, want an error with %q", err, mention)
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestARegistry(t *testing.T) {
	r := registry.Start(t, false)

	t.Run("a tag moves and a digest does not", func(t *testing.T) {
		tag, opts := r.Ref("team/moving:1"), Options{CacheDir: t.TempDir()}
		pinned := push(t, tag, module("one"))
		wantPull(t, tag, opts, module("one"))
		push(t, tag, module("two"))
		wantPull(t, tag, opts, module("two"))
		wantPull(t, pinned, Options{}, module("one"))
		wantPull(t, tag, Options{SHA256: strings.ToUpper(hash(module("two")))}, module("two"))
		wantRefusal(t, tag, Options{SHA256: hash(module("one"))}, hash(module("one")), hash(module("two")))

		if again := push(t, r.Ref("elsewhere:2"), module("one")); hashIn(again) != hashIn(pinned) {
			t.Errorf("one module is both %s and %s", pinned, again)
		}
	})

	t.Run("the layout", func(t *testing.T) {
		wasm := module("layout")
		manifest := gjson.ParseBytes(read(t, r.BlobFile(hashIn(push(t, r.Ref("layout:1"), wasm)))))
		config := gjson.ParseBytes(read(t, r.BlobFile(hashIn(manifest.Get("config.digest").Str))))
		got := manifest.Get("[schemaVersion,mediaType,config.mediaType,layers.#.mediaType]").Raw + config.Raw
		want := `[2,"application/vnd.oci.image.manifest.v1+json","application/vnd.wasm.config.v0+json",["application/wasm"]]` +
			`{"created":"1970-01-01T00:00:00Z","architecture":"wasm","os":"wasip1","layerDigests":["sha256:` + hash(wasm) + `"]}`
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})

	t.Run("a module tampered with in storage", func(t *testing.T) {
		wasm, opts := module("honest"), Options{CacheDir: t.TempDir()}
		pinned := push(t, r.Ref("tampered:1"), wasm)
		for _, forged := range [][]byte{module("forged"), module("short")} {
			write(t, r.BlobFile(hash(wasm)), forged)
			wantRefusal(t, r.Ref("tampered:1"), opts, hash(wasm), hash(forged))
			wantRefusal(t, pinned, opts, hash(wasm), hash(forged))
		}
		write(t, r.BlobFile(hash(wasm)), module("much longer"))
		wantRefusal(t, pinned, opts, hash(wasm), "sent more")
		write(t, r.BlobFile(hash(wasm)), wasm)
		wantPull(t, pinned, opts, wasm)
	})

	t.Run("a manifest tampered with in storage", func(t *testing.T) {
		pinned, other := push(t, r.Ref("swapped:1"), module("first")), push(t, r.Ref("swapped:2"), module("other"))
		write(t, r.BlobFile(hashIn(pinned)), read(t, r.BlobFile(hashIn(other))))
		wantRefusal(t, pinned, Options{}, hashIn(pinned), hashIn(other))
	})

	t.Run("size and pin are checked before the download", func(t *testing.T) {
		wasm, ref := module("sized"), r.Ref("sized:1")
		_, err := Push(t.Context(), ref, wasm, Options{MaxSize: int64(len(wasm)) - 1})
		wantError(t, err, "limits.plugin_file")
		push(t, ref, wasm)
		cached := Options{MaxSize: int64(len(wasm)), CacheDir: t.TempDir(), SHA256: hash(wasm)}
		wantPull(t, ref, cached, wasm)

		if err := os.Remove(r.BlobFile(hash(wasm))); err != nil {
			t.Fatal(err)
		}
		cached.MaxSize--
		wantRefusal(t, ref, cached, "limits.plugin_file")
		wantRefusal(t, ref, Options{SHA256: hash(nil)}, "the pin is "+hash(nil))
	})

	t.Run("what is not there, or not a module", func(t *testing.T) {
		wantRefusal(t, r.Ref("nothing:1"), Options{}, "check the repository and tag")
		_, err := Push(t.Context(), r.Ref("text:1"), []byte("package main\n"), Options{})
		wantError(t, err, "not a core WebAssembly module")
	})

	t.Run("the cache", func(t *testing.T) {
		wasm, tag, dir := module("cached"), r.Ref("cached:1"), t.TempDir()
		pinned, cachedFile := push(t, tag, wasm), filepath.Join(dir, "oci", "sha256", hash(wasm))
		byDigest, byPin := Options{CacheDir: dir}, Options{CacheDir: dir, SHA256: hash(wasm)}
		wantPull(t, tag, byDigest, wasm)
		wantPull(t, tag, Options{CacheDir: cachedFile}, wasm) // one that cannot be written
		write(t, cachedFile, module("rotten"))
		wantPull(t, tag, byPin, wasm)
		// A cached module that has the pin says nothing of a digest in the reference.
		wantRefusal(t, push(t, r.Ref("cached:2"), module("newer")), byPin, hash(wasm), hash(module("newer")))
		wantRefusal(t, r.Ref("cached@sha256:"+hash(nil)), byPin, "the registry does not have it")

		r.Stop()
		wantPull(t, pinned, byDigest, wasm)
		wantPull(t, tag, byPin, wasm)
		wantRefusal(t, tag, byDigest, r.Host)
		wantRefusal(t, pinned, Options{CacheDir: dir, SHA256: hash(nil)}, hash(wasm), hash(nil))
		write(t, cachedFile, module("rotten"))
		wantRefusal(t, pinned, byPin, r.Host)
	})
}

func TestDockersCredentials(t *testing.T) {
	r, dir := registry.Start(t, true), t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	login := func(password string) {
		auth := base64.StdEncoding.EncodeToString([]byte(registry.User + ":" + password))
		write(t, filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.Host, auth))
	}
	ref := r.Ref("private:1")
	_, err := Push(t.Context(), ref, module("private"), Options{})
	wantError(t, err, "docker login "+r.Host)
	login(registry.Password)
	wantPull(t, push(t, ref, module("private")), Options{}, module("private"))
	login("a guess")
	wantRefusal(t, ref, Options{}, "docker login "+r.Host)
}

func TestMalformedReferences(t *testing.T) {
	for ref, mention := range map[string]string{
		"127.0.0.1/a:1": "oci://HOST", "oci://127.0.0.1": "oci://HOST", "oci://127.0.0.1/a": "no tag", "oci://127.0.0.1/A:1": "lower case",
		"oci://127.0.0.1/a@sha256:12": "digest", "oci://me:hunter2@127.0.0.1/a:1": "docker login", "https://me:hunter2@127.0.0.1/a:1": "docker login",
	} {
		_, err := Pull(t.Context(), ref, Options{})
		wantError(t, err, mention)
		if !errors.Is(err, ErrMalformed) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", ref, err)
		}
	}
	wantRefusal(t, "oci://127.0.0.1/a:1", Options{SHA256: "../secret"}, "64 hex digits")
	_, err := Push(t.Context(), "oci://127.0.0.1/a@sha256:"+hash(nil), module(""), Options{})
	wantError(t, err, "needs a tag")
}

// A real registry would not store these.
func TestOddManifests(t *testing.T) {
	layer := func(mediaType, digest string, size int) string {
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest, size)
	}
	good := "sha256:" + hash(nil)
	for mention, layers := range map[string]string{
		"has 0 layers": layer("application/vnd.oci.image.layer.v1.tar", good, 1),
		"has 2 layers": layer(layerType, good, 1) + "," + layer(layerType, good, 1),
		"../../x":      layer(layerType, "sha256:../../x", 1),
		"size -1":      layer(layerType, good, -1),
		"malformed":    "}",
		"larger than":  strings.Repeat(" ", maxManifest),
	} {
		manifest := []byte(`{"layers": [` + layers + `]}`)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(manifest)))
			w.Header().Set("Docker-Content-Digest", "sha256:"+hash(manifest))
			_, _ = w.Write(manifest)
		}))
		wantRefusal(t, "oci://"+server.Listener.Addr().String()+"/odd:1", Options{}, mention)
		server.Close()
	}
}

// sink answers every request itself, so that none leaves the process.
type sink struct{}

func (sink) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for host, loopback := range map[string]bool{
		"localhost:5000": true, "127.0.0.1": true, "[::1]:5000": true,
		"registry.invalid": false, "localhost.invalid": false, "127.0.0.1.invalid": false,
	} {
		j, err := newJob("oci://"+host+"/a:1", Options{})
		if err != nil {
			t.Fatal(err)
		}
		if plain := newClient(j.ref).PlainHTTP; plain != loopback {
			t.Errorf("%s: plain HTTP is %v", host, plain)
		}
		for _, local := range []bool{false, true} {
			for scheme, want := range map[string]bool{"https": true, "http": local && loopback} {
				reply, err := httpsOnly{sink{}, local}.RoundTrip(httptest.NewRequest(http.MethodGet, scheme+"://"+host, nil))
				if err == nil {
					reply.Body.Close()
				}
				if (err == nil) != want {
					t.Errorf("%s://%s, from a registry that is local (%v): got %v", scheme, host, local, err)
				}
			}
		}
	}
}
