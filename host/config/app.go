package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/internal/netaddr"
)

// An App presents one agent's MCP endpoint in a client such as ChatGPT. The host
// publishes it to anyone, in the form that the JSON tags give.
type App struct {
	// Name is the app's key in Apps.
	Name string `toml:"-" json:"name"`
	// Agent is Name by default, and Adapter is "chatgpt".
	Agent   string `toml:"agent" json:"agent"`
	Adapter string `toml:"adapter" json:"-"`
	// Actions selects the skills of a package, from "run", "resume" and "recover". Nil selects all.
	Actions []string `toml:"actions" json:"actions"`

	// Version is "1.0.0" by default, DisplayName is Name, and Description is the agent's.
	Version     string `toml:"version" json:"version"`
	DisplayName string `toml:"display_name" json:"display_name"`
	Description string `toml:"description" json:"description"`
	Developer   string `toml:"developer" json:"developer,omitempty"`
	Category    string `toml:"category" json:"category,omitempty"`
	// Prompts are examples for a user to start from.
	Prompts    []string `toml:"prompts" json:"prompts,omitempty"`
	WebsiteURL string   `toml:"website_url" json:"website_url,omitempty"`
	PrivacyURL string   `toml:"privacy_url" json:"privacy_url,omitempty"`
	TermsURL   string   `toml:"terms_url" json:"terms_url,omitempty"`
}

const defaultAppAdapter = "chatgpt"

// The bounds come from the Agent Plugins format, where a skill's name and description add to the app's.
const (
	maxAppName        = 56
	maxAppDescription = 800
	maxAppLabel       = 64
	maxPrompts        = 3
	maxPrompt         = 128
)

func appActions() []string { return []string{"run", "resume", "recover"} }

// appsWithDefaults also mounts the default adapter if an app needs it.
func (c Config) appsWithDefaults(adapters map[string]Adapter) map[string]App {
	apps := maps.Clone(c.Apps)
	for n, a := range apps {
		a.Name, a.Agent, a.Adapter = n, cmp.Or(a.Agent, n), cmp.Or(a.Adapter, defaultAppAdapter)
		a.Version, a.DisplayName = cmp.Or(a.Version, "1.0.0"), cmp.Or(a.DisplayName, n)
		a.Description = cmp.Or(a.Description, c.Agents[a.Agent].Description)
		if a.Prompts, a.Actions = slices.Clone(a.Prompts), slices.Clone(a.Actions); a.Actions == nil {
			a.Actions = appActions()
		}
		if _, mounted := adapters[a.Adapter]; !mounted && a.Adapter == defaultAppAdapter {
			adapters[a.Adapter] = Adapter{}
		}
		apps[n] = a
	}
	return apps
}

// Path is that of the app's endpoint, below PublicURL.
func (a App) Path() string { return "/" + a.Adapter + "/" + a.Agent }

// Validate checks an app as a server has published it.
func (a App) Validate() error {
	var v validator
	v.publishedApp(key{"app"}, a)
	return v.join(func(key) string { return "" })
}

func (v *validator) app(k key, a App) {
	v.publishedApp(k, a)
	if v.OAuth == nil {
		v.add(k, "needs [oauth], since its users sign in there: add that table")
	}
	checkReference(v, k.with("adapter"), "adapter", a.Adapter, v.Adapters)
	if mount := v.Adapters[a.Adapter]; mount.Signature != nil || cmp.Or(mount.Agent, a.Agent) != a.Agent {
		v.add(k.with("adapter"), "does not offer the agent %q to tokens: choose another", a.Agent)
	}
	checkReference(v, k.with("agent"), "agent", a.Agent, v.Agents)
	for _, other := range slices.Sorted(maps.Keys(v.Apps)) {
		if other < a.Name && v.Apps[other].Path() == a.Path() {
			v.add(k, "has the same endpoint as the app %q: give it another agent or adapter", other)
		}
	}
}

var (
	appName    = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	appVersion = regexp.MustCompile(`^\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
)

func (v *validator) publishedApp(k key, a App) {
	if !appName.MatchString(a.Name) || len(a.Name) > maxAppName {
		v.add(k, "its name must be lower-case words and digits joined by single hyphens, %d characters at most", maxAppName)
	}
	if err := name.Check("agent", a.Agent); err != nil {
		v.add(k.with("agent"), "%v", err)
	}
	if len(a.Actions) == 0 {
		v.add(k.with("actions"), "is empty: list some of %s", strings.Join(appActions(), ", "))
	}
	for i, action := range a.Actions {
		if v.oneOf(k.with("actions"), action, appActions()...); slices.Index(a.Actions, action) < i {
			v.add(k.with("actions"), "has %q twice: remove one", action)
		}
	}
	if !appVersion.MatchString(a.Version) || len(a.Version) > maxAppLabel {
		v.add(k.with("version"), `must be a version such as "1.0.0"`)
	}
	v.text(k.with("display_name"), a.DisplayName, maxAppLabel)
	v.text(k.with("description"), a.Description, maxAppDescription)
	for _, label := range [][2]string{{"developer", a.Developer}, {"category", a.Category}} {
		if label[1] != "" {
			v.text(k.with(label[0]), label[1], maxAppLabel)
		}
	}
	if len(a.Prompts) > maxPrompts {
		v.add(k.with("prompts"), "has more than %d: remove the rest", maxPrompts)
	}
	for _, prompt := range a.Prompts {
		v.text(k.with("prompts"), prompt, maxPrompt)
	}
	for _, link := range [][2]string{{"website_url", a.WebsiteURL}, {"privacy_url", a.PrivacyURL}, {"terms_url", a.TermsURL}} {
		if err := netaddr.CheckPublicURL(link[1]); link[1] != "" && err != nil {
			v.add(k.with(link[0]), "%v", err)
		}
	}
}

func (v *validator) text(k key, text string, most int) {
	if strings.TrimSpace(text) == "" || utf8.RuneCountInString(text) > most {
		v.add(k, "must have some text, of %d characters at most", most)
	}
}
