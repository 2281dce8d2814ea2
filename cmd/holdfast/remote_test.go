package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

const tokenForB = "the-token-that-b-gave-a"

// newRemotePair returns B's model, B, and A, whose agent "far" is B's "helper" by way of a provider.
func newRemotePair(t *testing.T, provider string) (u *upstream, a, b *workspace, serveB func() *process) {
	u, b = newUpstream(t)
	b.env = []string{"B_TOKEN=" + tokenForB}
	b.write(defaultConfigFile, b.read(defaultConfigFile)+"\n[tokens.a]\nenv = \"B_TOKEN\"\n")
	first, url := b.serve()
	serveB = func() (p *process) {
		if p, first = first, nil; p == nil {
			p = b.start("serve", "--listen", strings.TrimPrefix(url, "http://"))
			p.prints(&p.stderr, "serving")
		}
		return p
	}
	a = newWorkspace(t, fmt.Sprintf(`
[secrets.b]
env = "B_TOKEN"

[providers.b]
secret = "b"
`+provider+`

[agents.far]
provider = "b"
`, url))
	a.env = b.env
	return u, a, b, serveB
}

func TestARemoteRunOutlastsAKillOfEachHost(t *testing.T) {
	for name, provider := range map[string]string{
		"remote": "plugin = 'remote'\nurl = '%s'\nconfig = { agent = 'helper' }",
		"a2a":    "plugin = 'a2a'\nurl = '%s/a2a/helper'\nconfig = { keyed = true }",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, a, b, serveB := newRemotePair(t, provider)
			hostB := serveB()
			hostA := a.start("run", "--key", "k", "slow")
			awaitCalls(t, &u.modelCalls, 1)
			hostA.kill()
			hostB.kill()
			hostA = a.start("run", "--key", "k", "slow")
			hostB = serveB()
			awaitCalls(t, &u.modelCalls, 2)
			u.release()
			equal(t, "the answer", hostA.exits(0, ""), wholeAnswer+"\n")
			equal(t, "the remote run", a.onlyRun().Remote.RunID, b.onlyRun().ID)
			mentions(t, a.run("runs", "show", a.onlyRun().ID), "remote run: succeeded")
			hostB.kill()
		})
	}
}

func TestARemoteWhoseDataWasReplacedGetsNoSecondRun(t *testing.T) {
	t.Parallel()
	u, a, b, serveB := newRemotePair(t, "plugin = 'remote'\nurl = '%s'\nconfig = { agent = 'helper' }")
	hostB := serveB()
	hostA := a.start("run", "slow")
	awaitCalls(t, &u.modelCalls, 1)
	hostB.kill()
	if err := os.RemoveAll(filepath.Join(b.dir, ".holdfast")); err != nil {
		t.Fatal(err)
	}
	serveB()
	hostA.exits(1, "environment_changed")
	equal(t, "runs on B", len(decode[api.RunPage](t, b.run("runs", "list", "--json")).Runs), 0)
}

func TestARemoteAgentsConfigIsChecked(t *testing.T) {
	t.Parallel()
	const provider, agent = "[providers.b]\nplugin = 'remote'\nconfig = { agent = 'x' }\n", "\n[agents.far]\nprovider = 'b'\n"
	newWorkspace(t, provider+agent).start("run", "task").exits(2, "providers.b: url is missing")
	newWorkspace(t, provider+"url = 'http://127.0.0.1:1'"+agent+"tools = ['ask_user']").start("run", "task").exits(2, "agents.far: provider \"b\" runs the agent elsewhere")
}
