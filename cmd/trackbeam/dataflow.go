package main

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/dataflow"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/dataflow/dataflowlib"
	df "google.golang.org/api/dataflow/v1b3"

	"github.com/trackbeam/trackbeam/gpu"
	"github.com/trackbeam/trackbeam/internal/fault"
	"github.com/trackbeam/trackbeam/internal/store"
)

func (o *options) onDataflow() bool { return o.runner == "dataflow" || o.runner == "DataflowRunner" }

func beamFlag(name string) string { return flag.Lookup(name).Value.String() }

// setBeamFlag sets a flag that takes any text.
func setBeamFlag(name, value string) { _ = flag.Set(name, value) }

func addToBeamFlag(name, value string) {
	setBeamFlag(name, strings.TrimPrefix(beamFlag(name)+","+value, ","))
}

// gpuMachines are the machine types for the GPUs that the kernels can use.
var gpuMachines = map[string]string{
	"nvidia-l4": "g2-standard-8", "nvidia-tesla-t4": "n1-standard-8", "nvidia-tesla-a100": "a2-highgpu-1g", "nvidia-a100-80gb": "a2-ultragpu-1g",
}

// tooOldGPUs are those on Dataflow that are below compute capability 7.5.
var tooOldGPUs = []string{"nvidia-tesla-k80", "nvidia-tesla-p4", "nvidia-tesla-p100", "nvidia-tesla-v100"}

// acceleratorOption asks for a GPU and a driver from 450 on. Each GPU since the T4 needs one as new as that anyway.
func acceleratorOption(model string) string {
	option := "worker_accelerator=type:" + model + ";count:1;install-nvidia-driver"
	if model == "nvidia-tesla-t4" {
		return option + ":5xx"
	}
	return option
}

var gpuType = regexp.MustCompile(`^nvidia-[a-z0-9-]+$`)

// prepareDataflow refuses what Dataflow would only find wrong minutes later, and fills in Beam's flags.
func (o *options) prepareDataflow() error {
	for _, name := range []string{"project", "region", "staging_location"} {
		if beamFlag(name) == "" {
			return fmt.Errorf("--runner dataflow needs --%s", name)
		}
	}
	if staging := beamFlag("staging_location"); !strings.HasPrefix(staging, "gs://") || store.Check(staging) != nil {
		return fmt.Errorf("--staging_location is %q; it must be like gs://bucket/folder", staging)
	}
	for _, path := range append(slices.Clone(*o.inputs), *o.output) {
		if store.IsLocal(path) {
			return fmt.Errorf("%s is local, and Dataflow's workers cannot reach it; use a gs:// path", path)
		}
		if strings.HasPrefix(path, "s3://") && cmp.Or(beamFlag("sdk_container_image"), beamFlag("worker_harness_container_image")) == "" {
			return fmt.Errorf("%s: Dataflow's workers would lack this machine's S3 address and keys; use gs://, or an --sdk_container_image that sets them", path)
		}
	}
	machine := cmp.Or(beamFlag("worker_machine_type"), beamFlag("machine_type"))
	if o.gpu != "" {
		machine = cmp.Or(machine, gpuMachines[o.gpu])
		switch {
		case !gpuType.MatchString(o.gpu):
			return fmt.Errorf("--gpu is %q; it must be a type such as nvidia-l4", o.gpu)
		case slices.Contains(tooOldGPUs, o.gpu):
			return fmt.Errorf("--gpu %s is too old for the kernels; use nvidia-tesla-t4, nvidia-l4 or a later one", o.gpu)
		case machine == "":
			return fmt.Errorf("--gpu %s needs a --worker_machine_type that has it", o.gpu)
		}
		setBeamFlag("worker_machine_type", machine)
		addToBeamFlag("dataflow_service_options", acceleratorOption(o.gpu))
		addToBeamFlag("experiments", "no_use_multiple_sdk_containers") // one process for the one GPU
	} else if strings.HasPrefix(string(*o.device), string(gpu.CUDA)) && !strings.Contains(beamFlag("dataflow_service_options"), "worker_accelerator") {
		return errors.New("--device cuda needs workers with a GPU: add --gpu nvidia-l4")
	}
	architecture := "amd64"
	if strings.HasPrefix(machine, "t2a") || strings.HasPrefix(machine, "c4a") {
		architecture = "arm64"
	}
	return chooseWorker(architecture, o.gpu != "" || strings.HasPrefix(string(*o.device), string(gpu.CUDA)))
}

