package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
)

// conditionCheck holds whether the server honours If-None-Match, once that is known.
type conditionCheck struct {
	mutex           sync.Mutex
	known, honoured bool
}

// checkWrite precedes every change. A server that ignored the condition would let one commit overwrite
// another in silence. The test waits for the first write, so that a reader needs no right to write.
func (s *S3) checkWrite(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	check := &s.conditions
	check.mutex.Lock()
	defer check.mutex.Unlock()
	if !check.known {
		honoured, err := s.honoursConditions(ctx, key)
		if err != nil {
			return s.explain(ctx, "write", key, err)
		}
		check.known, check.honoured = true, honoured
	}
	if !check.honoured {
		return sqlerr.Unsupported("the object store does not honour conditional writes (If-None-Match), so commits could overwrite each other").
			WithHint("The lake can be read. To write to it, use a server or a release that supports conditional PUT.")
	}
	return nil
}

func (s *S3) honoursConditions(ctx context.Context, beside string) (bool, error) {
	key := ".probe-" + rand.Text()
	if first, _, isInside := strings.Cut(s.name(beside), "/"); isInside && s.prefix == "" {
		key = s.mount + first + "/" + key // the root of a lakeFS repository holds only refs
	}
	put := func() error { return s.put(ctx, key, []byte("?"), new("*")) }
	err := s.retry(ctx, put)
	if err == nil || refusalOf(err).status == http.StatusPreconditionFailed {
		err = s.retry(ctx, put)
		_ = s.remove(context.WithoutCancel(ctx), key) // a stray probe is hidden and harmless
	}
	status := refusalOf(err).status
	if status == http.StatusPreconditionFailed || status == http.StatusNotImplemented {
		err = nil
	}
	return status == http.StatusPreconditionFailed, err
}

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

// put makes a single request.
func (s *S3) put(ctx context.Context, key string, data []byte, ifNoneMatch *string) error {
	defer s.recent.changed(key)
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &s.bucket, Key: new(s.name(key)), Body: bytes.NewReader(data), ContentMD5: contentMD5(data), IfNoneMatch: ifNoneMatch,
	})
	return err
}

// PutIfAbsent implements Store. After a request whose outcome is not known it looks at the key before it
// tries again, and takes the same bytes for its own. If the doubt stays, the error is 08007: the object
// may yet appear, even though it is missing now.
func (s *S3) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	if err := s.checkWrite(ctx, key); err != nil {
		return err
	}
	var inDoubt, taken bool
	err := s.retry(ctx, func() error {
		err := s.put(ctx, key, data, new("*"))
		if inDoubt = inDoubt || mayHaveActed(err); err == nil || !inDoubt {
			if taken = refusalOf(err).status == http.StatusPreconditionFailed; taken {
				return nil
			}
			return err
		}
		same, looking := s.holds(ctx, key, data)
		if looking == nil {
			taken = !same
			return nil
		} else if transient(looking) {
			return looking
		}
		return err
	})
	// The object may have landed after its request was given up, and so after put voided the answers.
	s.recent.changed(key)
	if taken {
		return &fs.PathError{Op: "publish", Path: key, Err: fs.ErrExist}
	} else if err = s.explain(ctx, "publish", key, err); err != nil && inDoubt {
		return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the write may or may not have landed: %v", err).
			WithHint("Look at the table before running the transaction again.")
	}
	return err
}

// holds compares an object with data in a single request.
func (s *S3) holds(ctx context.Context, key string, data []byte) (bool, error) {
	reply, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: new(s.name(key))})
	if err != nil {
		return false, err
	}
	stored, err := io.ReadAll(io.LimitReader(reply.Body, int64(len(data))+1))
	return bytes.Equal(stored, data), errors.Join(err, reply.Body.Close())
}

// Replace implements Store.
func (s *S3) Replace(ctx context.Context, key string, data []byte) error {
	return s.Put(ctx, key, data)
}

// Put implements Store.
func (s *S3) Put(ctx context.Context, key string, data []byte) error {
	if err := s.checkWrite(ctx, key); err != nil {
		return err
	}
	return s.explain(ctx, "write", key, s.retry(ctx, func() error { return s.put(ctx, key, data, nil) }))
}

// Remove implements Store.
func (s *S3) Remove(ctx context.Context, key string) error {
	if err := s.checkWrite(ctx, key); err != nil || key == "" {
		return err
	}
	return s.remove(ctx, key)
}

func (s *S3) remove(ctx context.Context, key string) error {
	defer s.recent.changed(key)
	return s.explain(ctx, "remove", key, s.retry(ctx, func() error {
		_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new(s.name(key))})
		if refusalOf(err).code == "NoSuchKey" {
			return nil
		}
		return err
	}))
}

// removeAll makes a request for each key, because servers disagree on the checksum that a batch needs.
func (s *S3) removeAll(ctx context.Context, keys []string) error {
	return parallel.Requests(ctx, len(keys), requestsAtOnce, func(ctx context.Context, i int) error { return s.remove(ctx, keys[i]) })
}

// RemoveTree implements Store. The objects go one by one.
func (s *S3) RemoveTree(ctx context.Context, folder string) error {
	return s.dismantle(ctx, folder, func(Remover) error { return nil })
}

func (s *S3) dismantle(ctx context.Context, folder string, retire func(Remover) error) error {
	if err := s.checkWrite(ctx, folder); err != nil || folder == "" {
		return err
	}
	var held []string
	err := s.walk(ctx, folder, nil, pageKeys, func(items []Item) bool {
		for _, item := range items {
			held = append(held, folder+"/"+item.Path)
		}
		return true
	})
	if err != nil {
		return err
	}
	removed := map[string]bool{}
	err = retire(func(keys ...string) error {
		for _, key := range keys {
			removed[key] = true
		}
		return s.removeAll(ctx, keys)
	})
	if err != nil {
		return err
	}
	// A key that was retired may have a new owner by now.
	return s.removeAll(context.WithoutCancel(ctx), slices.DeleteFunc(held, func(key string) bool { return removed[key] }))
}
