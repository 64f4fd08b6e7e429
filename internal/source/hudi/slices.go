package hudi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/parallel"
	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// slice is the files that hold a file group's rows: a base file, the logs on top of it, or both.
type slice struct {
	timeline.Group
	// base has no name if there is none.
	base dataFile
	logs []dataFile
	// rows and bytes are what the commits say, and 0 if they do not.
	rows, bytes int64
}

// dataFile is a base file, ID_TOKEN_INSTANT.FORMAT, or a log, .ID_INSTANT.log.VERSION_TOKEN.
// The instant of a log is that of its writer from table version 8 on, and before that of its base file.
type dataFile struct {
	name, id, instant string
	// version counts the logs of one instant.
	version int
	// writers holds the instants that are known to have put blocks in a log.
	writers []string
}

func isLogName(name string) bool { return strings.HasPrefix(name, ".") }

// isNativeLog recognises the logs of table version 10, ID_TOKEN_INSTANT_VERSION.log.FORMAT, which look like base files.
func isNativeLog(name string) bool {
	return !isLogName(name) && (strings.Contains(name, ".log.") || strings.Contains(name, ".deletes."))
}

func parseFileName(name string) (f dataFile, ok bool) {
	f.name = name
	stem, suffix, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	f.id, stem, _ = strings.Cut(stem, "_")
	if !isLogName(name) {
		_, stem, _ = strings.Cut(stem, "_")
		f.instant, _, _ = strings.Cut(stem, "_")
		return f, timeline.IsInstant(f.instant) && (isNativeLog(name) || slices.Contains([]string{"parquet", "lance", "orc", "hfile"}, suffix))
	}
	suffix, isLog := strings.CutPrefix(suffix, "log.")
	version, _, _ := strings.Cut(suffix, "_")
	f.instant = stem
	f.version, _ = strconv.Atoi(version)
	// A further dot marks a checksum, or changes for CDC.
	return f, isLog && timeline.IsInstant(stem) && timeline.IsInstant(version) && !strings.Contains(suffix, ".")
}

func (s *state) keyOf(partition, name string) string {
	return strings.Join(slices.DeleteFunc([]string{s.Folder, partition, name}, func(part string) bool { return part == "" }), "/")
}

func (s *slice) files() int { return len(s.logs) + min(len(s.base.name), 1) }

// list returns the slices of some groups, or with nil of all. A stale listing is tried again, since it may lack new files.
func (s *state) list(ctx context.Context, l *ledger, groups map[timeline.Group]bool) ([]*slice, error) {
	found, err := s.listOnce(ctx, l, groups)
	if sqlerr.Is(err, sqlerr.UndefinedFile) {
		return s.listOnce(store.Fresh(ctx), l, groups)
	}
	return found, err
}

func (s *state) listOnce(ctx context.Context, l *ledger, groups map[timeline.Group]bool) ([]*slice, error) {
	files, err := s.listFiles(ctx, groups)
	if err != nil {
		return nil, err
	}
	for group := range l.writes {
		if _, isListed := files[group]; !isListed && (groups == nil || groups[group]) {
			files[group] = nil
		}
	}
	var found []*slice
	for group, listed := range files {
		if l.replaced[group] {
			continue
		}
		current, err := s.sliceOf(ctx, l, group, listed)
		if err != nil {
			return nil, err
		} else if current.files() > 0 {
			found = append(found, current)
		}
	}
	slices.SortFunc(found, func(a, b *slice) int {
		return cmp.Or(strings.Compare(a.Partition, b.Partition), strings.Compare(a.base.instant, b.base.instant), strings.Compare(a.ID, b.ID))
	})
	return found, nil
}

// maxPartitionDepth ends the descent into folders that link to each other.
const maxPartitionDepth = 16

