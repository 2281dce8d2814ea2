package a2a

import (
	"encoding/hex"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// The keys of metadata that a client may send, and those that it gets.
const (
	confirmKey  = "holdfast/confirm-writes"
	questionKey = "holdfast/question"

	stateKey     = "holdfast/state"
	codeKey      = "holdfast/code"
	truncatedKey = "holdfast/truncated"
)

// blockMillis is the longest that the host waits.
const blockMillis = 3_600_000

// send reads a message, which answers the task that it names, or else begins one.
func send(read *member.Reader, params gjson.Result, stream bool) (*abi.Command, *failure) {
	message, options := read.Object(params, "message"), read.Object(params, "configuration")
	c := &abi.Command{
		Kind: abi.CommandSubmit, Stream: stream,
		Key: read.Text(message, "messageId"), RunID: read.Text(message, "taskId"), Thread: read.Text(message, "contextId"),
	}
	read.Need(c.Key != "", `the params need a "message" with a "messageId": a new one for each message, and the same for a retry`)
	read.Need(read.Text(message, "role") == "ROLE_USER", `the message's "role" must be "ROLE_USER"`)
	// The host would take it for a thread's id, and the task would then have another contextId.
	read.Need(!strings.HasPrefix(c.Thread, "thr_"), `a "contextId" is a thread's name, and cannot begin with "thr_"`)
	read.Count(options, "historyLength")
	if !read.Flag(options, "returnImmediately") && !stream {
		c.WaitMillis = blockMillis
	}
	readMetadata(read, params, c)
	readMetadata(read, message, c)

	text, context, refused := content(read, message)
	switch modes := read.List(options, "acceptedOutputModes"); {
	case refused != nil:
		return nil, refused
	case member.Given(options.Get("taskPushNotificationConfig")):
		return nil, noPush()
	case len(modes) > 0 && !slices.ContainsFunc(modes, takesText):
		return nil, fail(contentNotSupported, `the output is text/plain; add that to "acceptedOutputModes"`)
	}
	read.Need(text != "", "the message needs a text part that is not empty")
	if c.RunID == "" {
		read.Need(c.Question == "", `an answer needs the "taskId" of the task that asked`)
		c.Task, c.Context = text, context
	} else {
		read.Need(context == "", `an answer can carry only text; leave out its data parts and "referenceTaskIds"`)
		c.Kind, c.Answer, c.ConfirmWrites = abi.CommandAnswer, text, false
	}
	return c, nil
}

func takesText(mode gjson.Result) bool {
	media, _, _ := strings.Cut(mode.Str, ";")
	return media == "text/plain" || media == "text/*" || media == "*/*" || media == "text"
}

// readMetadata leaves others' keys alone, and refuses a slip in one of ours.
func readMetadata(read *member.Reader, of gjson.Result, c *abi.Command) {
	metadata := read.Object(of, "metadata")
	for key := range metadata.ForEach {
		switch key.Str {
		case confirmKey:
			c.ConfirmWrites = read.Flag(metadata, confirmKey)
		case questionKey:
			c.Question = read.Text(metadata, questionKey)
		default:
			read.Need(!strings.HasPrefix(key.Str, "holdfast/"), "the metadata has "+member.Quote(key.Str)+`; the keys are "`+confirmKey+`" and "`+questionKey+`"`)
		}
	}
}

// content joins a message's text, and makes one object of its data.
func content(read *member.Reader, message gjson.Result) (text, context string, _ *failure) {
	var lines, objects []string
	for _, part := range read.List(message, "parts") {
		isText, data := member.Given(part.Get("text")), part.Get("data")
		switch {
		case member.Given(part.Get("raw")) || member.Given(part.Get("url")) || read.Text(part, "filename") != "":
			return "", "", fail(contentNotSupported, "a file cannot reach the agent; send its content as a text or data part, with no filename")
		case isText == member.Given(data):
			read.Need(false, `a part must have either "text" or "data"`)
		case isText:
			lines = append(lines, read.Text(part, "text"))
		case !data.IsObject():
			return "", "", fail(contentNotSupported, "a data part becomes the run's context, so it must be an object")
		default:
			objects = append(objects, data.Raw)
		}
	}
	if len(read.List(message, "referenceTaskIds")) > 0 {
		objects = append(objects, `{"referenceTaskIds":`+message.Get("referenceTaskIds").Raw+`}`)
	}
	return strings.Join(lines, "\n"), member.Merge(objects...), nil
}

// contextFor names the thread of a message that names none. It is part of the
// request that the key stands for, so it must be the same on a retry, and for good.
// Threads are their subject's own, so a collision made on purpose gains nothing.
func contextFor(agent, messageID string) string {
	sum := fnv.New128a()
	sum.Write([]byte(messageID + "/" + agent))
	return "a2a-" + hex.EncodeToString(sum.Sum(nil))
}
