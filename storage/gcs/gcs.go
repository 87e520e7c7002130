// Package gcs lets paths start with gs://, for Google Cloud Storage. Import it for that effect:
//
//	import _ "github.com/trackbeam/trackbeam/storage/gcs"
//
// It uses Google's application default credentials, and honours STORAGE_EMULATOR_HOST.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"strconv"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/trackbeam/trackbeam/internal/store"
)

func init() { store.Register("gs", sync.OnceValues(open)) }

type cloud struct{ client *storage.Client }

func open() (store.Cloud, error) {
	client, err := storage.NewClient(context.Background())
	if err != nil {
		return nil, fmt.Errorf(`%w; "gcloud auth application-default login" makes some`, err)
	}
	// Every write is of a whole object, under a name or a condition that makes it safe to repeat.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(10),
		storage.WithBackoff(gax.Backoff{Initial: 100 * time.Millisecond, Max: 10 * time.Second, Multiplier: 2}))
	return cloud{client}, nil
}

func (c cloud) object(key store.Key) *storage.ObjectHandle {
	return c.client.Bucket(key.Bucket).Object(key.Name)
}

func translate(err error) error {
	api, _ := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		return errors.New("there is no such bucket")
	case errors.Is(err, storage.ErrObjectNotExist) || api != nil && api.Code == http.StatusNotFound:
		return fs.ErrNotExist
	case api != nil && api.Code == http.StatusPreconditionFailed:
		return store.ErrChanged
	}
	return err
}

func objectOf(attrs *storage.ObjectAttrs, err error) (store.Object, error) {
	if err != nil {
		return store.Object{}, translate(err)
	}
	return store.Object{Path: attrs.Name, Size: attrs.Size, Version: strconv.FormatInt(attrs.Generation, 10)}, nil
}

func (c cloud) Stat(ctx context.Context, key store.Key) (store.Object, error) {
	return objectOf(c.object(key).Attrs(ctx))
}

func (c cloud) List(ctx context.Context, key store.Key) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		pages := c.client.Bucket(key.Bucket).Objects(ctx, &storage.Query{Prefix: key.Name, Projection: storage.ProjectionNoACL})
		for {
			if attrs, err := pages.Next(); errors.Is(err, iterator.Done) || !yield(objectOf(attrs, err)) || err != nil {
				return
			}
		}
	}
}

func (c cloud) Read(ctx context.Context, key store.Key, version string, offset, length int64) (io.ReadCloser, error) {
	generation, err := strconv.ParseInt(version, 10, 64)
	if err != nil {
		return nil, err
	}
	// An object whose Content-Encoding is gzip comes as it is stored, since only then do its size and ranges hold.
	r, err := c.object(key).Generation(generation).ReadCompressed(true).NewRangeReader(ctx, offset, length)
	return r, translate(err)
}

func (c cloud) Write(ctx context.Context, key store.Key, data []byte, condition string) (string, error) {
	object := c.object(key)
	if condition != store.Always {
		generation, _ := strconv.ParseInt(condition, 10, 64) // IfAbsent gives 0
		object = object.If(storage.Conditions{DoesNotExist: generation == 0, GenerationMatch: generation})
	}
	w := object.NewWriter(ctx)
	w.ChunkSize, w.ContentType = len(data)+1, "application/octet-stream" // one request, which can be repeated
	w.CRC32C, w.SendCRC32C = crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), true
	_, _ = w.Write(data) // Close returns its error
	err := w.Close()
	written, err := objectOf(w.Attrs(), err)
	return written.Version, err
}

func (c cloud) Copy(ctx context.Context, from, to store.Key) error {
	_, err := c.object(to).CopierFrom(c.object(from)).Run(ctx)
	return translate(err)
}

func (c cloud) Remove(ctx context.Context, key store.Key) error {
	return translate(c.object(key).Delete(ctx))
}
