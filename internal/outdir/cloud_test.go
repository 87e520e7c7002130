package outdir

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
)

func TestMain(m *testing.M) { fakecloud.Main(func() { m.Run() }) }

func objects(t *testing.T, dir string) files {
	t.Helper()
	listed, err := store.List(t.Context(), dir+"/")
	f := files{}
	for i := 0; i < len(listed) && err == nil; i++ {
		if name := strings.TrimPrefix(listed[i].Path, dir+"/"); !strings.HasPrefix(name, ".") {
			var data []byte
			data, err = store.ReadFile(t.Context(), listed[i].Path)
			f[name] = string(data)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// The store turns a commit away from some change on, as if its process had died there. Then the runner retries, or
// another run comes.
func TestInterruptedCommitInTheCloud(t *testing.T) {
	fakecloud.OnBoth(t, func(t *testing.T, cloud *fakecloud.Store) {
		before := with(older, foreign)
		for step, committed := int64(0), false; !committed; step++ {
			dir := cloud.Folder()
			write(t, dir, before)
			d := stage(t, dir, true, newer)
			after := with(signed(newer, d), foreign)
			var changes atomic.Int64
			cloud.Inject(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.Method != http.MethodGet && r.Method != http.MethodHead && changes.Add(1) > step {
					w.WriteHeader(http.StatusForbidden)
				} else {
					server.ServeHTTP(w, r)
				}
			})
			committed = d.Commit(t.Context()) == nil
			cloud.Inject(t, nil)
			got := objects(t, dir)
			if got[Summary] != "" && !maps.Equal(got, before) && !maps.Equal(got, after) {
				t.Fatalf("step %d: the folder holds %v", step, got)
			}
			if err := store.Remove(t.Context(), dir+"/.trackbeam-lock"); err != nil { // rather than wait for it to expire
				t.Fatal(err)
			}
			if step%2 == 0 && got[Summary] != after[Summary] {
				if stage(t, dir, true, nil); !maps.Equal(objects(t, dir), before) {
					t.Fatalf("step %d: the next run finds %v", step, objects(t, dir))
				}
			}
			if err := d.Commit(t.Context()); err != nil || !maps.Equal(objects(t, dir), after) {
				t.Fatalf("step %d: the retry gives %v (%v)", step, objects(t, dir), err)
			}
		}
	})
}

func TestOneOfSeveralRunsWinsInTheCloudAfterADeadOne(t *testing.T) {
	defer func(old time.Duration) { store.Lease = old }(store.Lease)
	store.Lease = 3 * time.Second
	fakecloud.OnBoth(t, func(t *testing.T, cloud *fakecloud.Store) {
		dir := cloud.Folder()
		write(t, dir, files{".trackbeam-lock": "dead"})
		var runs sync.WaitGroup
		won := make(chan files, 3)
		for _, d := range []Dir{stage(t, dir, false, newer), stage(t, dir, false, newer), stage(t, dir, false, newer)} {
			runs.Go(func() {
				if err := d.Commit(t.Context()); err == nil {
					won <- signed(newer, d)
				} else if !strings.Contains(err.Error(), "already holds a result") {
					t.Error(err)
				}
			})
		}
		runs.Wait()
		if left, err := store.Names(t.Context(), dir, ".trackbeam"); len(won) != 1 || !maps.Equal(objects(t, dir), <-won) || len(left) > 0 || err != nil {
			t.Errorf("the folder holds %v and %v (%v)", objects(t, dir), left, err)
		}
	})
}
