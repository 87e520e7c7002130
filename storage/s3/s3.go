// Package s3 lets paths start with s3://, for Amazon S3 and stores like it, such as MinIO. Import it for that effect:
//
//	import _ "github.com/trackbeam/trackbeam/storage/s3"
//
// The store is at AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, or else is Amazon's. Credentials come from AWS's usual
// variables, then from ~/.aws/credentials, and then from the machine's role. The store must honour conditional writes.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/trackbeam/trackbeam/internal/store"
)

func init() { store.Register("s3", sync.OnceValues(open)) }

type cloud struct{ client *minio.Client }

func open() (store.Cloud, error) {
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL is %q; it must look like https://host:port", address)
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Secure: endpoint.Scheme == "https", Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Creds: credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{}}),
	})
	return cloud{client}, err
}

func translate(err error) error {
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchBucket:
		return errors.New("there is no such bucket")
	case minio.NoSuchKey:
		return fs.ErrNotExist
	case minio.PreconditionFailed, "ConditionalRequestConflict", minio.InvalidRange:
		return store.ErrChanged
	}
	return err
}

func objectOf(info minio.ObjectInfo, err error) (store.Object, error) {
	return store.Object{Path: info.Key, Size: info.Size, Version: info.ETag}, translate(err)
}

func (c cloud) Stat(ctx context.Context, key store.Key) (store.Object, error) {
	return objectOf(c.client.StatObject(ctx, key.Bucket, key.Name, minio.StatObjectOptions{}))
}

func (c cloud) List(ctx context.Context, key store.Key) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for info := range c.client.ListObjectsIter(ctx, key.Bucket, minio.ListObjectsOptions{Prefix: key.Name, Recursive: true}) {
			if !yield(objectOf(info, info.Err)) {
				return
			}
		}
	}
}

func (c cloud) Read(ctx context.Context, key store.Key, version string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := cmp.Or(options.SetMatchETag(version), options.SetRange(offset, offset+length-1)); err != nil {
		return nil, err
	}
	body, _, _, err := minio.Core{Client: c.client}.GetObject(ctx, key.Bucket, key.Name, options)
	return body, translate(err)
}

func (c cloud) Write(ctx context.Context, key store.Key, data []byte, condition string) (string, error) {
	options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true}
	if condition == store.IfAbsent {
		options.SetMatchETagExcept("*")
	} else if condition != store.Always {
		options.SetMatchETag(condition)
	}
	info, err := c.client.PutObject(ctx, key.Bucket, key.Name, bytes.NewReader(data), int64(len(data)), options)
	if err = translate(err); errors.Is(err, fs.ErrNotExist) { // it was to match a version
		err = store.ErrChanged
	}
	return info.ETag, err
}

func (c cloud) Copy(ctx context.Context, from, to store.Key) error {
	_, err := c.client.CopyObject(ctx, minio.CopyDestOptions{Bucket: to.Bucket, Object: to.Name}, minio.CopySrcOptions{Bucket: from.Bucket, Object: from.Name})
	return translate(err)
}

func (c cloud) Remove(ctx context.Context, key store.Key) error {
	return translate(c.client.RemoveObject(ctx, key.Bucket, key.Name, minio.RemoveObjectOptions{}))
}
