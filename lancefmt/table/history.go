package table

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/pb"
)

// Commit describes a version.
type Commit struct {
	Version uint64
	// Time is zero, and Operation empty, where the version does not say.
	Time      time.Time
	Operation string
}

// operationNames holds Lance's names for the members of a transaction.
var operationNames = map[protoreflect.FieldNumber]string{
	100: "append", 101: "delete", 102: "overwrite", 103: "create_index", 104: "rewrite", 105: "merge", 106: "restore",
	107: "reserve_fragments", 108: "update", 109: "project", 110: "update_config", 111: "data_replacement", 114: "update_bases",
}

// versions lists the manifests, oldest first.
func (t Table) versions(ctx context.Context) ([]versionName, error) {
	entries, err := t.Lake.List(ctx, t.Folder+"/_versions")
	found := map[uint64]versionName{}
	for _, entry := range entries {
		if name, ok := parseVersionName(entry.Name); ok {
			found[name.version] = name
		}
	}
	var names []versionName
	for _, version := range slices.Sorted(maps.Keys(found)) {
		names = append(names, found[version])
	}
	return names, err
}

func commitTime(m *pb.Manifest) time.Time {
	if m.GetTimestamp() == nil {
		return time.Time{}
	}
	return time.Unix(m.GetTimestamp().GetSeconds(), int64(m.GetTimestamp().GetNanos()))
}

// History returns the versions that exist, oldest first.
func (t Table) History(ctx context.Context) ([]Commit, error) {
	return t.HistoryBetween(ctx, 0, math.MaxUint64)
}

// Versions returns the numbers of the versions that exist, oldest first.
func (t Table) Versions(ctx context.Context) (numbers []uint64, _ error) {
	names, err := t.versions(ctx)
	for _, name := range names {
		numbers = append(numbers, name.version)
	}
	return numbers, err
}

// HistoryBetween is History for the versions after one, up to and including another.
func (t Table) HistoryBetween(ctx context.Context, after, through uint64) ([]Commit, error) {
	names, err := t.versions(ctx)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name versionName) bool { return name.version <= after || name.version > through })
	commits := make([]Commit, len(names))
	err = parallel.For(ctx, len(names), func(_, i int) error {
		c, err := t.readContents(ctx, "_versions/"+names[i].String())
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a cleanup took it
		} else if err != nil {
			return err
		}
		commits[i] = Commit{Version: names[i].version, Time: commitTime(c.manifest)}
		transaction, err := (&Snapshot{Table: t, contents: c}).readTransaction(ctx)
		if errors.Is(err, fs.ErrNotExist) || sqlerr.Is(err, sqlerr.DataCorrupted) {
			return nil
		}
		transaction.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
			commits[i].Operation += operationNames[field.Number()]
			return true
		})
		return err
	})
	return slices.DeleteFunc(commits, func(c Commit) bool { return c.Version == 0 }), err
}
