package member_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

func TestTextInAHoleStaysText(t *testing.T) {
	text := "é\u2028😀"
	for c := range rune(128) {
		text += string(c) + "u"
	}
	var got [2]string
	filled := member.Fill("["+member.Quote(text)+","+member.Hole+"]", text)
	if err := json.Unmarshal([]byte(filled), &got); err != nil || got != [2]string{text, text} {
		t.Errorf("got %s, %v", filled, err)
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
