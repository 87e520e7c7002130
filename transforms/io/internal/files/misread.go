package files

import "fmt"

// DefaultMaxBad is the share of bad rows that marks a misread file, unless the user gives another.
const DefaultMaxBad = 0.1

// TooMany reports whether some bad rows mark a misread input: over half, or over 20 and over the share maxBad. With a
// share of 1, none do.
func TooMany(bad, rows int64, maxBad float64) bool {
	return maxBad < 1 && (2*bad > rows || bad > 20 && float64(bad) > maxBad*float64(rows))
}

// CheckMaxBad refuses what is no share.
func CheckMaxBad(share float64) error {
	if !(share >= 0 && share <= 1) {
		return fmt.Errorf("MaxBad is %v; it must be from 0 to 1", share)
	}
	return nil
}

// CheckWhole fails if the runner has lost some chunks of the input.
func CheckWhole(unread int64) error {
	if unread != 0 {
		return fmt.Errorf("part of the job failed or was lost: %d chunks left unread", unread)
	}
	return nil
}
