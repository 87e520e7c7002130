//go:build !cuda

package fakecuda

import (
	"github.com/trackbeam/trackbeam/internal/driver"
	"github.com/trackbeam/trackbeam/internal/fakegpu"
)

func install(string) error {
	driver.Registered = fakegpu.Driver
	return nil
}
