package store

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"lancegate/internal/headroom"
	"lancegate/internal/sqlerr"
)

// localMergeGap is the gap that costs about as much to copy as one more pread does.
const localMergeGap = 4 << 10

// localObject reads with pread, because a mapped file that is truncated would end the process.
type localObject struct {
	file     *os.File
	identity Identity
}

// Open implements Store.
func (l *Local) Open(_ context.Context, key string) (Object, error) {
	path, err := l.path(key)
	if err != nil {
		return nil, err
	}
	// O_NONBLOCK keeps a stray named pipe from blocking the open.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, failure("open", key, err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		_ = file.Close()
		return nil, failure("stat", key, err)
	}
	return &localObject{file: file, identity: identify(key, &stat)}, nil
}

func (o *localObject) Identity() Identity { return o.identity }

func (o *localObject) Close() { _ = o.file.Close() }

func (o *localObject) Read(ctx context.Context, extents ...Extent) ([][]byte, error) {
	return o.ReadInto(ctx, func(size int) []byte { return make([]byte, size) }, extents...)
}

func (o *localObject) ReadInto(ctx context.Context, room func(size int) []byte, extents ...Extent) ([][]byte, error) {
	return readMerged(ctx, o.identity, extents, localMergeGap, room, func(into []byte, offset int64) error {
		_, err := o.file.ReadAt(into, offset)
		if errors.Is(err, io.EOF) {
			return sqlerr.Corrupt("the file was truncated while it was being read")
		} else if err != nil {
			return failure("read", o.identity.Key, err)
		}
		return nil
	})
}

// readMerged serves extents with one call of fill for each ascending run whose gaps are small.
func readMerged(ctx context.Context, object Identity, extents []Extent, maxGap int64,
	room func(size int) []byte, fill func(into []byte, offset int64) error,
) ([][]byte, error) {
	var total int64
	for _, e := range extents {
		if total += e.Size; e.Offset < 0 || e.Size < 0 || e.Size > object.Size || e.Offset > object.Size-e.Size {
			return nil, sqlerr.Corrupt("%d bytes at offset %d lie past the end of the file, which has %d",
				uint64(e.Size), uint64(e.Offset), object.Size)
		}
	}
	release, err := headroom.Reserve(total)
	defer release()
	if err != nil {
		return nil, err
	}
	parts := make([][]byte, len(extents))
	for first := 0; first < len(extents); {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		start := extents[first].Offset
		end, next := start+extents[first].Size, first+1
		for ; next < len(extents) && extents[next].Offset >= start && extents[next].Offset-end <= maxGap; next++ {
			end = max(end, extents[next].Offset+extents[next].Size)
		}
		run := room(int(end - start))
		if len(run) > 0 {
			report(ctx, object.Key, end-start)
			if err := fill(run, start); err != nil {
				return nil, err
			}
		}
		for ; first < next; first++ {
			from := extents[first].Offset - start
			to := from + extents[first].Size
			parts[first] = run[from:to:to]
		}
	}
	return parts, nil
}
