// Package registry runs a real OCI registry on loopback, for tests.
package registry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"
)

// The login of a private registry.
const (
	User     = "tester"
	Password = "open sesame"

	passwordHash = "$2b$04$qiT7AznswWbgMEXFgBmGq.tUq/oKNRLFdfPZlnwZxUjFbBhx7L1lW" // bcrypt
)

// A Registry is a running docker-registry.
type Registry struct {
	// Host is its address and port.
	Host string
	// Stop ends it. The end of the test does too.
	Stop func()

	dir string
}

// Start starts a registry, which wants a login if it is private.
func Start(t *testing.T, private bool) *Registry {
	t.Helper()
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		const reason = "this test needs docker-registry, from the Debian package of that name"
		if os.Getenv("CI") == "true" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	r := &Registry{dir: t.TempDir()}
	config := "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\n" + fmt.Sprintf("storage: {filesystem: {rootdirectory: %q}}\n", r.dir)
	if private {
		config += "auth: {htpasswd: {realm: test, path: htpasswd}}\n"
		check(os.WriteFile(filepath.Join(r.dir, "htpasswd"), []byte(User+":"+passwordHash+"\n"), 0o600))
	}
	check(os.WriteFile(filepath.Join(r.dir, "config.yml"), []byte(config), 0o600))
	log, err := os.Create(filepath.Join(r.dir, "log"))
	check(err)
	defer log.Close()

	cmd := exec.Command(program, "serve", "config.yml")
	// With no environment, since REGISTRY_ variables would override the config.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, []string{}, log, log
	check(cmd.Start())
	r.Stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(r.Stop)

	listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)"`)
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		text, err := os.ReadFile(log.Name())
		check(err)
		if found := listening.FindSubmatch(text); found != nil {
			r.Host = string(found[1])
			return r
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("the registry did not start:\n%s", text)
		}
	}
}

// Ref returns a reference to a name, such as "team/plugin:1.0".
func (r *Registry) Ref(name string) string { return "oci://" + r.Host + "/" + name }

// BlobFile returns where the registry stores the blob or manifest with this hash.
func (r *Registry) BlobFile(sha256 string) string {
	return filepath.Join(r.dir, "docker", "registry", "v2", "blobs", "sha256", sha256[:2], sha256, "data")
}
