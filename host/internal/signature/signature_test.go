package signature_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/internal/signature"
)

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return "v1=" + hex.EncodeToString(mac.Sum(nil))
}

func TestVerify(t *testing.T) {
	template, err := signature.ParseTemplate("{header:id}.{header:TIME}.{body}")
	if err != nil {
		t.Fatal(err)
	}
	scheme := signature.Scheme{Header: "sig", Prefix: "v1=", Template: template, TimestampHeader: "time", Tolerance: time.Minute, Key: []byte("key")}
	const passes, invalid, stale = "<nil>", "no valid signature", "within 1m0s"
	good, other := sign("key", "a.1000.x.1001.y"), sign("old key", "a.1000.x.1001.y")
	signedAt := func(time string) http.Header {
		return http.Header{"Time": {time}, "Sig": {sign("key", "a."+time+".x.1001.y")}}
	}
	for name, c := range map[string]struct {
		changes http.Header
		body    string
		want    string
	}{
		"as signed":             {want: passes},
		"among others":          {changes: http.Header{"Sig": {other + " v2=00 v1=? " + good + " " + other}}, want: passes},
		"in a second field":     {changes: http.Header{"Sig": {other, good}}, want: passes},
		"by another key":        {changes: http.Header{"Sig": {other}}, want: invalid},
		"with no prefix":        {changes: http.Header{"Sig": {good[3:]}}, want: invalid},
		"cut short":             {changes: http.Header{"Sig": {good[:len(good)-2]}}, want: invalid},
		"empty":                 {changes: http.Header{"Sig": {"v1="}}, want: invalid},
		"with more after it":    {changes: http.Header{"Sig": {good + "?"}}, want: invalid},
		"with a second id":      {changes: http.Header{"Id": {"a", "b"}}, want: "Id, once"},
		"cut at other dots":     {changes: http.Header{"Id": {"a.1000.x"}, "Time": {"1001"}}, body: "y", want: `Id must not hold "."`},
		"timed in milliseconds": {changes: signedAt("1000000"), want: stale},
		"timed in words":        {changes: signedAt("now"), want: stale},
		"timed at the extreme":  {changes: signedAt("-9223372036854775808"), want: stale},
	} {
		header := http.Header{"Id": {"a"}, "Time": {"1000"}, "Sig": {good}}
		maps.Copy(header, c.changes)
		if c.body == "" {
			c.body = "x.1001.y"
		}
		if got := fmt.Sprint(scheme.Verify(header, []byte(c.body), time.Unix(1000, 0))); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestBadTemplates(t *testing.T) {
	for _, text := range []string{"", "body", "{header:Id}", "{body", "{Body}", "{{body}}", "{body}{header:}", "{body}{header: Id}", "{body}{header:Id"} {
		if _, err := signature.ParseTemplate(text); err == nil {
			t.Errorf("%q passed", text)
		}
	}
}
