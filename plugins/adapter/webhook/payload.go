package webhook

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// maxDepth keeps the JSON reader, which recurses, within its stack.
const maxDepth = 256

// payloadOf returns the body as a JSON object, or what the sender should mend.
func payloadOf(r *abi.ClientRequest) (payload gjson.Result, mistake string) {
	body := strings.TrimSpace(string(r.Body))
	if r.NotJSON == "" {
		return gjson.Parse(body), ""
	}
	// Some tools call any body a form.
	if !strings.HasPrefix(strings.ToLower(r.Header("content-type")), "application/x-www-form-urlencoded") || strings.IndexAny(body, "{[") == 0 {
		return payload, r.NotJSON
	}
	return formOf(body)
}

func formOf(body string) (payload gjson.Result, mistake string) {
	if strings.Count(strings.TrimSuffix(body, "&"), "&") >= member.MaxItems {
		return payload, "a form may have " + strconv.Itoa(member.MaxItems) + " fields at most; send JSON instead"
	}
	var members []string
	form := map[string]string{}
	for field := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(field, "=")
		name, nameOK := unescape(name)
		value, valueOK := unescape(value)
		if _, twice := form[name]; twice || !nameOK || !valueOK {
			return payload, "a form must have each field once, in percent-encoded UTF-8"
		}
		form[name], members = value, append(members, member.Quote(name)+":"+member.Quote(value))
	}
	// GitHub's forms, and Slack's for interactions, only wrap JSON.
	wrapped, wraps := form["payload"]
	if !wraps || len(form) > 1 {
		return gjson.Parse(object(members)), ""
	}
	if !isObject(wrapped) {
		return payload, `the form's field "payload" must be a JSON object`
	}
	return gjson.Parse(wrapped), ""
}

// unescape stands in for net/url, which would lengthen every start of a host.
func unescape(s string) (text string, ok bool) {
	out := make([]byte, 0, len(s))
	for s = strings.ReplaceAll(s, "+", " "); s != ""; {
		plain, rest, escaped := strings.Cut(s, "%")
		if out, s = append(out, plain...), rest; !escaped {
			break
		}
		c, err := strconv.ParseUint(s[:min(2, len(s))], 16, 8)
		if err != nil || len(s) < 2 {
			return "", false
		}
		out, s = append(out, byte(c)), s[2:]
	}
	return string(out), utf8.Valid(out)
}

func isObject(json string) bool {
	return gjson.Parse(json).IsObject() && !tooDeep(json) && gjson.Valid(json)
}

func tooDeep(json string) bool {
	depth, inString := 0, false
	for i := 0; i < len(json) && depth <= maxDepth; i++ {
		switch c := json[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

// textOf keeps a number's digits, since an id may be too long for a float.
func textOf(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// pick returns an object with each of the named fields that the payload has.
func pick(fields, payload gjson.Result) string {
	var members []string
	for name, field := range fields.ForEach {
		if value := payload.Get(field.Str); value.Exists() {
			members = append(members, name.Raw+":"+value.Raw)
		}
	}
	return object(members)
}

func without(payload gjson.Result, names ...string) gjson.Result {
	var members []string
	for name, value := range payload.ForEach {
		if !slices.Contains(names, name.Str) {
			members = append(members, name.Raw+":"+value.Raw)
		}
	}
	return gjson.Parse(object(members))
}

func object(members []string) string { return "{" + strings.Join(members, ",") + "}" }
