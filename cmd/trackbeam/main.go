// Command trackbeam turns GPS fixes into a clustered decision matrix.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	_ "github.com/trackbeam/trackbeam/cmd/trackbeam/internal/heap"
)

const usage = `Trackbeam turns GPS fixes into a clustered decision matrix.

Usage:
  trackbeam run --input FILE --output FOLDER [flags]      the matrix, from GPS fixes
  trackbeam cluster --input FILE --output FOLDER [flags]  K-Means on any table
  trackbeam inspect FILE [flags]                          how a file of fixes would be read
  trackbeam version

"trackbeam COMMAND --help" lists the flags.
`

// Exit codes.
const (
	failed      = 1
	misused     = 2
	interrupted = 130
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	args := os.Args[1:]
	if slices.Contains(args, "--worker=true") || slices.Contains(args, "--worker") { // a runner has started us
		flag.Parse()
		beam.Init() // does not return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	err := dispatch(ctx, args)
	if err == nil || errors.Is(err, flag.ErrHelp) || errors.Is(err, errNotAwaited) {
		return
	}
	code := failed
	if _, ok := errors.AsType[usageError](err); ok {
		code = misused
	} else if ctx.Err() != nil {
		code, err = interrupted, errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "trackbeam:", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
	os.Exit(code)
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return misuse(`no command; try "trackbeam run --input FILE --output FOLDER"`)
	}
	switch args[0] {
	case "run":
		return run(ctx, args[1:])
	case "cluster":
		return clusterTable(ctx, args[1:])
	case "inspect":
		return inspect(ctx, args[1:])
	case "version", "--version":
		version := "unknown"
		if build, ok := debug.ReadBuildInfo(); ok {
			version = build.Main.Version
		}
		fmt.Println("trackbeam", version, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
		return nil
	case "help", "-h", "-help", "--help":
		fmt.Print(usage)
		return nil
	}
	return misuse(`unknown command %q; use run, cluster, inspect or version`, args[0])
}
