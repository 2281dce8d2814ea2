package conformance

import (
	"context"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

var picture = flag.String("picture", "", "save the top of the report.html in this `directory` as report.png")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newBrowser returns a tab in a headless Chromium that can reach no host.
func newBrowser(t *testing.T) context.Context {
	t.Helper()
	var path string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			path = found
		}
	}
	if path == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("chromium is not on PATH")
		}
		t.Skip("chromium is not on PATH")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it will not start otherwise
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.ModifyCmdFunc(offline),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

// offline gives the browser an empty network namespace where the system allows
// one, since no flag stops it from probing for an IPv6 route. It is driven through a pipe.
func offline(browser *exec.Cmd) {
	flags := "-n"
	if os.Geteuid() != 0 {
		flags = "-cn"
	}
	if unshare := exec.Command("unshare", flags, "true"); unshare.Run() == nil {
		browser.Path, browser.Args = unshare.Path, append([]string{"unshare", flags}, browser.Args...)
	}
}

func openPage(ctx context.Context, t *testing.T, dir string) {
	t.Helper()
	page := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "/report.html"}
	must(t, chromedp.Do(ctx, chromedp.Navigate(page.String())))
}

func TestThePageInABrowser(t *testing.T) {
	const (
		markup = `</pre></title><script>document.title="x"</script><img src="x.png">&amp;`
		sent   = markup + "\x1b[2J\u202e"
		shown  = markup + `\x1b[2J\u202e`
	)
	entries := slices.Repeat([]TimelineEntry{{Kind: "reply", Text: strings.Repeat("w", 600)}}, 2*recentEntries)
	r := Report{
		Product: sent, Error: sent, Stale: []string{sent}, Filter: sent,
		Requirements: map[string]string{"SEAL-1": "A `sealed` agent stays so."},
		Scenarios: []Scenario{
			{Name: "one", Profile: "admission", Requirements: []string{"ADM-1"}, Status: Passed},
			{Name: "two", Profile: "admission", Requirements: []string{"ADM-2"}, Status: Inconclusive, Message: sent},
			{
				Name: "three", Profile: "seal", Requirements: []string{"SEAL-1"}, Status: KnownFailure,
				Step: sent, Message: sent, Reason: sent, Repeat: sent, Output: sent,
				Timeline: append(entries, TimelineEntry{Kind: "fault", Text: sent}),
			},
		},
	}
	r.judge([]string{"admission", "seal"})
	dir := t.TempDir()
	must(t, r.WriteFiles(dir))

	ctx := newBrowser(t)
	var requests atomic.Int32
	must(t, chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "data:") {
			requests.Add(1)
		}
	}))
	openPage(ctx, t, dir)
	check := func(expression, want string) {
		t.Helper()
		if got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")")); err != nil || got != want {
			t.Errorf("%s is %q (%v); want %q", expression, got, err, want)
		}
	}
	for selector, want := range map[string]string{
		"#verdict": "failed", "nav .badge": "partial,failed", "article .requirement code": "sealed",
		"title": shown + ": failed", "h1": shown, "article .why": shown, ".repeat": shown, ".output": shown, ".fault td:last-child": shown,
		`a[href="#failure-1"]`: "three",
	} {
		check("[...document.querySelectorAll('"+selector+"')].map(e => e.textContent)", want)
	}
	check(`document.querySelectorAll("script, img").length`, "0")
	check(`/[\x1b\u202e]/.test(document.documentElement.textContent)`, "false")
	check(`[...document.links].every(a => document.getElementById(a.hash.slice(1)))`, "true")
	if n := requests.Load(); n != 1 {
		t.Errorf("the page took %d requests", n)
	}

	const (
		textIsLight = `parseInt(getComputedStyle(document.body).color.slice(4)) > 128`
		foldIsOpen  = `document.querySelector("article details table").checkVisibility()`
	)
	for _, c := range []struct{ media, scheme, lightText, open string }{
		{"screen", "light", "false", "false"}, {"screen", "dark", "true", "false"}, {"print", "dark", "false", "true"},
	} {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Media: c.media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: c.scheme}},
		})
		must(t, err)
		check(textIsLight, c.lightText)
		check(foldIsOpen, c.open)
	}
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(375, 700)))
	check(`document.documentElement.scrollWidth <= innerWidth`, "true")

	if *picture != "" {
		savePicture(ctx, t, *picture)
	}
}

// savePicture is how docs/report.png is made. It ends below the first failure.
func savePicture(ctx context.Context, t *testing.T, dir string) {
	const width = 1100
	_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{})
	must(t, err)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)))
	openPage(ctx, t, dir)
	height, err := chromedp.Run(ctx, chromedp.Evaluate[int64](`Math.round(document.querySelector("article").getBoundingClientRect().bottom) + 14`))
	must(t, err)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, height)))
	png, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "report.png"), png, 0o666))
}
