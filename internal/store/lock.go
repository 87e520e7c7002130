package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const lockName = ".trackbeam-lock"

// Lease is how long a cloud folder's lock must go without renewal before its holder is taken for dead.
var Lease = time.Minute

// Locked runs do while no other process has the folder locked. Cancelling ends only the wait: the context of do ends
// only if the lock of a cloud folder is lost.
func Locked(ctx context.Context, folder string, do func(context.Context) error) error {
	if !IsLocal(folder) {
		return leased(ctx, Join(folder, lockName), do)
	}
	lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // which cannot lock a folder
		lock = flock.New(filepath.Join(folder, lockName))
	}
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", folder, err)
	}
	defer lock.Close()
	return do(context.WithoutCancel(ctx))
}

func leased(ctx context.Context, path string, do func(context.Context) error) error {
	version, err := acquire(ctx, path)
	if err != nil {
		return err
	}
	lost := fmt.Errorf("the lock %s could not be kept", path)
	held, release := context.WithCancelCause(context.WithoutCancel(ctx))
	defer release(nil)
	expiry := time.AfterFunc(Lease/2, func() { release(lost) })
	defer expiry.Stop()
	finished := make(chan error)
	go func() { finished <- do(held) }()
	for {
		select {
		case err := <-finished:
			if errors.Is(context.Cause(held), lost) {
				return errors.Join(lost, err)
			}
			brief, cancel := context.WithTimeout(held, Lease/4)
			defer cancel()
			_ = Remove(brief, path) // or else it expires
			return err
		case <-time.After(Lease / 8):
			if version, err = claim(held, path, version); err == nil {
				expiry.Reset(Lease / 2)
			} else {
				release(lost)
			}
		}
	}
}

// acquire times a lock by its own clock, so that machines need not agree on the time.
func acquire(ctx context.Context, path string) (string, error) {
	condition, seen, since := IfAbsent, "", time.Now()
	for {
		if condition != Always {
			if version, err := claim(ctx, path, condition); !errors.Is(err, ErrChanged) {
				return version, err
			}
		}
		time.Sleep(Lease / 200)
		switch lock, err := Stat(ctx, path); {
		case errors.Is(err, fs.ErrNotExist):
			condition = IfAbsent
		case err != nil:
			return "", err
		case lock.Version != seen:
			condition, seen, since = Always, lock.Version, time.Now() // which here means: do not try
		case time.Since(since) > Lease:
			condition = seen
		}
	}
}

// claim writes the lock. A write that was repeated, because its answer was lost, fails its own condition.
func claim(ctx context.Context, path, condition string) (string, error) {
	token := rand.Text()
	version, err := writeIf(ctx, path, []byte(token), condition)
	if !errors.Is(err, ErrChanged) {
		return version, err
	}
	lock, statErr := Stat(ctx, path)
	if data, readErr := ReadFile(ctx, path); statErr == nil && readErr == nil && string(data) == token {
		return lock.Version, nil
	}
	return "", err
}
