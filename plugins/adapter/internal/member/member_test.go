package member_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

func TestTextInAHoleStaysText(t *testing.T) {
	text := "é\u0085\u00a0\u2026\u2028\u2029😀"
	for c := range rune(128) {
		text += string(c) + "u"
	}
	var got [2]string
	filled := member.Fill("["+member.Quote(text)+","+member.Hole+"]", text)
	if err := json.Unmarshal([]byte(filled), &got); err != nil || got != [2]string{text, text} {
		t.Errorf("got %s, %v", filled, err)
	}
}

func TestOnlyWhatCouldEndAStringOrALineIsEscaped(t *testing.T) {
	const text, want = "<a>&\u0085\u2028\u2029…\x01", `"<a>&\u0085\u2028\u2029…\u0001"`
	if quoted, filled := member.Quote(text), member.Fill(member.Hole, text); quoted != want || filled != want {
		t.Errorf("got %q and %q, want %q", quoted, filled, want)
	}
	if got := member.Quote("a\xe2\x80"); got != "\"a\ufffd\"" {
		t.Errorf("bytes that are not UTF-8 became %q", got)
	}
}

func TestFillingMakesOneCopy(t *testing.T) {
	text := strings.Repeat("\x1b[0m\"\u2028", 1000)
	if got := testing.AllocsPerRun(10, func() { member.Fill("["+member.Hole+"]", text) }); got != 1 {
		t.Errorf("got %v allocations", got)
	}
}

func TestAListIsBounded(t *testing.T) {
	for items, want := range map[int]string{10_000: "", 10_001: `"a" has more than 10000 items`} {
		var read member.Reader
		if read.List(gjson.Parse(`{"a":[`+strings.Repeat("0,", items-1)+`0]}`), "a"); read.Mistake != want {
			t.Errorf("%d items: got %q, want %q", items, read.Mistake, want)
		}
	}
}
