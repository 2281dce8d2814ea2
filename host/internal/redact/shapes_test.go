package redact

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func TestVendorKeys(t *testing.T) {
	r := New(nil)
	for _, shape := range keyShapes {
		check(t, r, shape.sample(shortest), Mask)
		for _, part := range shape {
			for b, allowed := range part.body {
				if allowed && !inKey[b] {
					t.Errorf("inKey lacks %q, which may follow %s", rune(b), part.prefix)
				}
			}
		}
		check(t, r, `"`+shape.sample(func(p keyPart) int { return p.max })+`"`, `"`+Mask+`"`)
		for _, key := range []string{
			shape.sample(func(p keyPart) int { return p.min - 1 }),
			shape.sample(func(p keyPart) int { return p.max + 1 }),
		} {
			if n, _ := shape.match(key); n != 0 {
				t.Errorf("%s has the wrong length, and matched", key)
			}
			if len(shape) == 1 {
				check(t, r, key, key)
			}
		}
	}
	key := "ghp_" + body(36)
	for _, before := range []string{"TOKEN=", "/", "é", `\n`, `\\n`, `\u0020`, "%3D", "\x1b[1;32m", "[info]"} {
		check(t, r, before+key+"[0]", before+Mask+"[0]")
	}
	check(t, r.WithoutShapes(), key, key)
}

func TestPublishedKeyFormats(t *testing.T) {
	rng := seeded()
	word := func(n int) string { return random(rng, urlSafe, n-3) + "-_A" }
	plain := func(n int) string { return random(rng, digits+lowerCase+upperCase, n) }
	for _, key := range []string{
		"ghs_15368_" + "eyJ" + word(33) + ".eyJ" + word(383) + "." + word(86),
		"AQ." + "Ab8RN6" + word(44),
		"glpat-" + word(300) + ".8c1x2y3z4",
		"glpat-" + word(43) + ".01.171x2y3z4",
		"glrt-t1_" + word(27) + ".0r1x2y3z4",
		"xai-" + plain(40) + "_" + plain(39),
		"sk-ant-api03-" + word(93) + "AA",
		"sk-ant-oat01-" + word(95),
		"ABSK" + plain(60) + "+/" + plain(65) + "=",
		"bedrock-api-key-" + "YmVkcm9jay5hbWF6b25hd3MuY29t" + plain(1500) + "==",
		"xapp-1-A0123456789-1234567890123-" + plain(64),
		"xoxe-1-" + plain(146),
		"whsec_" + plain(32),
		"npm_" + plain(36),
	} {
		check(t, New(nil), "Use "+key+". Then "+key+".txt", "Use "+Mask+". Then "+Mask+".txt")
	}
	check(t, New(nil), "xoxe.xoxp-1-"+plain(164), "xoxe."+Mask)
}

func TestURLPasswords(t *testing.T) {
	for in, want := range map[string]string{
		"postgres://app:" + "hunter2@db:5432/x":       "postgres://app:" + Mask + "@db:5432/x",
		"redis://:" + "p@ss:w%2Frd@[::1]":             "redis://:" + Mask + "@[::1]",
		"https://ghp_" + body(36) + ":x@host":         "https://" + Mask + ":" + Mask + "@host",
		"https://aws:" + body(1500) + "@host b://c:d": "https://aws:" + Mask + "@host b://c:d",
	} {
		check(t, New(nil), in, want)
	}
	for _, password := range []string{"a,b;c&(d)", "8080", "1234!abc", "7,up", "123456,a", "p@ss,word", "pä§s€", "密码", "$A,b", "1.2"} {
		for _, around := range []string{
			"pg://app:§@db", "pg://用户:§@[::1]", "smtp://j.müller@example.com:§@mail", "mongodb://u:§@a:1,b:2",
			"pg://u:§@db.example,10:30,bob@example.com", "pg://u:§@db，或联系bob@example.com", "pg://u:§@db:5432或bob@example.com",
		} {
			check(t, New(nil), strings.Replace(around, "§", password, 1), fill(around))
		}
	}
	check(t, New(nil), "smb://CORP;ann:"+"pw@host redis://:"+"12,a@host", fill("smb://CORP;ann:§@host redis://:§@host"))
	check(t, New([]string{"256:abcdef"}), "docker://alpine:3.19@sha256:abcdef", fill("docker://alpine:3.19@sha§"))
}

