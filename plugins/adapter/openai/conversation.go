package openai

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// A conversation is a request's messages.
type conversation struct {
	// instructions are the system's and the developer's messages.
	instructions []string
	// turns are the user's and the assistant's, as JSON, and the last of them is the user's.
	turns []string
	last  string
	// reply is what the assistant said just before that.
	reply string
}

func readConversation(read *member.Reader, body gjson.Result) (c conversation) {
	var lastRole string
	for _, message := range read.List(body, "messages") {
		role := read.Text(message, "role")
		read.Need(role != "tool" && role != "function" && len(read.List(message, "tool_calls")) == 0 && !member.Given(message.Get("function_call")),
			"the messages have a tool's call or result, and an agent calls only the tools in its config; leave those out")
		switch text := textOf(read, message); role {
		case "system", "developer":
			if text != "" {
				c.instructions = append(c.instructions, text)
			}
		case "user", "assistant":
			turn := `{"role":"` + role + `"`
			if name := read.Text(message, "name"); name != "" {
				turn += `,"name":` + member.Quote(name)
			}
			if c.reply = ""; lastRole == "assistant" {
				c.reply = c.last
			}
			c.turns, c.last, lastRole = append(c.turns, turn+`,"content":`+member.Quote(text)+`}`), text, role
		default:
			read.Need(false, `a message's "role" must be "system", "developer", "user" or "assistant"`)
		}
	}
	read.Need(lastRole == "user" && c.last != "", `the "messages" must end with one from the user that is not empty`)
	return c
}

func textOf(read *member.Reader, message gjson.Result) string {
	if !message.Get("content").IsArray() {
		return read.Text(message, "content")
	}
	var lines []string
	for _, part := range read.List(message, "content") {
		kind := read.Text(part, "type")
		read.Need(kind == "text", "only text can reach an agent, and a message has a part of the type "+member.Quote(kind))
		lines = append(lines, read.Text(part, "text"))
	}
	return strings.Join(lines, "\n")
}

// task has the client's instructions too: in the context they would be mere
// data, and beside the agent's own they would have the operator's authority.
func (c *conversation) task() string { return strings.Join(append(c.instructions, c.last), "\n\n") }

func (c *conversation) context() string {
	if len(c.turns) < 2 {
		return ""
	}
	return `{"earlier_messages":` + member.Array(c.turns[:len(c.turns)-1]) + `}`
}

// A question ends with a mark, since its text is all that every client sends back.
// The line ends before it are no part of it, as a client may change them.
const markStart, markEnd = "[Reply to answer. Question ", "]"

func marked(run *abi.Run) string {
	return run.Question.Text + "\n\n" + markStart + run.Question.ID + " of " + run.ID + markEnd
}

// asked returns the run and the question that the last message answers, if it does.
func (c *conversation) asked() (run, question string) {
	text, ends := strings.CutSuffix(strings.TrimSpace(c.reply), markEnd)
	at := strings.LastIndex(text, markStart)
	if !ends || at < 0 {
		return "", ""
	}
	if words := strings.Fields(text[at+len(markStart):]); len(words) == 3 && words[1] == "of" {
		return words[2], words[0]
	}
	return "", ""
}
