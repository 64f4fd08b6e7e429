package timeline

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/avro"

	"lancegate/internal/parallel"
	"lancegate/internal/source/hudi/internal/logfile"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// All returns the archived and the active commits, in the order of their cursors. Those of the archive have their metadata.
func (t *Timeline) All(ctx context.Context) ([]*Commit, error) {
	if all := t.archived.Load(); all != nil {
		return all.commits, nil
	}
	archived, err := t.readArchive(store.Fresh(ctx))
	if err != nil {
		return nil, err
	}
	// An archiver copies instants before it removes them, and may have run since the timeline was listed.
	all := append(slices.DeleteFunc(archived, func(c *Commit) bool { return t.byRequested[c.Requested] != nil || !t.isArchived(c.Requested) }), t.Commits...)
	sortByCursor(all)
	all = slices.CompactFunc(all, func(a, b *Commit) bool { return a.Requested == b.Requested })
	byRequested := make(map[string]*Commit, len(all))
	for _, commit := range all {
		byRequested[commit.Requested] = commit
	}
	t.archived.Store(&history{commits: all, byRequested: byRequested})
	return all, nil
}

func (t *Timeline) readArchive(ctx context.Context) ([]*Commit, error) {
	files, err := t.archiveFiles(ctx)
	if err != nil {
		return nil, err
	}
	parts := make([][]*Commit, len(files))
	err = parallel.For(ctx, len(files), func(_, i int) (err error) {
		parts[i], err = cachedFile(ctx, t.Layout, t.Archive+"/"+files[i], func(data []byte) (commits []*Commit, size int, err error) {
			if t.HasCompletionTimes {
				commits, err = parseHistory(ctx, files[i], data)
			} else {
				commits, err = parseArchive(data)
			}
			for _, commit := range commits {
				size += commit.Known().size()
			}
			return commits, size, err
		})
		return err
	})
	return slices.Concat(parts...), err
}

// archiveFiles names the files of the archive. From version 8 on, _version_ names the manifest that lists them.
func (t *Timeline) archiveFiles(ctx context.Context) (files []string, _ error) {
	entries, err := t.Lake.List(ctx, t.Archive)
	if err != nil || !t.HasCompletionTimes || !slices.Contains(entries, store.Entry{Name: "_version_"}) {
		for _, entry := range entries {
			if !t.HasCompletionTimes && strings.HasPrefix(entry.Name, ".commits_.archive.") {
				files = append(files, entry.Name)
			}
		}
		return files, err
	}
	version, err := store.ReadAll(ctx, t.Lake, t.Archive+"/_version_")
	if err != nil {
		return nil, err
	}
	var manifest struct{ Files []struct{ FileName string } }
	data, err := store.ReadAll(ctx, t.Lake, t.Archive+"/manifest_"+strings.TrimSpace(string(version)))
	if err == nil && json.Unmarshal(data, &manifest) != nil {
		err = sqlerr.Corrupt("the manifest of the archived timeline does not parse")
	}
	for _, file := range manifest.Files {
		files = append(files, file.FileName)
	}
	return files, err
}

func archivedCommit(requested, completed, action string, m *Metadata) *Commit {
	commit := &Commit{Requested: strings.Clone(requested), Cursor: strings.Clone(cmp.Or(completed, requested)), Action: strings.Clone(action)}
	commit.metadata.Store(m)
	return commit
}

// parseHistory reads a Parquet file of version 8's archive.
func parseHistory(ctx context.Context, name string, data []byte) (commits []*Commit, _ error) {
	file, err := parquet.Parse(ctx, name, data)
	if err != nil {
		return nil, err
	}
	reader := file.NewReader()
	for chunk := range file.Chunks {
		var columns [4]*array.Binary
		for i, field := range []string{"instantTime", "completionTime", "action", "metadata"} {
			at := parquet.Position(file.Fields, field)
			if at < 0 {
				return nil, sqlerr.Corrupt("the archive has no column %q", field)
			}
			column, err := reader.Read(ctx, chunk, at)
			if err == nil {
				column, err = parquet.Conform(ctx, column, arrow.BinaryTypes.Binary)
			}
			if err != nil {
				return nil, err
			}
			columns[i] = column.(*array.Binary)
		}
		for row := range columns[0].Len() {
			if action := columns[2].ValueString(row); isCommit(action) {
				m, err := ParseMetadata(columns[3].Value(row))
				if err != nil {
					return nil, err
				}
				commits = append(commits, archivedCommit(columns[0].ValueString(row), columns[1].ValueString(row), action, m))
			}
		}
	}
	return commits, nil
}

// archiveEntry is a part of Hudi's HoodieArchivedMetaEntry.
type archiveEntry struct {
	Requested string        `avro:"commitTime"`
	Action    string        `avro:"actionType"`
	State     string        `avro:"actionState"`
	Commit    *storedCommit `avro:"hoodieCommitMetadata"`
	Replace   *storedCommit `avro:"hoodieReplaceCommitMetadata"`
}

// parseArchive reads a log file of version 6's archive.
func parseArchive(data []byte) (commits []*Commit, _ error) {
	blocks, _ := logfile.Parse(data) // an archiver that fails tries again
	schemas := map[string]*avro.Schema{}
	for _, block := range blocks {
		records, err := block.Records()
		if err == nil && schemas[block.Schema] == nil {
			schemas[block.Schema], err = avro.Parse(block.Schema)
		}
		for i := 0; i < len(records) && err == nil; i++ {
			var entry archiveEntry
			_, err = schemas[block.Schema].Decode(records[i], &entry, avro.SkipUnknown())
			if entry.State != "COMPLETED" || !isCommit(entry.Action) {
				continue
			}
			m := &Metadata{IsBlank: true}
			if stored := cmp.Or(entry.Replace, entry.Commit); stored != nil {
				m = stored.trimmed()
			}
			commits = append(commits, archivedCommit(entry.Requested, "", entry.Action, m))
		}
		if err != nil {
			return nil, sqlerr.Corrupt("an archived instant does not parse: %v", err)
		}
	}
	return commits, nil
}
