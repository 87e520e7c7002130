// Package gpu is the interface between K-Means and the hardware that it runs on.
//
// The CPU is the only device so far.
package gpu

import (
	"errors"
	"fmt"

	"github.com/trackbeam/trackbeam/internal/lloyd"
)

type (
	// A Device does the arithmetic of K-Means on points that are loaded once and used for many rounds.
	Device = lloyd.Device
	// Resident points are on a device.
	Resident = lloyd.Resident
	// Points are rows of finite features, in columns.
	Points = lloyd.Points
	// Sums are the outcome of one round.
	Sums = lloyd.Sums
)

// A Choice names the device to run on.
type Choice string

// The choices.
const (
	Auto Choice = "auto"
	CPU  Choice = "cpu"
	CUDA Choice = "cuda"
)

// Validate reports whether this binary can honour the choice.
func (c Choice) Validate() error {
	switch c {
	case Auto, CPU:
		return nil
	case CUDA:
		return errors.New("this build has no CUDA device: use auto or cpu")
	}
	return fmt.Errorf("unknown device %q: use auto or cpu", string(c))
}

// Open returns the chosen device.
func Open(c Choice) (Device, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return lloyd.CPU{}, nil
}
