// Package mischief is how the test guests misbehave, under either calling convention.
package mischief

import (
	"crypto/rand"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/holdfast/holdfast/abi"
)

var (
	calls int
	kept  [][]byte
	note  string
)

// Do carries out a task, and returns the text to answer with.
//
//	trap            read outside linear memory
//	loop            never return
//	sleep           sleep for an hour
//	grow            allocate without end
//	exit            exit with status 0
//	panic TEXT      panic
//	cinap TEXT      panic with TEXT backwards
//	error TEXT      return an error with the code "unavailable"
//	log TEXT        log at level info
//	print TEXT      write to standard output and standard error, a byte at a time
//	flood N TEXT    log TEXT N times, and write it N times to standard error
//	litter          allocate a MiB of garbage
//	count           answer with the number of calls that this instance has seen
//	keep TEXT       remember TEXT
//	recall          answer with it, or return an error if this instance has none
//	look            answer with what the guest can see of its machine
//
// Any other task is its own answer.
func Do(task string, log func(level int, message string)) (string, error) {
	calls++
	switch verb, text, _ := strings.Cut(task, " "); {
	case task == "trap":
		calls = *(*int)(unsafe.Add(unsafe.Pointer(&calls), 0xf000_0000))
	case task == "loop":
		for { //nolint:revive,staticcheck // an empty loop is the point
		}
	case task == "sleep":
		time.Sleep(time.Hour)
	case task == "grow":
		for {
			kept = append(kept, make([]byte, 8<<20))
		}
	case task == "exit":
		os.Exit(0)
	case verb == "panic":
		panic(text)
	case verb == "cinap":
		b := []byte(text)
		slices.Reverse(b)
		panic(string(b))
	case verb == "error":
		return "", &abi.Error{Code: abi.Unavailable, Message: text}
	case verb == "log":
		log(0, text)
	case verb == "print":
		for i := range len(text) {
			os.Stdout.WriteString(text[i : i+1])
			os.Stderr.WriteString(text[i : i+1])
		}
	case verb == "flood":
		count, text, _ := strings.Cut(text, " ")
		n, _ := strconv.Atoi(count)
		for range n {
			log(0, text)
			os.Stderr.WriteString(text)
		}
	case task == "litter":
		kept = nil
		for range 64 {
			kept = append(kept, make([]byte, 16<<10))
		}
	case task == "count":
		return strconv.Itoa(calls), nil
	case verb == "keep":
		note = text
	case task == "recall" && note == "":
		return "", abi.Errorf(abi.Invalid, "nothing is kept here")
	case task == "recall":
		return note, nil
	case task == "look":
		return look(), nil
	}
	return task, nil
}

// look returns the number of environment variables and arguments, the number of
// files in reach, the Unix time and a random word.
func look() string {
	root, _ := os.ReadDir("/")
	here, _ := os.ReadDir(".")
	return strings.Join([]string{
		strconv.Itoa(len(os.Environ()) + len(os.Args)),
		strconv.Itoa(len(root) + len(here)),
		strconv.FormatInt(time.Now().Unix(), 10),
		rand.Text(),
	}, " ")
}

// Step is a provider that does its task, and finishes in one step. The task
// "unknown-action" gives an action that no host knows. The task "request PATH"
// asks for PATH, and then for wherever the response redirects to.
func Step(step *abi.Step, log func(level int, message string)) (*abi.StepResult, error) {
	if response := step.Event.Response; response != nil {
		for _, header := range response.Headers {
			if header.Name == "location" {
				return request(header.Value), nil
			}
		}
	}
	if step.Event.Turn == nil {
		return &abi.StepResult{}, nil
	}
	task := step.Event.Turn.Messages[0].Parts[0].Text
	answer, err := Do(task, log)
	if err != nil {
		return nil, err
	}
	if path, ok := strings.CutPrefix(task, "request "); ok {
		return request(path), nil
	}
	if task == "unknown-action" {
		return &abi.StepResult{Actions: []abi.Action{{Kind: "teleport"}}}, nil
	}
	return &abi.StepResult{Actions: []abi.Action{
		{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: answer}}},
		{Kind: abi.ActionFinish, Finish: &abi.Finish{}},
	}}, nil
}

func request(path string) *abi.StepResult {
	return &abi.StepResult{Actions: []abi.Action{{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: "GET", Path: path}}}}
}

// Get is a ledger's read that does each key as a task, and gives the answers as
// values. The key "sql TEXT" sends TEXT to the host, and answers with the first
// value that comes back.
func Get(get *abi.Get, log func(int, string), sql func(abi.SQL) ([]abi.Rows, error)) (*abi.Page, error) {
	page := new(abi.Page)
	for _, key := range get.Keys {
		answer, err := Do(string(key), log)
		if err != nil {
			return nil, err
		}
		if text, ok := strings.CutPrefix(answer, "sql "); ok {
			rows, err := sql(abi.SQL{Statements: []abi.Statement{{Text: text}}})
			if err != nil {
				return nil, err
			}
			answer = string(rows[0].Values[0].Bytes)
		}
		page.Entries = append(page.Entries, abi.Entry{Key: key, Value: []byte(answer), Version: 1})
	}
	return page, nil
}