// listFiles lists only the partitions of the groups, if it is given any.
func (s *state) listFiles(ctx context.Context, groups map[timeline.Group]bool) (map[timeline.Group][]dataFile, error) {
	files, partitions := map[timeline.Group][]dataFile{}, map[string]bool{}
	for group := range groups {
		partitions[group.Partition] = true
	}
	folders := slices.Collect(maps.Keys(partitions))
	if groups == nil {
		folders = []string{""}
	}
	for depth := 0; len(folders) > 0; depth++ {
		if depth > maxPartitionDepth {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "folder %q lies more than %d deep in its table", folders[0], maxPartitionDepth)
		}
		listings, level := make([][]store.Entry, len(folders)), folders
		if err := parallel.For(ctx, len(level), func(_, i int) (err error) {
			listings[i], err = s.Lake.List(ctx, s.keyOf(level[i], ""))
			return err
		}); err != nil {
			return nil, err
		}
		folders = nil
		for i, entries := range listings {
			if level[i] != "" && slices.Contains(entries, store.Entry{Name: metaFolder, Folder: true}) {
				continue // another table
			}
			for _, entry := range entries {
				id, _, _ := strings.Cut(strings.TrimPrefix(entry.Name, "."), "_")
				if group := (timeline.Group{Partition: level[i], ID: id}); groups != nil && !groups[group] {
					continue
				} else if entry.Folder && groups == nil && entry.Name != metaFolder {
					folders = append(folders, path.Join(level[i], entry.Name))
				} else if f, isData := parseFileName(entry.Name); isData && !entry.Folder && s.has(f.instant) || isData && s.mayHoldLaterBlocks(f) {
					files[group] = append(files[group], f)
				}
			}
		}
	}
	return files, nil
}

// mayHoldLaterBlocks holds for a log of version 6, which may be named after a compaction that is still pending.
func (s *state) mayHoldLaterBlocks(f dataFile) bool {
	return isLogName(f.name) && !s.timeline.HasCompletionTimes && (s.through == "" || f.instant <= s.through)
}

// sliceOf takes the newest base file, and the logs that completed after that was requested.
func (s *state) sliceOf(ctx context.Context, l *ledger, group timeline.Group, files []dataFile) (*slice, error) {
	current := &slice{Group: group}
	for _, f := range files {
		// A task that was tried again leaves a file that its commit does not name.
		isStray := l.accounted[f.instant] && !slices.ContainsFunc(l.writes[group], func(w write) bool { return w.Name == f.name })
		if !isLogName(f.name) && !isNativeLog(f.name) && !isStray && f.instant >= current.base.instant {
			current.base = f
		}
	}
	for _, f := range files {
		if !isLogName(f.name) && !isNativeLog(f.name) {
			continue
		} else if s.timeline.HasCompletionTimes && f.instant < current.base.instant && s.timeline.Find(f.instant) == nil {
			if _, err := s.timeline.All(ctx); err != nil {
				return nil, err
			}
		}
		if s.follows(f, current.base) {
			current.logs = append(current.logs, f)
		}
	}
	slices.SortFunc(current.logs, func(a, b dataFile) int {
		return cmp.Or(strings.Compare(a.instant, b.instant), cmp.Compare(a.version, b.version), strings.Compare(a.name, b.name))
	})
	return current, s.reconcile(current, l.writes[group])
}

func (s *state) follows(log, base dataFile) bool {
	cursor, _ := s.timeline.CursorOf(log.instant)
	return cursor >= base.instant
}

// reconcile notes what the commits say of a slice's files, and reports one that they wrote and that is gone.
func (s *state) reconcile(current *slice, writes []write) error {
	for _, w := range writes {
		f, isData := parseFileName(w.Name)
		isLog := isLogName(w.Name) || isNativeLog(w.Name)
		if !isData || isLog && (w.Rows == 0 || !s.follows(f, current.base)) || !isLog && f.instant < current.base.instant {
			continue
		}
		at := slices.IndexFunc(current.logs, func(log dataFile) bool { return log.name == w.Name })
		if at >= 0 {
			current.logs[at].writers = append(current.logs[at].writers, w.commit.Requested)
		} else if isLog || f.instant != current.base.instant {
			return errMissing(s.keyOf(w.Partition, w.Name), w.commit.Cursor)
		} else {
			current.rows += w.Rows
		}
		current.bytes += w.Bytes
	}
	if current.base.name == "" {
		for _, w := range writes {
			current.rows += w.Rows
		}
	}
	return nil
}

func errMissing(key, cursor string) error {
	return fmt.Errorf("file %q: %w", key, sqlerr.New(sqlerr.UndefinedFile, "commit %s wrote it, but it is gone", cursor).
		WithHint("Restore the file, or read an earlier state of the table."))
}
