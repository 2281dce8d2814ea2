package leak

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

func TestEveryPlantedFormIsFound(t *testing.T) {
	for seed := range uint64(20) {
		secret := fixture.NewValues(rand.New(rand.NewPCG(seed, 0)))["password"]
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
