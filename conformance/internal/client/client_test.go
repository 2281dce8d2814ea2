package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

func TestAReplyThatAKillCutShortIsNone(t *testing.T) {
	for rest, whole := range map[string]bool{
		"\r\n" + `{"id": "r1"}`:                   true,
		"\r\nrubbish":                             true,
		"Content-Length: 0\r\n\r\n":               true,
		"Content-Type: text/event-stream\r\n\r\n": true,
		"\r\n":               false,
		"\r\n" + `{"id": "r`: false,
		"Content-Length: 12\r\n\r\n" + `{"id": "r1"`: false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.0 201 Created\r\n", rest)
		}))
		c := New(strings.TrimPrefix(server.URL, "http://"), time.Minute, timeline.New())
		if _, err := c.Do(t.Context(), Request{Method: http.MethodPost, Path: "/v1/runs"}); (err == nil) != whole {
			t.Errorf("a reply that ends with %q gave the error %v", rest, err)
		}
		server.Close()
	}
}
