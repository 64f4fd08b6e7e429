package lance

import (
	"context"
	"sort"
	"strconv"
	"time"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// versionAfter returns the oldest version that exists above one, or 0.
func (l Location) versionAfter(ctx context.Context, version uint64) (uint64, error) {
	versions, err := l.Table.Versions(ctx)
	if at := sort.Search(len(versions), func(i int) bool { return versions[i] > version }); at < len(versions) {
		return versions[at], nil
	}
	return 0, err
}

// version opens one by its number. If it has been cleaned up, the error names the oldest after it.
func (l Location) version(ctx context.Context, version uint64) (*table.Snapshot, error) {
	snapshot, err := l.Table.Version(ctx, version)
	if sqlerr.Is(err, sqlerr.UndefinedObject) && version > 0 {
		if next, _ := l.versionAfter(ctx, version); next > 0 {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "version %d does not exist any more; the oldest readable one after it is %d", version, next)
		}
	}
	return snapshot, err
}

// versionAt returns the version that was the newest at a time, or 0 if the table had not been made.
func (l Location) versionAt(ctx context.Context, moment time.Time) (uint64, error) {
	head, err := l.Table.Latest(store.Fresh(ctx))
	if err != nil {
		return 0, err
	}
	versions, err := l.Table.Versions(ctx)
	later := sort.Search(len(versions), func(i int) bool {
		written, failure := head.TimeOf(ctx, versions[i])
		if failure != nil {
			err = failure
		}
		return written.Truncate(time.Microsecond).After(moment)
	})
	var version uint64
	if later > 0 {
		version = versions[later-1]
	}
	if err == nil && later < len(versions) && versions[later] != version+1 {
		if exact, _ := head.TimeOf(ctx, version); version == 0 || !exact.Truncate(time.Microsecond).Equal(moment) {
			err = sqlerr.New(sqlerr.UndefinedObject, "the version of %s may have been cleaned up; the oldest readable one after it is %d", moment.UTC().Format(time.RFC3339Nano), versions[later])
		}
	}
	return version, err
}

// snapshotAt opens the version of a number, a tag or a time. A tag wins over a date that is spelled like it.
func (l Location) snapshotAt(ctx context.Context, point tabledef.Point) (*table.Snapshot, error) {
	if version, err := strconv.ParseUint(point.Cursor, 10, 64); err == nil {
		return l.version(ctx, version)
	} else if snapshot, err := l.Table.Tag(ctx, point.Cursor); err == nil || !point.IsTime {
		return snapshot, err
	}
	version, err := l.versionAt(ctx, point.Time)
	if err != nil {
		return nil, err
	} else if version == 0 {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "the table had no version at %s; the oldest readable one is 1", point.Time.UTC().Format(time.RFC3339Nano))
	}
	return l.version(ctx, version)
}

// numberOf returns a point's version, which may be gone, or 0 for one before the first.
func (l Location) numberOf(ctx context.Context, point tabledef.Point) (uint64, error) {
	if version, err := strconv.ParseUint(point.Cursor, 10, 64); err == nil || point.IsOpen() {
		return version, nil
	} else if snapshot, err := l.ownVersion(ctx, point.Cursor); err == nil && !point.IsTime {
		return snapshot.Version(), nil
	} else if !point.IsTime {
		return 0, err
	} else if snapshot, err := l.Table.Tag(ctx, point.Cursor); err == nil {
		return snapshot.Version(), nil
	}
	return l.versionAt(ctx, point.Time)
}

func (s *Source) at(ctx context.Context, point tabledef.Point) (*Source, error) {
	if s.share != nil {
		return nil, sqlerr.Unsupported("as_of() and changes() are not supported on a table that is limited to a shard")
	} else if point.IsOpen() {
		return s, nil
	}
	snapshot, err := s.Location.snapshotAt(store.Fresh(ctx), point)
	if err != nil {
		return nil, err
	}
	return s.Location.sourceOf(snapshot)
}

// AsOf implements history.Versioned.
func (s *Source) AsOf(ctx context.Context, point tabledef.Point) (pushdown.Source, error) {
	return s.at(ctx, point)
}
