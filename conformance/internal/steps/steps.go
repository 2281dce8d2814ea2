// Package steps gives the sentences of the feature files their meaning.
package steps

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/cucumber/godog"
)

// Register binds the world's steps to a scenario. Call it before adding the
// hook that opens the world.
func (w *World) Register(sc *godog.ScenarioContext) {
	var text string
	sc.Before(func(ctx context.Context, scenario *godog.Scenario) (context.Context, error) {
		w.needs = needsOf(scenario)
		return ctx, nil
	})
	sc.StepContext().Before(func(ctx context.Context, step *godog.Step) (context.Context, error) {
		text = step.Text
		return ctx, nil
	})
	for _, f := range w.forms() {
		sc.Step(f.sentence(), intercept(f.handler, func(ctx context.Context, play func(context.Context) error) error {
			err := w.led(ctx, text, play)
			w.sweep.played = append(w.sweep.played, played{text, play})
			return blame(err)
		}))
	}
}

// intercept returns a step handler that gives around the call to make.
func intercept(handler any, around func(context.Context, func(context.Context) error) error) any {
	h, contextType := reflect.ValueOf(handler), reflect.TypeFor[context.Context]()
	in := slices.Collect(h.Type().Ins())
	takesContext := len(in) > 0 && in[0] == contextType
	if !takesContext {
		in = slices.Insert(in, 0, contextType)
	}
	return reflect.MakeFunc(reflect.FuncOf(in, []reflect.Type{h.Type().Out(0)}, false), func(args []reflect.Value) []reflect.Value {
		ctx, _ := reflect.TypeAssert[context.Context](args[0])
		err := around(ctx, func(ctx context.Context) error {
			args := slices.Clone(args[1:])
			if takesContext {
				args = slices.Insert(args, 0, reflect.ValueOf(ctx))
			}
			if err, _ := reflect.TypeAssert[error](h.Call(args)[0]); !errors.Is(err, errUnanswered) {
				return err
			}
			return nil
		})
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}).Interface()
}