func TestTextAfterURLIsUnchanged(t *testing.T) {
	for _, text := range []string{
		"https://example.com,2026-01-05T10:30:00Z,alice@example.com",
		"https://example.com;mailto:alice@example.com",
		"http://web;2026-01-05T10:30Z;alice@example.com",
		"http://web;7;mailto:alice@example.com",
		"https://example.com,mailto:alice@example.com",
		"http://localhost:8080,bob@example.com",
		"http://localhost:$PORT,bob@example.com",
		"**http://localhost:8080**(bob@example.com)",
		"ssh://git@host:22,bob@example.com",
		"jdbc:sqlserver://db:1433;user=bob@example.com",
		"?next=http://web:80&to=bob@example.com",
		"请访问http://localhost:8080，或联系admin@example.com",
		"请访问http://localhost:8080或联系admin@example.com",
		"请访问https://example.com联系人:admin@example.com",
		"https://example.com:详情。联系admin@example.com",
		"https://example.com\u00a0mail:bob@example.com",
		"uses: docker://alpine:3.19@sha256:" + body(64),
	} {
		check(t, New(nil), text, text)
	}
}

func TestKeyBlocks(t *testing.T) {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	encode := func(b pem.Block) string { return strings.TrimSpace(string(pem.EncodeToMemory(&b))) }
	long := encode(pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: []byte(random(seeded(), urlSafe+"\xff", 340))})
	for _, block := range []string{
		encode(pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		encode(pem.Block{Type: "RSA PRIVATE KEY", Bytes: der, Headers: map[string]string{
			"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-128-CBC," + body(32),
		}}),
		long,
		strings.ReplaceAll(long, "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
		strings.ReplaceAll(long, "\n", "\r\n"),
		strings.ReplaceAll(long, "\n", " "),
		strings.ReplaceAll(long, "\n", "\n> "),
		strings.ReplaceAll(long, "\n", `\n" +`+"\n\t\""),
		strings.ReplaceAll(inside(long), "/", `\/`),
		inside(inside(long)),
		header + "\n" + body(16) + "\n" + footer,
		long[:strings.Index(long, "\n")+1+65+20], // with no footer
	} {
		check(t, New(nil), "key:\n"+block+"\nThat is all.", "key:\n"+Mask+"\nThat is all.")
	}
	check(t, New(nil), long+"\n"+long, Mask+"\n"+Mask)
}

func TestLookalikesAreUnchanged(t *testing.T) {
	for _, text := range []string{
		"task-" + body(48) + " sk-learn sk-proj-a-long-name-made-of-ordinary-words-only",
		"123e4567-e89b-12d3-a456-426614174000 da39a3ee5e6b4b0d3255bfef95601890afd80709",
		"ghs_client_2.installation_tokens.create_for_repository FAQ.Ab8" + body(47) + " xapp-release-2026-01-05-build-1234567890",
		"glpat-a-long-name-made-of-ordinary-words.documents bedrock-api-key-rotation whsec_placeholder",
		`password = os.environ["PASSWORD"]; hf_hub_download(repo); npm_config_registry`,
		"http://localhost:8080/a@b https://host:1?to=a@b ssh://git@host:22 http://u:@host",
		"pg://u:${PASS}@h pg://u:$PASS@h pg://%s:%s@h pg://u:<password>@h pg://u:{pw}@h pg://u:****@h pg://u:xxxxx@h",
		`if text.startswith("` + header + `") and text.endswith("` + footer + `"):`,
		header + "\n...\n" + footer + "\n" + body(64),
		"A file that starts with " + header + " automatically counts. " + prose(200) + body(64),
		"-----BEGIN CERTIFICATE-----\n" + body(64) + "\n-----END CERTIFICATE-----",
	} {
		check(t, New(nil), text, text)
	}
}
