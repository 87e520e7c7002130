// Package checktest tests that a transform refuses to be built.
package checktest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
)

// Refused checks that each function panics with a message that holds its key.
func Refused(t *testing.T, builds map[string]func(beam.Scope)) {
	t.Helper()
	for want, build := range builds {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := recover(); !strings.Contains(fmt.Sprint(got), want) {
					t.Errorf("got %v", got)
				}
			}()
			build(beam.NewPipeline().Root())
		})
	}
}
