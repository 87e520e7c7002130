package pipeline_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/trackbeam/trackbeam/testing/tracktest"
)

func TestReportInABrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("TRACKBEAM_NEED_TOOLS") == "" {
		t.Skip("chromium is not on the PATH")
	}
	const markup = `</script><b id="injected"><img src=x>`
	fixes := tracktest.Fleet{IDs: 60, Fixes: 9000, Dirt: 0.02, Seed: 1}.Generate()
	fixes = append(fixes, tracktest.Start(markup, 25, 121).In("</script><b>").Park(200).Spike(300).Drive(9, 30, 0).Fixes()...)
	c := configFor(t, fixes)
	must(run(t.Context(), "direct", c))

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	var watchers sync.WaitGroup
	requests, messages := chromedp.Events(ctx, network.RequestWillBeSent), chromedp.Console(ctx)
	loads := 0
	watchers.Go(func() {
		for e, err := range requests {
			if err == nil && strings.HasSuffix(e.Request.URL, "/report.html") {
				loads++
			} else if err == nil && !strings.HasPrefix(e.Request.URL, "data:") {
				t.Errorf("the page asks for %s", e.Request.URL)
			}
		}
	})
	watchers.Go(func() {
		for message, err := range messages {
			if err == nil {
				t.Errorf("the console has %v", message)
			}
		}
	})
	holds := func(what, condition string, after ...chromedp.Action[chromedp.Void]) {
		err := chromedp.Do(ctx, after...)
		if err == nil {
			_, err = chromedp.Run(ctx, chromedp.Poll[bool](condition, chromedp.WithPollingTimeout(20*time.Second)))
		}
		if err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
	holds("the findings name the slow group", `document.querySelector(".findings").textContent.includes("labelled congested")`,
		chromedp.Navigate("file://"+filepath.ToSlash(filepath.Join(c.Output, "report.html"))))
	for _, canvas := range []string{"#scatter", "#map canvas", "#hours"} {
		holds(canvas+" has coloured marks", `(c => c.getContext("2d").getImageData(0, 0, c.width, c.height).data
			.filter((v, i, all) => i % 4 == 0 && all[i + 3] > 100 && Math.abs(v - all[i + 2]) > 50).length > 100)(document.querySelector("`+canvas+`"))`)
	}
	const cells = `[...document.querySelectorAll("#vehicles tbody tr")].map(row => [...row.cells].map(cell => cell.textContent))`
	byDistance := chromedp.Click(chromedp.CSS("#vehicles th:nth-child(5) button"))
	holds("two clicks sort by falling distance", `(km => km.length > 60 && km[0] > 20 && km.every((x, i) => !i || x <= km[i - 1]))(`+cells+`.map(row => +row[4]))`,
		chromedp.Click(chromedp.CSS("[data-list=Sample]")), byDistance, byDistance)
	holds("a search finds the markup, as text", "(rows => rows.length == 1 && rows[0][0] == `"+markup+"` && rows[0][1] == `</script><b>`)("+cells+")",
		chromedp.SendKeys(chromedp.CSS("#vehicles input"), "SCRIPT"))
	holds("no markup took effect", `!document.querySelector("#injected, main b, main img")`)
	holds("a phone needs no scrolling sideways", `document.documentElement.scrollWidth <= 360`, chromedp.EmulateViewport(360, 700))
	cancel()
	if watchers.Wait(); loads != 1 {
		t.Errorf("saw the page load %d times", loads)
	}
}

func TestReportStaysSmallAndSaysWhereItSamples(t *testing.T) {
	fixes := tracktest.Fleet{IDs: 40_000, Fixes: 400_000, Seed: 1}.Generate()
	for i := range fixes {
		fixes[i].ID = strings.Repeat("<", 60) + fixes[i].ID
	}
	c := configFor(t, fixes)
	must(run(t.Context(), "direct", c))
	page := string(must(os.ReadFile(filepath.Join(c.Output, "report.html"))))
	if len(page) > 5e6 || !strings.Contains(page, "a sample of 3000 from 40,000") || !strings.Contains(page, "from a sample of one step in") {
		t.Errorf("the report has %d bytes", len(page))
	}
	c.Overwrite, c.Report = true, false
	if must(run(t.Context(), "direct", c)); len(must(filepath.Glob(filepath.Join(c.Output, "*.html")))) > 0 {
		t.Error("the earlier report is still there")
	}
	must(0, os.WriteFile(filepath.Join(c.Output, "report.html"), []byte("mine"), 0o666))
	must(run(t.Context(), "direct", c))
	c.Report = true
	if _, err := run(t.Context(), "direct", c); err == nil || string(must(os.ReadFile(filepath.Join(c.Output, "report.html")))) != "mine" {
		t.Errorf("another's report is not kept (%v)", err)
	}
}
