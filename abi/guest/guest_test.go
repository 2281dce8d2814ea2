package guest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
)

// anyRole fills every role, by running its function.
type anyRole func(*Call) error

func (f anyRole) Decode(c *Call, _ *abi.Decode) (*abi.Decoded, error) { return &abi.Decoded{}, f(c) }
func (f anyRole) Encode(c *Call, _ *abi.Encode) (*abi.ClientReply, error) {
	return &abi.ClientReply{}, f(c)
}
func (f anyRole) Step(c *Call, _ *abi.Step) (*abi.StepResult, error) { return &abi.StepResult{}, f(c) }
func (f anyRole) Open(c *Call) (*abi.LedgerInfo, error)              { return &abi.LedgerInfo{}, f(c) }
func (f anyRole) Commit(c *Call, _ *abi.Commit) (*abi.CommitResult, error) {
	return &abi.CommitResult{}, f(c)
}
func (f anyRole) Get(c *Call, _ *abi.Get) (*abi.Page, error)   { return &abi.Page{}, f(c) }
func (f anyRole) Scan(c *Call, _ *abi.Scan) (*abi.Page, error) { return &abi.Page{}, f(c) }

func TestHandleRoutesByKindAndName(t *testing.T) {
	var reached string
	role := func(name string) anyRole {
		return func(c *Call) error {
			reached = name + " " + c.Config
			return nil
		}
	}
	plugins := []Plugin{
		{Name: "other", Provider: role("other")},
		{Name: "p", Adapter: role("adapter")}, {Name: "p", Provider: role("provider")}, {Name: "p", Ledger: role("ledger")},
	}
	for op, kind := range map[abi.Op]string{
		abi.OpDecode: "adapter", abi.OpEncode: "adapter", abi.OpStep: "provider",
		abi.OpOpen: "ledger", abi.OpCommit: "ledger", abi.OpGet: "ledger", abi.OpScan: "ledger",
	} {
		reply := Handle(&abi.Request{
			Op: op, Plugin: "p", Config: "{}", Decode: &abi.Decode{}, Encode: &abi.Encode{},
			Step: &abi.Step{}, Commit: &abi.Commit{}, Get: &abi.Get{}, Scan: &abi.Scan{},
		}, nil, plugins...)
		if !reply.Answers(op) || reached != kind+" {}" {
			t.Errorf("%s reached %q and gave %+v", op, reached, reply)
		}
	}
}

func TestHandleErrors(t *testing.T) {
	open := abi.Request{Op: abi.OpOpen, Plugin: "p"}
	for _, c := range []struct {
		req     abi.Request
		err     error
		code    abi.Code
		message string
	}{
		{abi.Request{Op: "teleport", Plugin: "p"}, nil, abi.Unsupported, "teleport"},
		{abi.Request{Op: abi.OpOpen, Plugin: "q"}, nil, abi.Unsupported, `no ledger named "q"`},
		{abi.Request{Op: abi.OpGet, Plugin: "p"}, nil, abi.Invalid, `no "get" field`},
		{open, errors.New("oops"), abi.Internal, "oops"},
		{open, fmt.Errorf("saving: %w", abi.Errorf(abi.TooLarge, "full")), abi.TooLarge, "saving: full"},
	} {
		reply := Handle(&c.req, nil, Plugin{Name: "p", Ledger: anyRole(func(*Call) error { return c.err })})
		if e := reply.Error; e == nil || e.Code != c.code || !strings.Contains(e.Message, c.message) || reply.Answers(c.req.Op) {
			t.Errorf("got %+v with error %+v, want %s %q", reply, e, c.code, c.message)
		}
	}
}

func TestSQLErrors(t *testing.T) {
	for want, host := range map[abi.Code]Host{
		abi.Denied:   nil,
		abi.Internal: func(*abi.HostRequest) *abi.HostReply { return &abi.HostReply{SQL: &abi.SQLResult{}} },
	} {
		_, err := (&Call{host: host}).SQL(abi.SQL{Statements: []abi.Statement{{Text: "SELECT 1"}}})
		if coded, ok := errors.AsType[*abi.Error](err); !ok || coded.Code != want {
			t.Errorf("got %v, want code %s", err, want)
		}
	}
}

func TestRegister(t *testing.T) {
	defer func() { registered = nil }()
	var role anyRole
	Register(Plugin{Name: "p", Version: "1", Provider: role, ConfigSchema: "{}"})
	Register(Plugin{Name: "p", Version: "2", Ledger: role, Capabilities: []abi.Capability{abi.CapSQL}})

	for _, c := range []struct {
		plugin Plugin
		want   string
	}{
		{Plugin{Name: "none"}, "exactly one"},
		{Plugin{Name: "two", Adapter: role, Ledger: role}, "exactly one"},
		{Plugin{Adapter: role}, "no Name"},
		{Plugin{Name: "p", Provider: role}, "already"},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, c.want) {
					t.Errorf("got panic %q, want %q", got, c.want)
				}
			}()
			Register(c.plugin)
		}()
	}

	want := &abi.Manifest{ABI: abi.Version, Plugins: []abi.PluginInfo{
		{Kind: abi.KindProvider, Name: "p", Version: "1", ConfigSchema: "{}"},
		{Kind: abi.KindLedger, Name: "p", Version: "2", Capabilities: []abi.Capability{abi.CapSQL}},
	}}
	if diff := cmp.Diff(want, Handle(&abi.Request{Op: abi.OpDescribe}, nil, registered...).Describe); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
