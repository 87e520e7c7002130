// Package fault carries a message meant for users through a Beam runner.
//
// Runners flatten errors to text and wrap them in bundle ids and stack traces, so the message is set off by marks
// that survive the trip.
package fault

import (
	"errors"
	"strings"
)

const opening, closing = "trackbeam «", "» "

// Mark flags err as one that explains itself. A DoFn calls it on the error that it returns.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

type marked struct{ error }

func (m marked) Error() string {
	return opening + strings.ReplaceAll(m.error.Error(), closing, "»\u00a0") + closing
}

func (m marked) Unwrap() error { return m.error }

// Find returns the marked error within a runner's error, or err itself if it holds none.
func Find(err error) error {
	if err == nil {
		return nil
	}
	if m, ok := errors.AsType[marked](err); ok {
		return m.error
	}
	if _, rest, ok := strings.Cut(err.Error(), opening); ok {
		message, _, _ := strings.Cut(rest, closing)
		return errors.New(message)
	}
	return err
}
