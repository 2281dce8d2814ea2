package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the sessions in testdata/script. Besides testscript's own commands they have:
//
//	exits STATUS COMMAND...   run a command that must end with this status
//	uncomment FILE            switch on the settings that FILE has in comments
//	rogue FILE                write a plugin that misbehaves as its task says
func TestScripts(t *testing.T) {
	t.Parallel()
	binary := builtBinary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("CR", "\r")
			// These lead to the cache of compiled plugins.
			for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
				env.Setenv(name, os.Getenv(name))
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": scriptExits, "uncomment": scriptUncomment, "rogue": scriptRogue},
	})
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, and got %v", args[0], err)
	}
}

func scriptUncomment(ts *testscript.TestScript, _ bool, args []string) {
	text := regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(ts.ReadFile(args[0]), "$1")
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

var buildRogue = guestBuilder("../../host/internal/wasmtest/testdata/rogue")

func scriptRogue(ts *testscript.TestScript, _ bool, args []string) {
	wasm, err := buildRogue()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), wasm, 0o600))
}
