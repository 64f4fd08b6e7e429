package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

const (
	// Root is the lake's folder that is neither a table nor a schema.
	Root   = "_lancegate"
	folder = Root + "/catalog"
	// keptVersions bounds how many commits may overtake a writer that can still tell its outcome.
	keptVersions = 32
)

// ErrOvertaken means that another writer took the number.
var ErrOvertaken = errors.New("another writer changed the lake's record first")

// Version is one state of the record. It never changes and may be shared.
type Version struct {
	Record
	// number is 0 for a lake that has no record.
	number   uint64
	identity store.Identity
}

// Blank is the version of a lake that has no record.
var Blank = &Version{}

// Log reads and writes the versions of one lake's record. It may be shared.
type Log struct {
	Lake   store.Store
	latest atomic.Pointer[Version]
}

// keyOf counts down, so that a listing has the newest first.
func keyOf(number uint64) string { return fmt.Sprintf("%s/%020d.json", folder, math.MaxUint64-number) }

// numbers returns those of the stored versions, newest first.
func (l *Log) numbers(ctx context.Context) (numbers []uint64, _ error) {
	entries, err := l.Lake.List(ctx, folder)
	for _, entry := range entries {
		digits, isJSON := strings.CutSuffix(entry.Name, ".json")
		if inverted, err := strconv.ParseUint(digits, 10, 64); isJSON && err == nil && len(digits) == 20 {
			numbers = append(numbers, math.MaxUint64-inverted)
		}
	}
	return numbers, err
}

// Latest returns the newest version, and the same pointer while that stays the newest.
func (l *Log) Latest(ctx context.Context) (*Version, error) {
	for attempt := 0; ; attempt++ {
		numbers, err := l.numbers(ctx)
		if err != nil || numbers == nil {
			return Blank, err
		}
		version, err := l.read(ctx, numbers[0])
		if !errors.Is(err, fs.ErrNotExist) || attempt == 3 {
			return version, err
		}
		ctx = store.Fresh(ctx)
	}
}

func (l *Log) read(ctx context.Context, number uint64) (*Version, error) {
	key := keyOf(number)
	identity, err := l.Lake.Stat(ctx, key)
	if known := l.latest.Load(); err != nil || known != nil && known.identity == identity {
		return known, err
	}
	data, err := store.ReadAll(ctx, l.Lake, key)
	if err != nil {
		return nil, err
	}
	version := &Version{number: number, identity: identity}
	if version.Record, err = decode(data); err != nil {
		return nil, fmt.Errorf("the lake's record %q: %w", key, err)
	}
	l.latest.Store(version)
	return version, nil
}

// Append durably writes the version after another. After any error but 08007 it has not landed.
func (l *Log) Append(ctx context.Context, after *Version, next Record) error {
	data, err := next.encode()
	if err != nil {
		return err
	}
	ctx, number := context.WithoutCancel(ctx), after.number+1
	if err := l.Lake.PutIfAbsent(ctx, keyOf(number), data); err != nil {
		if err := l.settle(ctx, keyOf(number), data, err); err != nil {
			return err
		}
	}
	numbers, err := l.numbers(ctx)
	if err != nil {
		return unknownOutcome(err)
	} else if numbers != nil && numbers[0] >= number+keptVersions {
		return unknownOutcome(errors.New("it may have taken a number that was already cleaned up"))
	}
	for _, old := range numbers {
		if old+keptVersions <= number {
			_ = l.Lake.Remove(ctx, keyOf(old)) // the next commit tries again
		}
	}
	return nil
}

// settle looks at what landed after a failed put.
func (l *Log) settle(ctx context.Context, key string, data []byte, failure error) error {
	landed, err := store.ReadAll(ctx, l.Lake, key)
	switch taken, isOurs := errors.Is(failure, fs.ErrExist), err == nil && slices.Equal(landed, data); {
	case isOurs && taken:
		return nil
	case !isOurs && (err == nil || taken && errors.Is(err, fs.ErrNotExist)):
		return ErrOvertaken
	case errors.Is(err, fs.ErrNotExist):
		return failure
	}
	return unknownOutcome(failure)
}

func unknownOutcome(cause error) error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, "the change to the lake's names may or may not have landed: %v", cause).
		WithHint("Look at the catalog before running the transaction again.")
}
