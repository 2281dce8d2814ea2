package netaddr

import "testing"

func TestPublicURLs(t *testing.T) {
	for url, want := range map[string]bool{
		"https://example.com/a%20b": true, "http://localhost:1": true, "http://127.0.0.2/x": true, "http://[::1]:80": true,
		"": false, "example.com": false, "http://example.com": false, "http://localhost.example.com": false, "http://127.0.0.1.example.com": false,
		"https://u:p@example.com": false, "https://example.com?": false, "https://example.com/#": false, `https://example.com/"`: false,
	} {
		if err := CheckPublicURL(url); (err == nil) != want {
			t.Errorf("%q gave %v", url, err)
		}
	}
}