// chooseWorker makes this program the worker unless another is given. Beam would compile one from source.
func chooseWorker(architecture string, needsCUDA bool) error {
	self, err := os.Executable()
	if err != nil && *jobopts.WorkerBinary == "" {
		return err
	}
	path := cmp.Or(*jobopts.WorkerBinary, self)
	worker, err := buildinfo.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--worker_binary: %w", err)
	}
	own, _ := debug.ReadBuildInfo() // which a module always has
	const advice = "docs/dataflow.md says how to build one for --worker_binary"
	switch system := setting(worker, "GOOS") + "/" + setting(worker, "GOARCH"); {
	case system != "linux/"+architecture:
		return fmt.Errorf("%s is for %s, and the workers need linux/%s; %s", path, system, architecture, advice)
	case needsCUDA && !slices.Contains(strings.Split(setting(worker, "-tags"), ","), "cuda"):
		return fmt.Errorf("%s is built without CUDA, which GPU workers need; %s", path, advice)
	case worker.Path != own.Path || worker.Main.Version != own.Main.Version: // elements travel in a form that only one version knows
		return fmt.Errorf("%s is %s %s, and this is %s %s; %s", path, worker.Path, worker.Main.Version, own.Path, own.Main.Version, advice)
	}
	setBeamFlag("worker_binary", path)
	return nil
}

func setting(info *debug.BuildInfo, key string) string {
	for _, s := range info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

var (
	errNotAwaited = errors.New("not awaited") // ends a command whose job has been handed over, or only printed
	errJobFailed  = errors.New("the job failed")
)

// submit hands a pipeline to Dataflow, and waits for it unless --async is set.
func submit(ctx context.Context, p *beam.Pipeline) error {
	wait := !*jobopts.Async
	*jobopts.Async = true // Beam's own wait is deaf to Ctrl-C, ends at the first hitch and does not say why a job failed
	submitted, err := dataflow.Execute(ctx, p)
	if err != nil {
		return fmt.Errorf("submitting to Dataflow: %w", err)
	}
	if beamFlag("dry_run") == "true" || beamFlag("template_location") != "" {
		fmt.Println("Nothing was submitted.")
		return errNotAwaited
	}
	project, region, id := beamFlag("project"), beamFlag("region"), submitted.JobID()
	fmt.Printf("Job       https://console.cloud.google.com/dataflow/jobs/%s/%s?project=%s\n", region, id, project)
	if !wait {
		return errNotAwaited
	}
	client, err := dataflowlib.NewClient(ctx, beamFlag("dataflow_endpoint"))
	if err != nil {
		return err
	}
	return await(ctx, client.Projects.Locations.Jobs, project, region, id)
}

func await(ctx context.Context, jobs *df.ProjectsLocationsJobsService, project, region, id string) error {
	const patience, longestPause = 10, 10 * time.Second
	for failures, pause := 0, 100*time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		job, err := jobs.Get(project, region, id).Context(ctx).Do()
		if failures++; err == nil {
			failures = 0
			switch job.CurrentState {
			case "JOB_STATE_DONE":
				return nil
			case "JOB_STATE_FAILED":
				return fmt.Errorf("%w: %w", errJobFailed, firstError(ctx, jobs.Messages.List(project, region, id)))
			case "JOB_STATE_CANCELLED":
				return fmt.Errorf("%w: it was cancelled", errJobFailed)
			case "JOB_STATE_DRAINED", "JOB_STATE_UPDATED":
				return fmt.Errorf("the job was %s", strings.ToLower(strings.TrimPrefix(job.CurrentState, "JOB_STATE_")))
			}
		}
		if ctx.Err() != nil || failures == patience {
			fmt.Printf("The job goes on. To stop it: gcloud dataflow jobs cancel %s --project %s --region %s\n", id, project, region)
			return fmt.Errorf("lost sight of the job: %w", cmp.Or(ctx.Err(), err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// firstError prefers a message of ours to the first of Dataflow's.
func firstError(ctx context.Context, messages *df.ProjectsLocationsJobsMessagesListCall) error {
	page, err := messages.MinimumImportance("JOB_MESSAGE_ERROR").Context(ctx).Do()
	if err != nil || len(page.JobMessages) == 0 {
		return errors.New("its page has the log")
	}
	for _, message := range page.JobMessages {
		if whole := errors.New(message.MessageText); fault.Find(whole) != whole { //nolint:errorlint // Find returns the very same error if it has no mark
			return fault.Find(whole)
		}
	}
	first, _, _ := strings.Cut(page.JobMessages[0].MessageText, "\n")
	return errors.New(first)
}
