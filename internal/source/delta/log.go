package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

const versionDigits = 20

// logName is what the name of a commit or of a checkpoint's file says.
type logName struct {
	version int64
	// parts is 0 for a commit.
	parts int
}

var checkpointSuffix = regexp.MustCompile(`^\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[-0-9a-fA-F]{36}\.(?:json|parquet))$`)

// parseName passes over checksums, and over compacted ranges of commits, which only repeat those.
func parseName(entry store.Entry) (name logName, isOfLog bool) {
	if entry.Folder || len(entry.Name) <= versionDigits {
		return name, false
	}
	version, err := strconv.ParseUint(entry.Name[:versionDigits], 10, 62)
	if name.version = int64(version); err != nil || entry.Name[versionDigits:] == ".json" {
		return name, err == nil
	} else if match := checkpointSuffix.FindStringSubmatch(entry.Name[versionDigits:]); match != nil {
		name.parts, _ = strconv.Atoi(cmp.Or(match[1], "1"))
	}
	return name, name.parts > 0
}

// checkpoint is the names of the files that together hold the state at a version.
type checkpoint struct {
	version int64
	names   []string
}

// log is one listing of a table's log. It does not change once made.
type log struct {
	Location
	cacheKey store.CacheKey
	// commits and checkpoints are in order. A checkpoint that lacks a part is left out.
	commits     []int64
	checkpoints []checkpoint
	head        int64
}

func newLog(l Location, cacheKey store.CacheKey, entries []store.Entry) *log {
	g, parts := &log{Location: l, cacheKey: cacheKey}, map[logName][]string{}
	for _, entry := range entries {
		name, isOfLog := parseName(entry)
		if !isOfLog {
			continue
		} else if g.head = name.version; name.parts == 0 {
			g.commits = append(g.commits, name.version)
		} else if parts[name] = append(parts[name], entry.Name); len(parts[name]) == name.parts {
			g.checkpoints = append(g.checkpoints, checkpoint{version: name.version, names: parts[name]})
			delete(parts, name)
		}
	}
	return g
}

// keyAt names something that is made of the state at a version.
func (g *log) keyAt(kind string, version int64, part int) store.CacheKey {
	key := g.cacheKey
	key.Kind, key.Part[1], key.Part[2] = key.Kind+" "+kind, int(version), part
	return key
}

// hasCommits reports whether the log has all commits after one version, up to another.
func (g *log) hasCommits(after, through int64) bool {
	first, _ := slices.BinarySearch(g.commits, after+1)
	end, _ := slices.BinarySearch(g.commits, through+1)
	return int64(end-first) == through-after
}

// starts returns the checkpoints from which commits lead to a version, the best first. The empty table is one of version -1.
func (g *log) starts(version int64) (starts []checkpoint) {
	for _, start := range slices.Backward(append([]checkpoint{{version: -1}}, g.checkpoints...)) {
		if start.version <= version && g.hasCommits(start.version, version) {
			starts = append(starts, start)
		}
	}
	return starts
}

// oldest returns the first version from which on all can be read.
func (g *log) oldest() int64 {
	if starts := g.starts(g.head); starts != nil {
		return max(starts[len(starts)-1].version, 0)
	}
	return g.head
}

func commitName(version int64) string { return fmt.Sprintf("%0*d.json", versionDigits, version) }

// readCommits returns those after one version, up to another.
func (g *log) readCommits(ctx context.Context, after, through int64) ([]*actions, error) {
	commits := make([]*actions, through-after)
	return commits, g.Each(ctx, len(commits), func(i int) (err error) {
		commits[i], err = g.readJSON(ctx, commitName(after+1+int64(i)))
		return err
	})
}

func (g *log) readJSON(ctx context.Context, name string) (*actions, error) {
	return fileset.Load(ctx, g.Place, store.Identity{Key: g.logKey(name)}, "delta actions", parseActions)
}

// replay returns the actions that lead to a version, oldest first. Without withFiles, a checkpoint's may lack the files.
// If a checkpoint is damaged or gone, an earlier one serves.
func (g *log) replay(ctx context.Context, version int64, withFiles bool) (_ []*actions, failure error) {
	const maxTries = 4
	starts := g.starts(version)
	for _, start := range starts[:min(len(starts), maxTries)] {
		base, err := g.readCheckpoint(ctx, start, withFiles)
		if err == nil {
			commits, err := g.readCommits(ctx, start.version, version)
			return append(base, commits...), err
		} else if !sqlerr.Is(err, sqlerr.DataCorrupted) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		failure = cmp.Or(failure, err)
	}
	if failure != nil {
		return nil, failure
	} else if version < g.head {
		return nil, g.errCleaned(version)
	}
	missing := version
	for g.hasCommits(missing-1, missing) {
		missing--
	}
	return nil, sqlerr.Corrupt("the Delta log lacks version %d, and has no later checkpoint", missing)
}

func (g *log) errCleaned(version int64) error {
	return sqlerr.New(sqlerr.UndefinedObject, "the state at %d has been cleaned; the oldest readable one is %d", version, g.oldest())
}
