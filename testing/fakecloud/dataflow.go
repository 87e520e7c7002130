package fakecloud

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/runnerlib"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/trackbeam/trackbeam/internal/store"
)

// A Dataflow is a mock of the service, which takes one job at a time. The test decides the job's fate.
type Dataflow struct {
	Endpoint  string
	Submitted chan *df.Job

	mu      sync.Mutex
	state   string
	failure string
	polls   int
}

// NewDataflow starts a mock, which stages to GCS. Every third poll of the job's state fails.
func NewDataflow(t *testing.T) *Dataflow {
	GCS()
	d, mux := &Dataflow{Submitted: make(chan *df.Job, 1)}, http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if value := answer(r); value != nil {
				must(0, json.NewEncoder(w).Encode(value))
			} else {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	const jobs = "/v1b3/projects/{project}/locations/{region}/jobs"
	handle("POST "+jobs, func(r *http.Request) any {
		job := &df.Job{Id: "job-1", Location: r.PathValue("region")}
		must(0, json.NewDecoder(r.Body).Decode(job))
		d.state = "JOB_STATE_RUNNING"
		d.Submitted <- job
		return job
	})
	handle("GET "+jobs+"/job-1", func(*http.Request) any {
		if d.polls++; d.polls%3 == 1 {
			return nil
		}
		return &df.Job{CurrentState: d.state}
	})
	handle("GET "+jobs+"/job-1/messages", func(*http.Request) any {
		return &df.ListJobMessagesResponse{JobMessages: []*df.JobMessage{{MessageText: "A work item failed."}, {MessageText: d.failure}}}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	d.Endpoint = server.URL
	return d
}

// Finish ends the job, as a failure if there is an error.
func (d *Dataflow) Finish(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.state = "JOB_STATE_DONE"; err != nil {
		d.state, d.failure = "JOB_STATE_FAILED", err.Error()
	}
}

// RunStaged runs a job from nothing but what it staged: its graph on a Prism server, and its binary as the worker, in an
// empty folder and with the given variables added.
func RunStaged(t *testing.T, job *df.Job, env ...string) error {
	t.Helper()
	ctx := t.Context()
	var options struct{ Options struct{ PipelineURL string } }
	must(0, json.Unmarshal(job.Environment.SdkPipelineOptions, &options))
	var graph pipepb.Pipeline
	must(0, proto.Unmarshal(must(store.ReadFile(ctx, options.Options.PipelineURL)), &graph))

	staged, pool := job.Environment.WorkerPools[0].Packages[0], &workerPool{folder: t.TempDir(), env: env, over: make(chan struct{})}
	defer pool.workers.Wait()
	defer close(pool.over)
	binary := must(store.ReadFile(ctx, staged.Location))
	if fmt.Sprintf("%x", sha256.Sum256(binary)) != staged.Sha256 {
		return errors.New("the staged worker is not the one that the job names")
	}
	must(0, errors.Join(
		os.WriteFile(filepath.Join(pool.folder, "worker"), binary, 0o777),
		os.WriteFile(filepath.Join(pool.folder, "options"), job.Environment.SdkPipelineOptions, 0o666),
	))
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	fnpb.RegisterBeamFnExternalWorkerPoolServer(server, pool)
	go func() { _ = server.Serve(listener) }() // until it is stopped
	defer server.Stop()
	for _, environment := range graph.Components.Environments { // in place of Dataflow's container
		environment.Urn, environment.Dependencies = "beam:env:external:v1", nil
		environment.Payload = must(proto.Marshal(&pipepb.ExternalPayload{Endpoint: &pipepb.ApiServiceDescriptor{Url: listener.Addr().String()}}))
	}

	client := must(prism.CreateJobServer(ctx, prism.Options{}))
	prepared, _, token, err := runnerlib.Prepare(ctx, client, &graph, &runnerlib.JobOptions{Name: job.Name})
	if err != nil {
		return err
	}
	return runnerlib.WaitForCompletion(ctx, client, must(runnerlib.Submit(ctx, client, prepared, token)))
}

type workerPool struct {
	fnpb.UnimplementedBeamFnExternalWorkerPoolServer
	folder  string
	env     []string
	over    chan struct{}
	workers sync.WaitGroup
}

// StartWorker starts the binary as the boot program of Beam's container does.
func (p *workerPool) StartWorker(_ context.Context, r *fnpb.StartWorkerRequest) (*fnpb.StartWorkerResponse, error) {
	worker := exec.Command("./worker", "--worker=true", "--id="+r.WorkerId, "--semi_persist_dir="+p.folder,
		"--logging_endpoint="+r.LoggingEndpoint.Url, "--control_endpoint="+r.ControlEndpoint.Url)
	worker.Dir, worker.Env = p.folder, append(append(os.Environ(), "PIPELINE_OPTIONS_FILE=options"), p.env...)
	if err := worker.Start(); err != nil {
		return nil, err
	}
	p.workers.Go(func() {
		<-p.over
		_ = errors.Join(worker.Process.Kill(), worker.Wait())
	})
	return new(fnpb.StartWorkerResponse), nil
}

func (*workerPool) StopWorker(context.Context, *fnpb.StopWorkerRequest) (*fnpb.StopWorkerResponse, error) {
	return new(fnpb.StopWorkerResponse), nil
}
