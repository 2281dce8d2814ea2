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
		if len(shape.prefix)+shape.max >= maxKey {
			t.Errorf("%s can be longer than maxKey", shape.prefix)
		}
		check(t, r, shape.prefix+body(shape.min), Mask)
		check(t, r, `"`+shape.prefix+body(shape.max)+`"`, `"`+Mask+`"`)
		for _, n := range []int{shape.min - 1, shape.max + 1} {
			check(t, r, shape.prefix+body(n), shape.prefix+body(n))
		}
	}
	key := "ghp_" + body(36)
	for _, before := range []string{"TOKEN=", "/", "é", `\n`, `\\n`, `\u0020`, "%3D", "\x1b[1;32m", "[info]"} {
		check(t, r, before+key+"[0]", before+Mask+"[0]")
	}
	check(t, r.WithoutShapes(), key, key)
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
		`password = os.environ["PASSWORD"]; hf_hub_download(repo); npm_config_registry`,
		"http://localhost:8080/a@b https://host:1?to=a@b ssh://git@host:22 http://u:@host",
		"pg://u:${PASS}@h pg://u:$PASS@h pg://%s:%s@h pg://u:<password>@h pg://u:{pw}@h pg://u:****@h",
		`if text.startswith("` + header + `") and text.endswith("` + footer + `"):`,
		header + "\n...\n" + footer + "\n" + body(64),
		"A file that starts with " + header + " automatically counts. " + prose(200) + body(64),
		"-----BEGIN CERTIFICATE-----\n" + body(64) + "\n-----END CERTIFICATE-----",
	} {
		check(t, New(nil), text, text)
	}
}
