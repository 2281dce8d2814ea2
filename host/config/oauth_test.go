package config_test

import (
	"strings"
	"testing"
)

func TestEachRuleOfOAuthAndApps(t *testing.T) {
	const (
		agents = "providers.p.plugin = 'echo'\nagents.clerk = {provider = 'p', description = 'Counts.'}\nagents.bare.provider = 'p'\n"
		public = "public_url = 'https://example.com'\n"
		issuer = "oauth.issuer = 'https://login.example.com'\n"
		valid  = public + issuer
	)
	for lines, want := range map[string]string{
		"allowed_hosts = ['a.example:80']": "allowed_hosts: must list names alone",
		issuer:                             "oauth: needs public_url",
		issuer + "public_url = 'http://example.com'": "public_url: with [oauth], must be https",
		public + "oauth = {}":                        "oauth.issuer: must be an https URL",
		public + "apps.clerk = {}":                   "apps.clerk: needs [oauth]",

		public + "oauth.issuer = 'https://" + strings.Repeat("a", 180) + "'": "oauth.issuer: must be at most 180",

		valid + "oauth.scopes = ['a b']":                                   "is not a scope",
		valid + "oauth.tenant = '-'":                                       "oauth.tenant: tenant name",
		valid + "oauth.tenant = 'a'\noauth.tenant_claim = 'org'":           "keep only one",
		valid + "apps.Clerk.agent = 'clerk'":                               "lower-case words",
		valid + "apps.a = {agent = 'clerc', description = 'd'}":            `the nearest valid name is "clerk"`,
		valid + "apps.bare = {}":                                           "apps.bare.description: must have some text",
		valid + "apps.clerk.adapter = 'none'":                              `there is no adapter "none"`,
		valid + "apps.clerk = {}\nadapters.chatgpt.agent = 'bare'":         "does not offer the agent",
		valid + "apps.clerk = {}\napps.twin.agent = 'clerk'":               "has the same endpoint",
		valid + "apps.clerk.actions = []":                                  "actions: is empty",
		valid + "apps.clerk.actions = ['seal']":                            "use one of run, resume, recover",
		valid + "apps.clerk.actions = ['run', 'run']":                      "twice",
		valid + "apps.clerk.version = 'one'":                               "must be a version",
		valid + "apps.clerk.prompts = ['a', 'b', 'c', 'd']":                "has more than 3",
		valid + "apps.clerk.privacy_url = 'javascript:void(0)'":            "privacy_url: must be an https URL",
		valid + "apps.clerk.developer = '" + strings.Repeat("é", 65) + "'": "64 characters at most",
		valid + "apps.clerk.logo = 'x'":                                    "unknown key",
	} {
		if got := loadError(t, agents+lines); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant only %s", lines, got, want)
		}
	}
}
