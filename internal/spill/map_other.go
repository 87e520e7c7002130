//go:build !unix

package spill

import (
	"errors"
	"os"
)

const supported = false

func mapFile(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }
func dropPages([]byte)                      {}
func unmap([]byte, bool)                    {}
func mappedBytes() int64                    { return 0 }
