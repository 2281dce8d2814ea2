package adapter

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

func (w *World) expectations() []script.Step {
	const structured = "the structured reply"
	return []script.Step{
		{Form: "the tools are JSON", Do: w.wantTools},
		{Form: "the command is JSON", Do: func(want script.JSON) error { return w.ofCommand(want.Is) }},
		{Form: "the command has JSON", Do: func(want script.JSON) error { return w.ofCommand(want.In) }},
		{Form: "there is no command", Do: func() error {
			return w.want("no command", func(x *exchange) bool { return x.command == nil })
		}},
		{Form: "it has returned no error", Do: func() error {
			return w.want("a command or a reply", func(x *exchange) bool { return x.returned == nil })
		}},
		{Form: "the reply is TEXT", Do: func(want string) error {
			return w.ofReply(func(r *abi.ClientReply) error { return script.Same("the reply differs", want, r.Text) })
		}},
		{Form: "the reply contains TEXT", Do: func(want string) error {
			return w.ofReply(func(r *abi.ClientReply) error { return script.Contains("the reply", want, r.Text) })
		}},
		{Form: "the reply is an error", Do: func() error {
			return w.want("a reply with is_error set", func(x *exchange) bool { return x.reply != nil && x.reply.IsError })
		}},
		{Form: "the reply is not an error", Do: func() error {
			return w.want("a reply without is_error", func(x *exchange) bool { return x.reply != nil && !x.reply.IsError })
		}},
		{Form: "the structured reply is JSON", Do: func(want script.JSON) error {
			return w.ofReply(func(r *abi.ClientReply) error { return want.Is(structured, r.Structured) })
		}},
		{Form: "the structured reply has JSON", Do: func(want script.JSON) error {
			return w.ofReply(func(r *abi.ClientReply) error { return want.In(structured, r.Structured) })
		}},
	}
}

func (w *World) want(what string, holds func(*exchange) bool) error {
	return w.each(func(x *exchange) error {
		if !holds(x) {
			return fmt.Errorf("want %s, but %s", what, x.standing())
		}
		return nil
	})
}

func (w *World) ofCommand(compare func(what, got string) error) error {
	if err := w.want("a command", func(x *exchange) bool { return x.command != nil }); err != nil {
		return err
	}
	return w.each(func(x *exchange) error {
		got, err := json.Marshal(x.command)
		if err != nil {
			return err
		}
		return compare("the command", string(got))
	})
}

func (w *World) ofReply(check func(*abi.ClientReply) error) error {
	if err := w.want("a reply", func(x *exchange) bool { return x.reply != nil }); err != nil {
		return err
	}
	return w.each(func(x *exchange) error { return check(x.reply) })
}

func (w *World) wantTools(want []string) error {
	return w.ofReply(func(r *abi.ClientReply) error {
		var got []string
		for _, tool := range r.Tools {
			got = append(got, tool.Name)
		}
		return script.Same("the tools differ", want, got)
	})
}
