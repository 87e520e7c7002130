// Package readers reads tables with other programs, for the tests of this module.
package readers

import (
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

//go:embed read.py
var script string

// Read returns the rows that "duckdb" finds in a partitioned folder, or "pyiceberg" through a metadata file. It skips the
// test unless TRACKBEAM_PYTHON names a Python that has both.
func Read[T any](t *testing.T, reader, path string) (rows []T) {
	t.Helper()
	python := os.Getenv("TRACKBEAM_PYTHON")
	if python == "" && os.Getenv("TRACKBEAM_NEED_TOOLS") == "" {
		t.Skip("TRACKBEAM_PYTHON is not set")
	}
	var log strings.Builder
	command := exec.CommandContext(t.Context(), python, "-c", script, reader, path)
	command.Stderr = &log
	out, err := command.Output()
	if err != nil || json.Unmarshal(out, &rows) != nil {
		t.Fatalf("%s: %v: %.300s%s", reader, err, out, &log)
	}
	return rows
}
