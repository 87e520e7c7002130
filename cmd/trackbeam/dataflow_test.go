package main

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	df "google.golang.org/api/dataflow/v1b3"

	"github.com/trackbeam/trackbeam/internal/store"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
	"github.com/trackbeam/trackbeam/testing/tracktest"
)

func needsLinux(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("this binary cannot be a worker")
	}
}

func dataflowFlags(service *fakecloud.Dataflow, staging string) []string {
	return []string{"--runner=dataflow", "--project=test", "--region=europe-west4", "--staging_location", staging, "--dataflow_endpoint", service.Endpoint}
}

func refusedByLauncher(t *testing.T, want string, args ...string) {
	t.Helper()
	needsLinux(t)
	service, folder := fakecloud.NewDataflow(t), fakecloud.GCS().Folder()
	input := write(t, folder+"/fixes.csv", read(t, sample))
	_, stderr, code := trackbeam(t, slices.Concat([]string{"run", "--input", input, "--output", folder + "/out"}, dataflowFlags(service, folder), args)...)
	if objects := must(store.List(t.Context(), folder)); code == 0 || !strings.Contains(stderr, want) || len(objects) > 1 || len(service.Submitted) > 0 {
		t.Errorf("%s: exit %d with %q and %v, want %q", args, code, stderr, objects, want)
	}
}

// submitted starts the command as if it were installed, with no source tree and no Go, and waits for its job to arrive.
func submitted(t *testing.T, args ...string) (*fakecloud.Dataflow, *process, *df.Job) {
	t.Helper()
	needsLinux(t)
	service, staging, self := fakecloud.NewDataflow(t), fakecloud.GCS().Folder(), must(os.Executable())
	t.Cleanup(func() { _ = store.RemoveAll(context.WithoutCancel(t.Context()), staging) }) // the server holds it in memory
	args = append(args, dataflowFlags(service, staging)...)
	command := start(t, "env", append([]string{"-C", t.TempDir(), "PATH=", self}, args...)...)
	return service, command, nextJob(t, service, command)
}

func nextJob(t *testing.T, service *fakecloud.Dataflow, command *process) *df.Job {
	t.Helper()
	select {
	case job := <-service.Submitted:
		return job
	case <-command.exited:
		if len(service.Submitted) == 0 {
			t.Fatalf("no job came: %s", &command.stderr)
		}
		return <-service.Submitted
	}
}

func TestStagedJobGivesTheDirectRunnersResult(t *testing.T) {
	folder, local := fakecloud.GCS().Folder(), t.TempDir()
	input := write(t, folder+"/fixes.csv", fleet(tracktest.Fleet{IDs: 300, Fixes: 150_000, HotShare: 0.6, Dirt: 0.02, Seed: 3}))
	succeeds(t, "run", "--input", input, "--output", local, "--format=csv", "--fixes")

	service, command, job := submitted(t, "run", "--input", input, "--output", folder+"/out", "--format=csv", "--fixes", "--job_name=fleet", "--max_num_workers=1000")
	pool := job.Environment.WorkerPools[0]
	if job.Name != "fleet" || job.ProjectId != "test" || job.Location != "europe-west4" || job.Type != "JOB_TYPE_BATCH" ||
		pool.AutoscalingSettings.MaxNumWorkers != 1000 || len(job.Environment.ServiceOptions) > 0 {
		t.Errorf("the job is %s", must(job.MarshalJSON()))
	}
	if read(t, pool.Packages[0].Location) != read(t, must(os.Executable())) {
		t.Error("the staged worker is not the running binary")
	}
	if early := must(store.List(t.Context(), folder+"/out")); len(early) > 0 {
		t.Errorf("the launcher wrote %v", early)
	}
	service.Finish(fakecloud.RunStaged(t, job, asMain+"=1"))
	stdout, stderr, code := command.wait()
	if code != 0 || !strings.Contains(stdout, "/dataflow/jobs/europe-west4/job-1?project=test") || !strings.Contains(stdout, "150,000 read") {
		t.Fatalf("exit %d with %s%s", code, stdout, stderr)
	}
	for _, table := range []string{"matrix", "rejected", "fixes"} {
		if !slices.Equal(contents(t, folder+"/out", table), contents(t, local, table)) {
			t.Errorf("%s differs from the direct runner's", table)
		}
	}
}

func TestAsyncJobNeedsNoLauncher(t *testing.T) {
	folder, local := fakecloud.GCS().Folder(), t.TempDir()
	args := []string{"cluster", "--input", write(t, folder+"/fixes.csv", read(t, sample)), "--format=csv", "--output"}
	succeeds(t, append(args, local)...)
	_, command, job := submitted(t, append(args, folder+"/out", "--async")...)
	if stdout, stderr, code := command.wait(); code != 0 || !strings.Contains(stdout, "job-1") {
		t.Fatalf("exit %d with %s%s", code, stdout, stderr)
	}
	if err := fakecloud.RunStaged(t, job, asMain+"=1"); err != nil || !slices.Equal(contents(t, folder+"/out", "clusters"), contents(t, local, "clusters")) ||
		!strings.Contains(read(t, folder+"/out/summary.json"), `"read": 3000`) {
		t.Errorf("the job gives another result (%v)", err)
	}
}

func TestFailedJobSaysWhy(t *testing.T) {
	folder := fakecloud.GCS().Folder()
	service, command, job := submitted(t, "run", "--input", write(t, folder+"/fixes.csv", read(t, sample)), "--output", folder+"/out")
	write(t, folder+"/out/model.json", "mine") // which the last step finds
	service.Finish(fakecloud.RunStaged(t, job, asMain+"=1"))
	if _, stderr, code := command.wait(); code != failed || !strings.Contains(stderr, "model.json is in the way") || strings.Count(stderr, "\n") != 1 {
		t.Errorf("exit %d with %s", code, stderr)
	}
	if left := must(store.List(t.Context(), folder+"/out")); len(left) > 1 {
		t.Errorf("left %v", left)
	}
}

func TestAT4GetsANewDriver(t *testing.T) {
	if got := acceleratorOption("nvidia-tesla-t4"); got != "worker_accelerator=type:nvidia-tesla-t4;count:1;install-nvidia-driver:5xx" {
		t.Errorf("got %s", got)
	}
}

func TestDataflowMistakesStageNothing(t *testing.T) {
	for args, want := range map[string]string{
		"--project=":                  "needs --project",
		"--region=":                   "needs --region",
		"--staging_location=":         "needs --staging_location",
		"--staging_location=/tmp":     "must be like gs://",
		"--input " + sample:           "is local",
		"--output out":                "is local",
		"--input gs://bucket/absent":  "matches no data file",
		"--output s3://bucket/out":    "S3 address and keys",
		"--device cuda":               "add --gpu",
		"--gpu l4":                    "such as nvidia-l4",
		"--gpu nvidia-tesla-v100":     "too old",
		"--gpu nvidia-h100-80gb":      "--worker_machine_type",
		"--worker_binary " + sample:   "--worker_binary",
		"--worker_machine_type t2a-4": "need linux/arm64",
	} {
		refusedByLauncher(t, want, strings.Fields(args)...)
	}
}
