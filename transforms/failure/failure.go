// Package failure explains why a pipeline has failed.
package failure

import "github.com/trackbeam/trackbeam/internal/fault"

// Cause returns the one line in which a transform of this library has said what is wrong, out of the pages in which a runner
// wraps it. Any other error, or nil, comes back as it is.
func Cause(err error) error { return fault.Find(err) }
