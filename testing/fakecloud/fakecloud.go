// Package fakecloud runs Cloud Storage and S3 on loopback for the tests of this module: fake-gcs-server in the process,
// and MinIO if it is on the PATH. Each stands behind a proxy that can be told to misbehave. It also has a mock of Dataflow.
package fakecloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	_ "github.com/trackbeam/trackbeam/storage/gcs" // for the tests' own use of the stores
	_ "github.com/trackbeam/trackbeam/storage/s3"
)

// A Fault stands between a client and the server, which it calls or does not.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// A Store is a running server with one bucket.
type Store struct {
	bucket string
	fault  atomic.Pointer[Fault]
}

// Folder returns the path of a new, empty folder.
func (s *Store) Folder() string { return s.bucket + "/" + strings.ToLower(rand.Text()) }

// Inject sends all requests through a fault, or through none, until the test ends.
func (s *Store) Inject(t *testing.T, fault Fault) {
	s.fault.Store(&fault)
	t.Cleanup(func() { s.fault.Store(nil) })
}

func (s *Store) proxy(server http.Handler) string {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := s.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})).URL
}

// IsDownload reports whether a request is for the contents of an object whose name ends in suffix.
func IsDownload(r *http.Request, suffix string) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, suffix) && r.Header.Get("Range") != ""
}

var (
	folder   string
	stopping []func()
	strayed  atomic.Pointer[string]
)

// Main runs tests, and then stops the servers that they started. A request for any address but loopback, from this
// process or its children, ends at a proxy that fails the tests.
func Main(run func()) {
	fence := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		strayed.Store(&r.Host)
		panic(http.ErrAbortHandler)
	}))
	setenv("HTTP_PROXY", fence.URL, "HTTPS_PROXY", fence.URL, "NO_PROXY", "localhost")
	defer func() {
		if host := strayed.Load(); host != nil {
			panic("a test tried to reach " + *host)
		}
	}()
	folder = must(os.MkdirTemp("", "fakecloud"))
	defer os.RemoveAll(folder)
	defer func() {
		for _, stop := range stopping {
			stop()
		}
	}()
	run()
}

// OnBoth runs a test on each store. Without MinIO it skips that one, unless TRACKBEAM_NEED_TOOLS is set.
func OnBoth(t *testing.T, test func(*testing.T, *Store)) {
	t.Run("gs", func(t *testing.T) { test(t, GCS()) })
	t.Run("s3", func(t *testing.T) {
		if _, err := exec.LookPath("minio"); err != nil && os.Getenv("TRACKBEAM_NEED_TOOLS") == "" {
			t.Skip("minio is not on the PATH")
		}
		test(t, s3())
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func setenv(pairs ...string) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		must(0, os.Setenv(pairs[0], pairs[1]))
	}
}

// GCS returns the Cloud Storage server. It also points Google's credentials and metadata address at loopback, for this
// process and its children, so that no client reaches further.
var GCS = sync.OnceValue(func() *Store {
	server := must(fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, PublicHost: "127.0.0.1", Writer: io.Discard}))
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "bucket"})
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"test","token_type":"Bearer","expires_in":3600}`)
	})).URL
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048))))})
	account := filepath.Join(folder, "account.json")
	must(0, os.WriteFile(account, must(json.Marshal(map[string]string{
		"type": "service_account", "project_id": "test", "client_email": "test@example.invalid", "private_key": string(key), "token_uri": tokens,
	})), 0o600))
	s := &Store{bucket: "gs://bucket"}
	setenv("GOOGLE_APPLICATION_CREDENTIALS", account, "GCE_METADATA_HOST", strings.TrimPrefix(tokens, "http://"),
		"STORAGE_EMULATOR_HOST", s.proxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); query.Has("prefix") { // so that listings take several pages
				query.Set("maxResults", "100")
				r.URL.RawQuery = query.Encode()
			}
			server.HTTPHandler().ServeHTTP(w, r)
		})))
	return s
})

var s3 = sync.OnceValue(func() *Store {
	data, secret := filepath.Join(folder, "minio"), rand.Text()
	must(0, os.MkdirAll(filepath.Join(data, "bucket"), 0o777))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	minio := exec.Command("minio", "server", "--quiet", "--address", address, "--certs-dir", filepath.Join(folder, "certs"), data)
	minio.Env = append(os.Environ(), "MINIO_ROOT_USER=test", "MINIO_ROOT_PASSWORD="+secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off")
	must(0, minio.Start())
	stopping = append(stopping, func() { _ = cmp.Or(minio.Process.Kill(), minio.Wait()) })
	for deadline := time.Now().Add(time.Minute); !answers("http://" + address + "/minio/health/cluster"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("MinIO did not start")
		}
	}
	server, s := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}), &Store{bucket: "s3://bucket"}
	server.ErrorLog = log.New(io.Discard, "", 0)
	setenv("AWS_ENDPOINT_URL_S3", s.proxy(server), "AWS_ACCESS_KEY_ID", "test", "AWS_SECRET_ACCESS_KEY", secret, "AWS_SESSION_TOKEN", "", "AWS_REGION", "us-east-1")
	return s
})

func answers(address string) bool {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil)))
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
