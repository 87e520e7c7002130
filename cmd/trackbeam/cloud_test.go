package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
	"github.com/trackbeam/trackbeam/testing/tracktest"
)

// upload puts one fleet into a folder as a large CSV file, a compressed one, Parquet and enough small files to take
// several pages to list. It returns the matrix of the same rows in a local file.
func upload(t *testing.T, folder string, small int) []string {
	t.Helper()
	text, local := fleet(tracktest.Fleet{IDs: 200, Fixes: 40_000, Seed: 4}), t.TempDir()
	header, body, _ := strings.Cut(text, "\n")
	lines := slices.Collect(strings.Lines(body))
	take := func(n int) (file string) {
		file, lines = header+"\n"+strings.Join(lines[:n], ""), lines[n:]
		return file
	}
	for i := range small {
		write(t, fmt.Sprintf("%s/small/%d.csv", folder, i), take(3))
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(io.WriteString(w, take(3000)))
	must(0, w.Close())
	write(t, folder+"/a b+c%20.csv.gz", zipped.String())
	write(t, folder+"/large.csv", take(len(lines)))
	write(t, folder+"/_SUCCESS", "")
	write(t, folder+"/_temporary/0.csv", "not,this")
	if strings.HasPrefix(folder, "gs") { // MinIO lists nothing below the name of an object
		write(t, folder+"/small", "")
	}
	write(t, folder+"-beside/other.csv", "not,this")

	// The table of fixes of another run is Parquet with the right columns.
	other := write(t, local+"/other.csv", strings.ReplaceAll(read(t, sample), "\n", "\nother-")+",,,,\n")
	succeeds(t, "run", "--input", other, "--output", local+"/parquet", "--fixes")
	for _, part := range must(store.Names(t.Context(), local+"/parquet/fixes", "")) {
		write(t, folder+"/"+part, read(t, local+"/parquet/fixes/"+part))
	}
	succeeds(t, "run", "--input", write(t, local+"/all.csv", text), "--input", local+"/parquet/fixes", "--output", local+"/out", "--format=csv")
	return contents(t, local+"/out", "matrix")
}

func TestJobInTheCloud(t *testing.T) {
	fakecloud.OnBoth(t, func(t *testing.T, cloud *fakecloud.Store) {
		folder := cloud.Folder()
		want, out := upload(t, folder, 250), folder+"/out"
		for _, args := range [][]string{
			{"--input", folder},
			{"--input", folder + "/", "--overwrite", "--runner=prism"}, // which now holds a result
			{"--input", folder + "/*.{csv,gz,parquet}", "--input", folder + "/sm?ll", "--input", folder + "/large.csv", "--overwrite", "--model", out + "/model.json"},
		} {
			if succeeds(t, append([]string{"run", "--output", out, "--format=csv"}, args...)...); !slices.Equal(contents(t, out, "matrix"), want) {
				t.Errorf("%s gives another result than local files", args)
			}
		}
		if hidden := must(store.Names(t.Context(), out, ".trackbeam")); len(hidden) > 0 {
			t.Errorf("left %v", hidden)
		}
		refused(t, "already holds a result", "run", "--input", folder, "--output", out)
		refused(t, "matches no data file", "run", "--input", folder+"/*.csv,x")
		refused(t, "matches no data file", "run", "--input", folder+"/_t*/*.csv")
		refused(t, "no such bucket", "run", "--input", strings.Replace(folder, "bucket", "absent", 1))
	})
}

// answer sends what a server has answered, and cuts the connection after so many bytes of the body.
func answer(w http.ResponseWriter, recorded *httptest.ResponseRecorder, bytes int) {
	maps.Copy(w.Header(), recorded.Header())
	w.WriteHeader(recorded.Code)
	_, _ = w.Write(recorded.Body.Bytes()[:bytes])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func TestFlakyStoreChangesNothing(t *testing.T) {
	fakecloud.OnBoth(t, func(t *testing.T, cloud *fakecloud.Store) {
		folder := cloud.Folder()
		want := upload(t, folder+"/in", 5)
		var requests atomic.Uint64
		var faults [4]atomic.Int64
		cloud.Inject(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			fault := rand.New(rand.NewPCG(requests.Add(1), 0)).IntN(4 * len(faults))
			if fault >= len(faults) || fault == 3 && !fakecloud.IsDownload(r, "") {
				server.ServeHTTP(w, r)
				return
			}
			if faults[fault].Add(1); fault < 2 {
				w.WriteHeader([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}[fault])
				return
			}
			recorded := httptest.NewRecorder()
			if server.ServeHTTP(recorded, r); fault == 2 { // the request took effect, and its answer is lost
				panic(http.ErrAbortHandler)
			}
			answer(w, recorded, recorded.Body.Len()/2)
		})
		for range 2 {
			succeeds(t, "run", "--input", folder+"/in", "--output", folder+"/out", "--format=csv", "--overwrite")
		}
		if cloud.Inject(t, nil); !slices.Equal(contents(t, folder+"/out", "matrix"), want) {
			t.Error("got another result")
		}
		for i := range faults {
			if faults[i].Load() == 0 {
				t.Errorf("fault %d never came", i)
			}
		}
	})
}

func TestTroubleInMidReadLeavesNothing(t *testing.T) {
	fakecloud.OnBoth(t, func(t *testing.T, cloud *fakecloud.Store) {
		text := fleet(tracktest.Fleet{IDs: 200, Fixes: 60_000, Seed: 4})
		type trouble = func(w http.ResponseWriter, input string, command *process) (answered bool)
		for want, happen := range map[string]trouble{
			"fixes.csv: changed while the job ran": func(_ http.ResponseWriter, input string, _ *process) bool {
				write(t, input, strings.ReplaceAll(text, "1", "2")) // of the same size
				return false
			},
			"fixes.csv: changed": func(_ http.ResponseWriter, input string, _ *process) bool {
				return must(false, store.Remove(context.WithoutCancel(t.Context()), input))
			},
			"denied": func(w http.ResponseWriter, _ string, _ *process) bool {
				http.Error(w, "<Error><Code>AccessDenied</Code><Message>denied</Message></Error>", http.StatusForbidden)
				return true
			},
			"interrupted": func(w http.ResponseWriter, _ string, command *process) bool {
				must(0, command.Process.Signal(os.Interrupt))
				w.WriteHeader(http.StatusServiceUnavailable)
				return true
			},
		} {
			folder, started := cloud.Folder(), make(chan *process, 1)
			input, command := write(t, folder+"/fixes.csv", text), sync.OnceValue(func() *process { return <-started })
			var downloads atomic.Int64
			cloud.Inject(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if !fakecloud.IsDownload(r, "fixes.csv") || downloads.Add(1) != 4 || !happen(w, input, command()) {
					server.ServeHTTP(w, r)
				}
			})
			started <- start(t, os.Args[0], "run", "--input", input, "--output", folder+"/out")
			_, stderr, code := command().wait()
			if left := must(store.List(t.Context(), folder+"/out")); code == 0 || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 || len(left) > 0 {
				t.Errorf("exit %d with %q and %v, want %q", code, stderr, left, want)
			}
		}
	})
}

