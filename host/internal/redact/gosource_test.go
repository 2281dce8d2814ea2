package redact

import (
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func goSourceTree(tb testing.TB) fs.FS {
	root, err := exec.CommandContext(tb.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		tb.Fatalf("go env GOROOT: %v", err)
	}
	return os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
}

var pemPrivateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]*PRIVATE KEY-----`)

// privateKeysIn returns the blocks that the standard library parses as private keys.
func privateKeysIn(text string) map[span]bool {
	keys := map[span]bool{}
	for _, at := range pemPrivateKey.FindAllStringIndex(text, -1) {
		block, _ := pem.Decode([]byte(text[at[0]:at[1]]))
		if block == nil {
			continue
		}
		_, notEC := x509.ParseECPrivateKey(block.Bytes)
		_, notPKCS1 := x509.ParsePKCS1PrivateKey(block.Bytes)
		_, notPKCS8 := x509.ParsePKCS8PrivateKey(block.Bytes)
		if notEC == nil || notPKCS1 == nil || notPKCS8 == nil {
			keys[span{at[0], at[1]}] = true
		}
	}
	return keys
}

// isURLPassword reports whether net/url takes sp for the password of the URL around
// it, and for one that net/url has not already redacted.
func isURLPassword(text string, sp span) bool {
	start, length := strings.LastIndex(text[:sp.start], "://"), strings.IndexAny(text[sp.end:], "/\"` ,\n")
	if start < 0 || length < 0 {
		return false
	}
	// One of net/url's tests has a password that it refuses for its caret.
	u, err := url.Parse("x" + strings.ReplaceAll(text[start:sp.end+length], "^", "%5E"))
	if err != nil {
		return false
	}
	password, _ := u.User.Password()
	masked, err := url.PathUnescape(text[sp.start:sp.end])
	return err == nil && masked == password && u.Redacted() != u.String()
}

// Every file is read as it is, text or not.
func TestGoSourceLosesOnlyCredentials(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("reads all of Go's source; set CI=true to run it")
	}
	r, src := New(manySecrets(1000)), goSourceTree(t)
	var files, size, changed, keys, passwords int
	err := fs.WalkDir(src, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(src, name)
		text := string(content)
		files, size = files+1, size+len(text)
		spans, unmasked := r.find(text, r.known, true), privateKeysIn(text)
		changed += min(1, len(spans))
		for _, sp := range spans {
			switch {
			case unmasked[sp]:
				delete(unmasked, sp)
				keys++
			case isURLPassword(text, sp):
				passwords++
			default:
				t.Errorf("%s: masked %.200q, which is no private key or password", name, text[sp.start:sp.end])
			}
		}
		if len(unmasked) > 0 {
			t.Errorf("%s: left the private keys at %v", name, unmasked)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s: %d files, %d bytes; masked %d private keys and %d URL passwords in %d files", runtime.Version(), files, size, keys, passwords, changed)
	if keys == 0 || passwords == 0 {
		t.Error("Go's source has always had both private keys and URL passwords")
	}
}
