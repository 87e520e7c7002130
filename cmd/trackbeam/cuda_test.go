//go:build cuda

package main

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/pipeline"
	"github.com/trackbeam/trackbeam/testing/fakecloud"
	"github.com/trackbeam/trackbeam/testing/fakecuda"
)

func init() { runTests = fakecuda.Main }

// onDevice runs a command on the sample, and returns its table and model.
func onDevice(t *testing.T, args ...string) (result []string, summary *pipeline.Summary) {
	t.Helper()
	out := t.TempDir()
	if _, stderr, code := trackbeam(t, append(args, "--input", sample, "--output", out, "--format=csv", "--restarts=3")...); code != 0 {
		t.Fatal(stderr)
	}
	summary, err := pipeline.ReadSummary(t.Context(), out)
	if err != nil {
		t.Fatal(err)
	}
	return contents(t, out, map[string]string{"run": "matrix", "cluster": "clusters"}[args[0]]), summary
}

func TestCUDAGivesTheCPUsResult(t *testing.T) {
	for _, job := range [][]string{{"run"}, {"cluster", "--k=5"}, {"cluster", "--k=5", "--exact-values=100"}} {
		want, _ := onDevice(t, append(job, "--device=cpu")...)
		for _, runner := range []string{"direct", "prism"} {
			_ = os.Remove(os.Getenv("FAKE_CUDA_LOG")) // there is none at first
			got, summary := onDevice(t, append(job, "--device=cuda", "--runner="+runner)...)
			counts := fakecuda.Read(t)
			if !slices.Equal(got, want) || summary.Device != "cuda" || summary.DeviceNote != "cuda:0 (fake GPU)" {
				t.Errorf("%s on %s gives another result than the CPU, on %s (%s)", job, runner, summary.Device, summary.DeviceNote)
			}
			if counts.Launches < 50 || counts.Contexts != 1 || counts.Modules != 3 || runner == "direct" && counts.Held != 0 {
				t.Errorf("%s on %s leaves the driver with %+v", job, runner, counts)
			}
		}
	}
}

func TestStartsWithoutADriverOrDevice(t *testing.T) {
	binary, err := elf.Open(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if libraries, err := binary.ImportedLibraries(); err != nil || strings.Contains(strings.Join(libraries, " "), "cuda") {
		t.Errorf("the binary needs %v (%v)", libraries, err)
	}
	for _, c := range []struct{ name, value, auto, cuda string }{
		{"TRACKBEAM_LIBCUDA", filepath.Join(t.TempDir(), "absent.so"), "no NVIDIA driver", "no NVIDIA driver"},
		{"FAKE_CUDA_DEVICES", "0", "too small", "finds no GPU"},
		{"FAKE_CUDA_LOSE_AT", "40", "too small", "cuda:0 (fake GPU) was lost"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv(c.name, c.value)
			if _, summary := onDevice(t, "run"); summary.Device != "cpu" || !strings.Contains(summary.DeviceNote, c.auto) {
				t.Errorf("auto ran on %s: %s", summary.Device, summary.DeviceNote)
			}
			for _, runner := range []string{"direct", "prism"} {
				refused(t, c.cuda, "run", "--input", sample, "--device=cuda", "--runner="+runner)
			}
		})
	}
}

func TestTwoJobsOnDataflowTheSecondWithAGPU(t *testing.T) {
	want, _ := onDevice(t, "run", "--device=cpu")
	folder, service := fakecloud.GCS().Folder(), fakecloud.NewDataflow(t)
	input := write(t, folder+"/fixes.csv", read(t, sample))
	t.Setenv("TRACKBEAM", os.Args[0])
	command := start(t, "../../examples/dataflow/two-jobs", append([]string{input, folder + "/out", "--format=csv", "--restarts=3"}, dataflowFlags(service, folder)...)...)
	first := nextJob(t, service, command)
	if service.Finish(fakecloud.RunStaged(t, first, asMain+"=1")); len(first.Environment.ServiceOptions) > 0 {
		t.Errorf("the first job asks for %s", first.Environment.ServiceOptions)
	}
	job := nextJob(t, service, command)
	if options := job.Environment.ServiceOptions; !slices.Equal(options, []string{"worker_accelerator=type:nvidia-l4;count:1;install-nvidia-driver"}) ||
		job.Environment.WorkerPools[0].MachineType != "g2-standard-8" || !slices.Contains(job.Environment.Experiments, "no_use_multiple_sdk_containers") {
		t.Errorf("the job asks for %s", must(job.Environment.MarshalJSON()))
	}
	service.Finish(fakecloud.RunStaged(t, job, asMain+"=1"))
	if stdout, stderr, code := command.wait(); code != 0 || !strings.Contains(stdout, "cuda:0 (fake GPU)") || !slices.Equal(contents(t, folder+"/out", "matrix"), want) {
		t.Errorf("exit %d with %s%s", code, stdout, stderr)
	}
}
