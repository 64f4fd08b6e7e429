package store

import (
	"bytes"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"lancegate/internal/sqlerr"
)

const (
	// Parts have one size, which some servers insist on. S3 takes 10,000 of them, so an object ends at 156 GiB.
	partBytes, maxParts = 16 << 20, 10_000
	// With the part that is being filled, an upload holds 64 MiB at most.
	partsInFlight = 3
)

// s3Upload sends a small object in one request, and a large one in parts while it is being written.
type s3Upload struct {
	lake *S3
	key  string
	ctx  context.Context //nolint:containedctx // a file stays open across the statements of a transaction
	stop context.CancelFunc

	filling []byte
	size    int64
	// id is nil until there is more than one part.
	id      *string
	flying  []chan sentPart
	landed  []types.CompletedPart
	failure error
	// mayExist is set once a request could have made the object, and settled once nothing is left to undo.
	mayExist, settled bool
}

type sentPart struct {
	part   types.CompletedPart
	buffer []byte
	err    error
}

// Create implements Store.
func (s *S3) Create(ctx context.Context, key string) (Upload, error) {
	if err := s.checkWrite(ctx, key); err != nil {
		return nil, err
	}
	u := &s3Upload{lake: s, key: key}
	u.ctx, u.stop = context.WithCancel(context.WithoutCancel(ctx))
	return u, nil
}

func (u *s3Upload) name() *string { return new(u.lake.name(u.key)) }

func (u *s3Upload) request(send func() error) error {
	return u.lake.explain(u.ctx, "write", u.key, u.lake.retry(u.ctx, send))
}

func (u *s3Upload) Write(data []byte) (written int, err error) {
	for written < len(data) && u.failure == nil {
		if len(u.filling) == partBytes {
			u.failure = u.sendPart()
			continue
		}
		n := min(len(data)-written, partBytes-len(u.filling))
		if needed := len(u.filling) + n; needed > cap(u.filling) {
			u.filling = append(make([]byte, 0, min(2*needed, partBytes)), u.filling...)
		}
		u.filling = append(u.filling, data[written:written+n]...)
		written, u.size = written+n, u.size+int64(n)
	}
	return written, u.failure
}

// sendPart starts to send what has been filled, and waits for an earlier part if too many are under way.
func (u *s3Upload) sendPart() error {
	s, number := u.lake, int32(len(u.landed)+len(u.flying)+1)
	if number > maxParts {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "file %q is larger than the %d GiB that an upload can hold", u.key, maxParts*partBytes>>30)
	}
	if u.id == nil {
		if err := u.request(u.begin); err != nil {
			return err
		}
	}
	var spare []byte
	if len(u.flying) == partsInFlight {
		var err error
		if spare, err = u.awaitPart(); err != nil {
			return err
		}
	}
	sent, done := sentPart{part: types.CompletedPart{PartNumber: &number}, buffer: u.filling}, make(chan sentPart, 1)
	u.flying, u.filling = append(u.flying, done), spare[:0]
	go func() {
		sent.err = u.request(func() error {
			reply, err := s.client.UploadPart(u.ctx, &s3.UploadPartInput{
				Bucket: &s.bucket, Key: u.name(), UploadId: u.id, PartNumber: &number,
				Body: bytes.NewReader(sent.buffer), ContentMD5: contentMD5(sent.buffer),
			})
			if err == nil {
				sent.part.ETag = reply.ETag
			}
			return err
		})
		done <- sent
	}()
	return nil
}

func (u *s3Upload) begin() error {
	reply, err := u.lake.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{Bucket: &u.lake.bucket, Key: u.name()})
	if err == nil {
		u.id = reply.UploadId
	}
	return err
}

// awaitPart waits for the oldest part under way, and returns its buffer.
func (u *s3Upload) awaitPart() ([]byte, error) {
	sent := <-u.flying[0]
	u.flying, u.landed = slices.Delete(u.flying, 0, 1), append(u.landed, sent.part)
	return sent.buffer, sent.err
}

func (u *s3Upload) Finish() error {
	if u.failure == nil && u.id == nil {
		u.mayExist = true
		u.failure = u.request(func() error { return u.lake.put(u.ctx, u.key, u.filling, nil) })
	} else if u.failure == nil {
		u.failure = u.complete()
	}
	if u.filling, u.settled = nil, u.failure == nil; u.settled {
		u.stop()
	}
	return u.failure
}

func (u *s3Upload) complete() error {
	s, err := u.lake, u.sendPart()
	for err == nil && len(u.flying) > 0 {
		_, err = u.awaitPart()
	}
	if err != nil {
		return err
	}
	u.mayExist = true
	defer s.recent.changed(u.key)
	return u.request(func() error {
		_, err := s.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &s.bucket, Key: u.name(), UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.landed},
		})
		// An attempt whose reply was lost has used up the id.
		if refusalOf(err).code == "NoSuchUpload" {
			if identity, looking := s.Stat(u.ctx, u.key); looking == nil && identity.Size == u.size {
				return nil
			}
		}
		return err
	})
}

// Abort cannot report a failure. What then stays is garbage that nothing refers to.
func (u *s3Upload) Abort() {
	if u.settled {
		return
	}
	u.stop()
	for len(u.flying) > 0 {
		_, _ = u.awaitPart()
	}
	u.filling, u.settled = nil, true
	s, ctx := u.lake, context.WithoutCancel(u.ctx)
	if u.id != nil {
		_ = s.retry(ctx, func() error {
			_, err := s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: u.name(), UploadId: u.id})
			return err
		})
	}
	if u.mayExist {
		_ = s.remove(ctx, u.key)
	}
}
