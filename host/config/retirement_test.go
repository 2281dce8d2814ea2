package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/config"
)

const retiree = `
	providers.p.plugin = "echo"
	agents.a.provider = "p"
	agents.a.tools = ["confirm_retirement"]
`

func TestRetirementRules(t *testing.T) {
	const sealable = "agents.a.sealable = true\n"
	for text, want := range map[string]string{
		sealable:       "which is off: add a [retirement] table",
		"[retirement]": "only for an agent that can be sealed: set sealable = true",

		sealable + `retirement.delay = "72h"`:                 "retirement.expires: is 72h0m0s, and must be longer than delay (72h0m0s)",
		sealable + `retirement.delay = "-1s"`:                 "retirement.delay: must be positive",
		sealable + `retirement.delay = "0s"`:                  "retirement.delay: must be positive",
		sealable + `retirement.health_url = "h:80"`:           "retirement.health_url: must be an http or https URL",
		sealable + `retirement.notify_url = "http://u:p@h/x"`: "retirement.notify_url: must not hold a user",
		sealable + `retirement.dealy = "1h"`:                  `the nearest valid key is "delay"`,

		sealable + "tools.request_retirement.url = 'http://h'\n[retirement]": "the host has a tool of that name already",
	} {
		if got := loadError(t, retiree+text); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant only %s", text, got, want)
		}
	}
}

func TestAnEmptyTableSwitchesRetirementOn(t *testing.T) {
	c, err := config.Load(writeFile(t, t.TempDir(), retiree+"agents.a.sealable = true\n[retirement]"))
	want := config.Retirement{Delay: config.Duration(24 * time.Hour), Expires: config.Duration(72 * time.Hour)}
	if err != nil || c.Retirement == nil || *c.Retirement != want {
		t.Fatalf("got %+v, %v", c.Retirement, err)
	}
	if err := c.Validate(); err == nil || !strings.Contains(err.Error(), "this program has no such ceremony") {
		t.Errorf("a host without the tools took the table: %v", err)
	}
}

func TestAnEmbedderMayUseTheCeremonysNames(t *testing.T) {
	if _, err := config.Load(writeFile(t, t.TempDir(), retiree), "confirm_retirement"); err != nil {
		t.Error(err)
	}
}
