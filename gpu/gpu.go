// Package gpu shares a worker's GPU among DoFns: those of package kmeans, and your own.
//
// A DoFn opens a [Session] in Setup and closes it in Teardown. For each batch it calls [Session.Run], which gives it a
// [Queue] on which to upload columns, launch kernels and read the results back, or else calls its code for the CPU.
// The program examples/kernel shows all of that.
//
// The CPU is always there. A program gets CUDA by importing package gpu/cuda, and building as that package describes.
package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Choice names the device to run on. "cuda:1" and "auto:1" name a worker's second GPU, and so on.
// The empty one is Auto.
type Choice string

// The choices.
const (
	Auto Choice = "auto" // the GPU for work that repays it, and for as long as it works
	CPU  Choice = "cpu"
	CUDA Choice = "cuda"
)

func (c Choice) parse() (kind Choice, index int, err error) {
	name, number, numbered := strings.Cut(string(cmp.Or(c, Auto)), ":")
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

// Usage says where work ran.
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
