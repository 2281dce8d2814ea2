// Package wire writes the providers' JSON and packs their state, without reflection.
package wire

import "github.com/tidwall/gjson"

// JSON is a document in the making. Text goes in through Str, and nowhere else.
type JSON struct{ Bytes []byte }

// Raw adds JSON as it is.
func (w *JSON) Raw(json string) *JSON {
	w.Bytes = append(w.Bytes, json...)
	return w
}

// Str adds text as a string.
func (w *JSON) Str(text string) *JSON {
	w.Bytes = gjson.AppendJSONString(w.Bytes, text)
	return w
}

// Item begins an array's next element.
func (w *JSON) Item(json string) *JSON {
	if w.Bytes[len(w.Bytes)-1] != '[' {
		w.Raw(",")
	}
	return w.Raw(json)
}

// Member copies a member into an object that already has one.
func (w *JSON) Member(key, value gjson.Result) *JSON {
	return w.Raw(",").Raw(key.Raw).Raw(":").Raw(value.Raw)
}