func TestFewRequestsReadALargeFile(t *testing.T) {
	cloud, text := fakecloud.GCS(), fleet(tracktest.Fleet{IDs: 200, Fixes: 300_000, Seed: 4})
	input := write(t, cloud.Folder()+"/fixes.csv", text)
	var downloads atomic.Int64
	cloud.Inject(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if fakecloud.IsDownload(r, "fixes.csv") {
			downloads.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	t.Setenv("GOMAXPROCS", "2") // which makes nine chunks
	if succeeds(t, "run", "--input", input, "--output", t.TempDir()); downloads.Load() < 8 || downloads.Load() > 12 {
		t.Errorf("%d bytes took %d requests", len(text), downloads.Load())
	}
}

// BenchmarkStorage runs the main job on one fleet in a local folder, and on a Cloud Storage server in this process.
func BenchmarkStorage(b *testing.B) {
	text := []byte(fleet(tracktest.Fleet{IDs: 4000, Fixes: 2_000_000, Seed: 4}))
	for _, place := range [][2]string{{"local", b.TempDir()}, {"gs", fakecloud.GCS().Folder()}} {
		input := place[1] + "/fixes.csv"
		must(0, store.WriteFile(b.Context(), input, text))
		for range 3 {
			b.Run(place[0], func(b *testing.B) {
				for b.Loop() {
					succeeds(b, "run", "--input", input, "--output", place[1]+"/out", "--overwrite")
				}
			})
		}
	}
}
