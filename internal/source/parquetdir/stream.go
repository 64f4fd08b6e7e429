package parquetdir

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// streamLog is the folder in which a Spark stream lists the files of each batch that it has finished. Any others are left from failed ones.
const streamLog = "_spark_metadata"

// streamed returns the names of the files that count, or nil if no stream has written the folder.
func (l Location) streamed(ctx context.Context) (map[string]bool, error) {
	entries, err := l.Lake.List(ctx, l.Key(streamLog))
	if len(entries) == 0 {
		return nil, err
	}
	// A compact batch repeats all before it.
	names, first, last := map[int]string{}, 0, -1
	for _, entry := range entries {
		digits, isCompact := strings.CutSuffix(entry.Name, ".compact")
		if batch, err := strconv.Atoi(digits); err == nil && batch >= 0 {
			if names[batch], last = entry.Name, max(last, batch); isCompact {
				first = max(first, batch)
			}
		}
	}
	counted := map[string]bool{}
	for batch := first; batch <= last; batch++ {
		if names[batch] == "" {
			return nil, sqlerr.Corrupt("the log of the Spark stream lacks batch %d", batch)
		}
		files, err := fileset.Load(ctx, l.Place, store.Identity{Key: l.Key(streamLog + "/" + names[batch])}, "spark stream batch", parseBatch)
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			counted[name] = true
		}
	}
	return counted, nil
}

// parseBatch returns the last parts of the paths. They hold random ids, and outlast a move of the folder.
func parseBatch(data []byte) (names []string, size int, _ error) {
	version, lines, _ := bytes.Cut(data, []byte("\n"))
	if string(version) != "v1" {
		return nil, 0, errors.New("it does not start as the log of a Spark stream does")
	}
	for decoder := json.NewDecoder(bytes.NewReader(lines)); ; {
		var file struct{ Path string }
		if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
			return names, len(data), nil
		} else if err != nil {
			return nil, 0, err
		}
		names = append(names, tabledef.UnescapePartition(path.Base(file.Path)))
	}
}

// tree returns the files of the table's folder that are neither hidden nor left from a failed batch of a stream.
func (l Location) tree(ctx context.Context) ([]store.Identity, error) {
	counted, err := l.streamed(ctx)
	if err != nil {
		return nil, err
	} else if counted == nil {
		return store.Tree(ctx, l.Lake, l.Folder, isHidden)
	}
	// An older listing could lack the files of the last batch.
	files, err := store.Tree(store.Fresh(ctx), l.Lake, l.Folder, isHidden)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file store.Identity) bool { return !counted[path.Base(file.Key)] })
	for _, file := range files {
		delete(counted, path.Base(file.Key))
	}
	for name := range counted {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "a Spark stream wrote file %q, but it is gone", name).
			WithHint("Remove the folder %s to read the files that are there.", streamLog)
	}
	return files, nil
}
