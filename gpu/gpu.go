// Package gpu chooses the hardware that K-Means runs on.
//
// Every device gives the same result to the last bit, so the choice is one of speed alone. The CPU is always there. A
// program gets CUDA by importing package gpu/cuda, and building as that package describes.
package gpu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trackbeam/trackbeam/internal/lloyd"
)

// A Choice names the device to run on. "cuda:1" and "auto:1" name a worker's second GPU, and so on.
type Choice string

// The choices.
const (
	Auto Choice = "auto" // the GPU once there is enough work to repay its start, and for as long as it works
	CPU  Choice = "cpu"
	CUDA Choice = "cuda"
)

func (c Choice) parse() (kind Choice, index int, err error) {
	name, number, numbered := strings.Cut(string(c), ":")
	if numbered {
		index, err = strconv.Atoi(number)
	}
	if kind = Choice(name); err != nil || index < 0 || kind != Auto && kind != CUDA && c != CPU {
		return "", 0, fmt.Errorf("unknown device %q: use auto, cpu, cuda, or cuda:1 for a second GPU", string(c))
	}
	return kind, index, nil
}

// Validate reports a choice that names no device. Whether the device is there is for the workers to find out.
func (c Choice) Validate() error {
	_, _, err := c.parse()
	return err
}

var errNotBuilt = errors.New("this build has no CUDA device")

// A Backend reaches a worker's GPUs.
type Backend interface {
	// Probe reports quickly whether there is a driver.
	Probe() error
	// Open checks a GPU and returns it. Those who open one GPU share it.
	Open(index int) (Device, error)
}

// A Device is a GPU that has been opened.
type Device interface {
	lloyd.Device
	// Name identifies the GPU in summaries.
	Name() string
	Close()
}

var backend Backend

// Register makes a back end available. Package gpu/cuda calls it as it is initialised.
func Register(b Backend) { backend = b }

// Usage says where K-Means ran.
type Usage struct {
	CPU, GPU bool
	Notes    []string // which GPU, or why none
}

// Add merges another part of the job's usage.
func (u *Usage) Add(o Usage) {
	notes := slices.Concat(u.Notes, o.Notes)
	slices.Sort(notes)
	*u = Usage{u.CPU || o.CPU, u.GPU || o.GPU, slices.Compact(notes)}
}

// Device returns "cpu", "cuda" or "cpu+cuda".
func (u Usage) Device() string {
	switch {
	case u.CPU && u.GPU:
		return "cpu+cuda"
	case u.GPU:
		return "cuda"
	}
	return "cpu"
}

// Note returns the notes as one text.
func (u Usage) Note() string {
	notes := u.Notes
	if len(notes) > 1 {
		notes = slices.DeleteFunc(slices.Clone(notes), func(note string) bool { return note == tooSmall })
	}
	return strings.Join(notes, "; ")
}
