package leak

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/conformance/internal/setup"
)

func TestEveryPlantedFormIsFound(t *testing.T) {
	for seed := range uint64(20) {
		secret := setup.NewValues(rand.New(rand.NewPCG(seed, 0)))["password"]
		scanner := NewScanner(map[string]string{"password": secret})
		forms := Encodings(secret)
		if forms["base64"][:50] == forms["URL-safe base64"][:50] {
			t.Errorf("seed %d: the two base64 alphabets give the same text", seed)
		}
		forms["first half"], forms["second half"] = secret[:len(secret)/2], secret[len(secret)/2:]
		for name, form := range forms {
			data := []byte("before %zz \\u12 " + form + " after \\")
			for nesting := range 3 {
				if len(scanner.Scan("here", data)) != 1 {
					t.Errorf("seed %d: missed %s inside %d JSON strings: %s", seed, name, nesting, data)
				}
				data, _ = json.Marshal(string(data))
			}
		}
		for name, form := range Encodings(secret[:len(secret)/2-3] + "[REDACTED]") {
			if found := scanner.Scan("here", []byte(form)); found != nil {
				t.Errorf("seed %d: less than half, as %s, gave %v", seed, name, found)
			}
		}
	}
}

func TestScanDirReadsNamesAndContents(t *testing.T) {
	const secret = "0123456789abcdefghijKLMNOPQRSTUVWXYZ"
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "inner"), 0o700); err != nil {
		t.Fatal(err)
	}
	nested := filepath.Join("inner", "log")
	for name, content := range map[string]string{secret: "", nested: "\x00\xff" + secret} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, size, err := NewScanner(map[string]string{"key": secret}).ScanDir(dir)
	want := []Finding{{"key", "plain text", "the name of the file " + secret}, {"key", "plain text", "the file " + nested}}
	if diff := cmp.Diff(want, got); diff != "" || size != len(secret)+2 || err != nil {
		t.Errorf("read %d bytes with the error %v (-want +got):\n%s", size, err, diff)
	}
}
