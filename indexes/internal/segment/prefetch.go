package segment

import (
	"context"
	"slices"

	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// Lookahead hears of a part before a Reader gets it from the file, and may fetch it along with others.
type Lookahead interface {
	Before(ctx context.Context, s *Segment, part int) error
}

// IsPrepared reports whether Prepare has run, or has nothing to do.
func (s *Segment) IsPrepared() bool { return s.adoption != nil || s.isPrepared.Load() }

// Prepare fetches from an object store what it takes to find rows of the codes and of some carried fields.
func (s *Segment) Prepare(ctx context.Context, fields []*file.Field) error {
	reader, err := s.table.OpenIndexFile(ctx, s.entry, AuxiliaryFile)
	if err != nil {
		return err
	}
	defer reader.Close()
	stored := slices.Clone(s.quantiser)
	for _, field := range fields {
		stored = append(stored, s.carried[field.ID])
	}
	err = reader.PrefetchGuides(ctx, stored)
	s.isPrepared.Store(err == nil)
	return err
}

// prefetchCentroids takes our index.idx whole, since it holds little else.
func (s *Segment) prefetchCentroids(ctx context.Context) error {
	if s.adoption != nil || !store.Prefetches(s.table.Lake, s.table.Folder) {
		return nil
	}
	object, err := store.OpenSized(ctx, s.table.Lake, s.entry.Folder+"/"+IndexFile, s.entry.SizeOf(IndexFile))
	if err != nil {
		return err
	}
	defer object.Close()
	return store.Prefetch(ctx, object, store.Extent{Size: object.Identity().Size})
}

// Prefetch fetches from an object store what the cache lacks of some parts: the carried fields, and with codes all else that a search reads.
func (s *Segment) Prefetch(ctx context.Context, parts []int, fields []*file.Field, key *file.Field, withCodes bool) error {
	var wanted []file.Wanted
	for _, part := range parts {
		want := func(kind string, id int32, stored ...*file.Field) {
			if !s.table.Cache.Holds(s.key(kind, part, id)) {
				for _, field := range stored {
					wanted = append(wanted, file.Wanted{Field: field, Rows: s.stored(part)})
				}
			}
		}
		if withCodes {
			want("codes", 0, s.quantiser[1:]...)
		}
		for _, field := range fields {
			if stored := s.carried[field.ID]; field.ID == key.ID {
				want("keys", key.ID, s.quantiser[0], stored)
			} else {
				want("carried", stored.ID, stored)
			}
		}
	}
	reader, err := s.table.OpenIndexFile(ctx, s.entry, AuxiliaryFile)
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Prefetch(ctx, wanted)
}
