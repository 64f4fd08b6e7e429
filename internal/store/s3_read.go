package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"lancegate/internal/parallel"
)

const (
	// blockBytes is the unit of fetching and caching. At 80 MB/s a block takes 3 ms, a tenth of a request's latency.
	blockBytes = 256 << 10
	// A request takes up to 4 MiB, and runs over up to 512 KiB that nobody asked for.
	requestBlocks, gapBlocks = 16, 2
)

type s3Object struct {
	lake     *S3
	identity Identity
}

// revision goes by the ETag, or failing that by the time, which has only seconds.
func revision(etag *string, modified *time.Time) [2]int64 {
	if aws.ToString(etag) == "" {
		return [2]int64{0, aws.ToTime(modified).Unix()}
	}
	sum := sha256.Sum256([]byte(strings.Trim(*etag, `"`)))
	return [2]int64{int64(binary.LittleEndian.Uint64(sum[:])), int64(binary.LittleEndian.Uint64(sum[8:]))}
}

// Open implements Store. If the object is then replaced, reads that the cache cannot serve find it missing.
func (s *S3) Open(ctx context.Context, key string) (Object, error) {
	identity, err := s.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	return &s3Object{lake: s, identity: identity}, nil
}

func (o *s3Object) Identity() Identity { return o.identity }

func (o *s3Object) Close() {}

func (o *s3Object) Read(ctx context.Context, extents ...Extent) ([][]byte, error) {
	return o.ReadInto(ctx, func(size int) []byte { return make([]byte, size) }, extents...)
}

// wanted holds, by the number of a block, the places that its bytes must go to.
type wanted map[int][]destination

type destination struct {
	into []byte
	from int64
}

func (w wanted) deliver(block int, data []byte) {
	for _, d := range w[block] {
		copy(d.into, data[d.from:])
	}
}

func (o *s3Object) ReadInto(ctx context.Context, room func(size int) []byte, extents ...Extent) ([][]byte, error) {
	places := wanted{}
	parts, err := readMerged(ctx, o.identity, extents, localMergeGap, room, func(into []byte, offset int64) error {
		for len(into) > 0 {
			block, from := int(offset/blockBytes), offset%blockBytes
			size := min(int64(len(into)), blockBytes-from)
			places[block] = append(places[block], destination{into: into[:size], from: from})
			into, offset = into[size:], offset+size
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var absent []int
	for _, block := range slices.Sorted(maps.Keys(places)) {
		if data, found := o.cached(block); found {
			places.deliver(block, data)
		} else {
			absent = append(absent, block)
		}
	}
	if err := o.fetchAll(ctx, absent, places, requestsAtOnce); err != nil {
		return nil, err
	}
	return parts, nil
}

// fetchAll merges ascending blocks into requests, and makes those in parallel.
func (o *s3Object) fetchAll(ctx context.Context, blocks []int, places wanted, atOnce int) error {
	var runs [][2]int
	for len(blocks) > 0 {
		n := 1
		for n < len(blocks) && blocks[n]-blocks[n-1] <= gapBlocks+1 && blocks[n]-blocks[0] < requestBlocks {
			n++
		}
		runs, blocks = append(runs, [2]int{blocks[0], blocks[n-1]}), blocks[n:]
	}
	return parallel.Requests(ctx, len(runs), atOnce, func(ctx context.Context, i int) error { return o.fetch(ctx, runs[i][0], runs[i][1], places) })
}

// fetch reads a run of blocks. After a broken reply it goes on from the first one that is not whole.
func (o *s3Object) fetch(ctx context.Context, next, last int, places wanted) error {
	s := o.lake
	err := s.retry(ctx, func() error {
		start, end := int64(next)*blockBytes, min(int64(last+1)*blockBytes, o.identity.Size)
		span := fmt.Sprintf("%d-%d", start, end-1)
		reply, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: new(s.name(o.identity.Key)), Range: new("bytes=" + span)})
		if refusalOf(err).status == http.StatusRequestedRangeNotSatisfiable {
			return errReplaced
		} else if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if !o.isSource(reply) {
			return errReplaced
		} else if start > 0 && !strings.HasPrefix(aws.ToString(reply.ContentRange), "bytes "+span+"/") {
			return errors.New("the reply is not the range that was asked for")
		}
		for ; next <= last; next++ {
			data := make([]byte, o.blockSize(next))
			if _, err := io.ReadFull(reply.Body, data); err != nil {
				return err
			}
			places.deliver(next, data)
			s.memory.put(o.memoryKey(next), data, len(data))
			s.disk.put(o.diskName(next), data)
		}
		return nil
	})
	return s.explain(ctx, "read", o.identity.Key, err)
}

// isSource reports whether a reply is from this very object. One from OpenSized is known by its size alone.
func (o *s3Object) isSource(reply *s3.GetObjectOutput) bool {
	if o.identity.Revision != [2]int64{} {
		return revision(reply.ETag, reply.LastModified) == o.identity.Revision
	} else if reply.ContentRange == nil {
		return aws.ToInt64(reply.ContentLength) == o.identity.Size
	}
	return strings.HasSuffix(*reply.ContentRange, fmt.Sprintf("/%d", o.identity.Size))
}

func (o *s3Object) blockSize(block int) int {
	return int(min(blockBytes, o.identity.Size-int64(block)*blockBytes))
}

func (o *s3Object) memoryKey(block int) CacheKey {
	return CacheKey{Object: o.identity, Kind: "block", Part: [3]int{block}}
}

// diskName also tells lakes apart, since one folder may serve several in turn.
func (o *s3Object) diskName(block int) blockName {
	s := o.lake
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d %d %d",
		s.endpoint, s.bucket, s.name(o.identity.Key), o.identity.Size, o.identity.Revision, blockBytes, block))
}

func (o *s3Object) cached(block int) ([]byte, bool) {
	if data, found := o.lake.memory.get(o.memoryKey(block)).([]byte); found {
		return data, true
	}
	data, found := o.lake.disk.get(o.diskName(block), o.blockSize(block))
	if found {
		o.lake.memory.put(o.memoryKey(block), data, len(data))
	}
	return data, found
}
