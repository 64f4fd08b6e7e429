package catalog

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// maxExploredDepth is far below where anyone keeps tables.
const maxExploredDepth = 32

// finding is a folder that holds a table, or that could not be looked into.
type finding struct {
	folder, format string
	failure        error
}

// explorer looks for tables at any depth.
type explorer struct {
	*State
	// declared holds the folders that definitions lead to.
	declared map[string][]*declaration
	// visited holds the revisions of local folders, since links can lead to one in many ways.
	visited sync.Map
}

// explore returns the shallowest tables first. It looks into no table, and into no folder with definitions of its own.
func (e *explorer) explore(ctx context.Context) (found []finding, _ error) {
	for level := []string{""}; len(level) > 0; {
		findings, below := make([]finding, len(level)), make([][]string, len(level))
		level = slices.DeleteFunc(level, func(folder string) bool { return e.wasVisited(ctx, folder) })
		if err := parallel.Requests(ctx, len(level), requestsAtOnce, func(ctx context.Context, i int) error {
			findings[i].folder = level[i]
			findings[i].format, below[i], findings[i].failure = e.look(ctx, level[i])
			if level[i] == "" {
				return findings[i].failure
			}
			return store.Outage(findings[i].failure)
		}); err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(findings, func(f finding) bool { return f.format == "" && f.failure == nil })...)
		level = slices.Concat(below...)
	}
	return found, nil
}

func (e *explorer) wasVisited(ctx context.Context, folder string) bool {
	if e.catalog.lake.Folders() == nil {
		return false
	}
	identity, err := e.catalog.lake.Stat(ctx, folder)
	_, wasVisited := e.visited.LoadOrStore(identity.Revision, true)
	return wasVisited && err == nil
}

// look returns the format of a folder's table, or else the folders in it that may hold some.
func (e *explorer) look(ctx context.Context, folder string) (format string, below []string, _ error) {
	if isDropped, err := e.isDropped(ctx, folder); isDropped || err != nil || strings.Contains(folder, spareMark) && !e.claimed[folder] {
		return "", nil, err
	} else if err := store.CheckLinks(e.catalog.lake, folder); err != nil {
		return "", nil, err
	} else if strings.Count(folder, "/") >= maxExploredDepth {
		return "", nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "it lies more than %d folders deep", maxExploredDepth)
	}
	entries, err := e.catalog.lake.List(ctx, folder)
	if err == nil && folder != "" && slices.ContainsFunc(entries, suggestsTable) {
		format, err = e.formatIn(ctx, e.catalog.at(tabledef.Name{}, folder))
	}
	hasDefinitions := folder != "" && slices.Contains(entries, store.Entry{Name: tabledef.DefinitionsFolder, Folder: true})
	if format != "" || err != nil || hasDefinitions || e.declared[folder] != nil {
		return format, nil, err
	}
	for _, entry := range entries {
		if entry.Folder && !isHidden(entry.Name) && !isPartitionFolder(entry.Name) {
			below = append(below, path.Join(folder, entry.Name))
		}
	}
	return "", below, nil
}

// suggestsTable spares most folders a request for each format.
func suggestsTable(entry store.Entry) bool {
	return isMark(entry.Name) || mayBeParquet(entry) || entry.Name == "metadata"
}
