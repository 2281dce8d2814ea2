// Package member reads and writes the members of JSON objects, without reflection.
package member

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Reader hands out members by type, and keeps the first mistake. A member
// that is null is absent, as it is to the libraries that clients use.
type Reader struct{ Mistake string }

// Need notes a mistake unless all is well.
func (r *Reader) Need(well bool, mistake string) {
	if !well && r.Mistake == "" {
		r.Mistake = mistake
	}
}

// Given reports whether a member is there.
func Given(value gjson.Result) bool { return value.Type != gjson.Null }

func (r *Reader) get(of gjson.Result, name, want string, fits func(gjson.Result) bool) gjson.Result {
	value := of.Get(name)
	if Given(value) && fits(value) {
		return value
	}
	r.Need(!Given(value), `"`+name+`" must be `+want)
	return gjson.Result{}
}

// Text reads a string.
func (r *Reader) Text(of gjson.Result, name string) string {
	return r.get(of, name, "a string", func(v gjson.Result) bool { return v.Type == gjson.String }).Str
}

// Flag reads true or false.
func (r *Reader) Flag(of gjson.Result, name string) bool {
	return r.get(of, name, "true or false", gjson.Result.IsBool).Bool()
}

// Count reads a whole number that is not negative.
func (r *Reader) Count(of gjson.Result, name string) int {
	return int(r.get(of, name, "a whole number that is not negative", func(v gjson.Result) bool {
		return v.Type == gjson.Number && v.Num >= 0 && v.Num == float64(int32(v.Num))
	}).Num)
}

// Object reads an object.
func (r *Reader) Object(of gjson.Result, name string) gjson.Result {
	return r.get(of, name, "an object", gjson.Result.IsObject)
}

// MaxItems keeps a body of tiny items from filling a plugin's memory.
const MaxItems = 10_000

// List reads an array.
func (r *Reader) List(of gjson.Result, name string) (items []gjson.Result) {
	list := r.get(of, name, "an array", gjson.Result.IsArray)
	for _, item := range list.ForEach {
		if len(items) == MaxItems {
			r.Need(false, `"`+name+`" has more than `+strconv.Itoa(MaxItems)+" items")
			return nil
		}
		items = append(items, item)
	}
	return items
}

// Array writes values that are JSON already.
func Array(values []string) string { return "[" + strings.Join(values, ",") + "]" }

// Merge writes one object with the members of all, or nothing if there are none.
// A name that comes twice stays so, for the host to refuse.
func Merge(objects ...string) string {
	var members []string
	for _, object := range objects {
		if len(object) > 2 && strings.TrimSpace(object[1:len(object)-1]) != "" {
			members = append(members, object[1:len(object)-1])
		}
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}
