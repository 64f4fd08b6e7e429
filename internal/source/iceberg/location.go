// Package iceberg reads the metadata of an Apache Iceberg table, to tell which files make up each of its snapshots.
// iceberg-go decodes schemas, partition specs and manifests from bytes that come through the store, and opens nothing itself.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

const metadataFolder = "metadata"

// Location is where a table is, or would be.
type Location struct {
	fileset.Place
	// Metadata is the key of the current metadata file. If it is empty, the table's folder decides.
	Metadata string
}

// A table that goes by its path numbers its files v1, v2 and so on, or by the time. A catalog's are 00000-UUID, 00001-UUID.
var numbered = regexp.MustCompile(`^(?:v(\d+)\.|(\d+)-[-0-9a-f]{36}\.)`)

// firstTime is the least number that is taken for a time.
const firstTime = 1_000_000_000

func isMetadata(entry store.Entry) bool {
	return !entry.Folder && entry.Name[0] != '.' && strings.HasSuffix(strings.TrimSuffix(entry.Name, ".gz"), ".metadata.json")
}

// candidate is a metadata file that may be the current one.
type candidate struct {
	name    string
	version int
	*header
}

const bytesPerCandidate = 128

// candidates returns the files at each version that has more of them than the next, the highest first.
// A line of commits ends there: the table's own, a failed commit's, or that of a table that had the folder before.
func candidates(entries []store.Entry) (found []candidate) {
	counts, highest := map[int]int{}, 0
	for _, entry := range entries {
		if !isMetadata(entry) {
			continue
		}
		c := candidate{name: entry.Name}
		if match := numbered.FindStringSubmatch(entry.Name); match != nil {
			c.version, _ = strconv.Atoi(match[1] + match[2])
		}
		found, highest = append(found, c), max(highest, c.version)
		counts[c.version]++
	}
	found = slices.DeleteFunc(found, func(c candidate) bool {
		return counts[c.version] <= counts[c.version+1] || c.version >= firstTime && c.version < highest
	})
	slices.SortStableFunc(found, func(a, b candidate) int { return b.version - a.version })
	return found
}

// Exists reports whether there is a table, readable or not.
func (l Location) Exists(ctx context.Context) (bool, error) {
	if l.Metadata != "" {
		return true, nil
	}
	entries, err := l.Lake.List(ctx, l.Key(metadataFolder))
	return slices.ContainsFunc(entries, isMetadata), err
}

// Seal returns a text that tells the table from any other that has had its folder, or "" if there is none.
func (l Location) Seal(ctx context.Context) (string, error) {
	if l.Metadata != "" {
		return l.SealOf(ctx, tabledef.IcebergFormat, l.Metadata)
	}
	entries, err := l.Lake.List(ctx, l.Key(metadataFolder))
	if found := candidates(entries); len(found) > 0 {
		return l.SealOf(ctx, tabledef.IcebergFormat, l.Key(metadataFolder+"/"+found[0].name))
	}
	return "", err
}

// Open returns the table as it stands, or nil if there is none.
func (l Location) Open(ctx context.Context) (*fileset.Source, error) {
	t, err := l.openTable(ctx)
	if t == nil {
		return nil, err
	}
	return t.source(t.current, t.schema)
}

func (l Location) openTable(ctx context.Context) (*table, error) {
	key, err := l.currentKey(ctx)
	if key == "" {
		return nil, err
	}
	identity, err := l.Lake.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	parsed, err := fileset.Load(ctx, l.Place, identity, "iceberg metadata", parseMetadata)
	if err != nil {
		return nil, err
	}
	return &table{Location: l, metadata: parsed, file: identity}, nil
}

// currentKey returns "" if there is no table.
func (l Location) currentKey(ctx context.Context) (string, error) {
	if l.Metadata != "" {
		return l.Metadata, nil
	}
	entries, err := l.Lake.List(ctx, l.Key(metadataFolder))
	if err != nil || len(entries) == 0 {
		return "", err
	}
	found, _ := store.Cached(l.Cache, l.ListingKey("iceberg candidates", store.Identity{Key: l.Folder}, entries), func() ([]candidate, int, error) {
		found := slices.Clone(candidates(entries))
		return found, bytesPerCandidate * len(found), nil
	})
	if len(found) > 1 {
		found, err = l.choose(ctx, entries, found)
	}
	if len(found) == 0 || err != nil {
		return "", err
	} else if len(found) > 1 {
		return "", sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "only its catalog knows whether %q or %q is the Iceberg table's current metadata", found[0].name, found[1].name).
			WithHint("Serve it through the catalog's metastore, name the file in a definition, or remove the one that was never committed.")
	}
	return l.Key(metadataFolder + "/" + found[0].name), nil
}

// choose returns several candidates only if nothing in the folder decides among them.
func (l Location) choose(ctx context.Context, entries []store.Entry, found []candidate) ([]candidate, error) {
	highest, err := l.Lake.Stat(ctx, l.Key(metadataFolder+"/"+found[0].name))
	if err != nil {
		return nil, err
	}
	kept, err := store.Cached(l.Cache, l.ListingKey("iceberg choice", highest, entries), func() ([]candidate, int, error) {
		kept, err := l.narrow(ctx, slices.Clone(found))
		return kept, bytesPerCandidate * len(found), err
	})
	if len(kept) > 1 {
		return l.hinted(ctx, kept)
	}
	return kept, err
}

// narrow keeps the candidates that nothing in the folder rules out.
func (l Location) narrow(ctx context.Context, found []candidate) ([]candidate, error) {
	highest := found[0].version
	if err := l.Each(ctx, len(found), func(i int) (err error) {
		found[i].header, err = fileset.Load(ctx, l.Place, store.Identity{Key: l.Key(metadataFolder + "/" + found[i].name)}, "iceberg header", parseHeader)
		if found[i].version < highest && (sqlerr.Is(err, sqlerr.DataCorrupted) || errors.Is(err, fs.ErrNotExist)) {
			found[i].header, err = nil, nil // what a writer left unfinished long ago, or has just cleaned up
		}
		return err
	}); err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.header == nil })
	last := slices.MaxFunc(found, func(a, b candidate) int { return cmp.Compare(a.UpdatedMillis, b.UpdatedMillis) })
	top := found[slices.IndexFunc(found, func(c candidate) bool { return c.UUID == last.UUID })].version
	replaced := map[string]bool{}
	for _, c := range found {
		replaced[c.previous] = true
	}
	kept := slices.DeleteFunc(slices.Clone(found), func(c candidate) bool { return c.UUID != last.UUID || c.version < top || replaced[c.name] })
	// A failed attempt to create a table that exists leaves the same file as one that was dropped and made again.
	if other := slices.IndexFunc(found, func(c candidate) bool { return c.UUID != last.UUID && c.previous != "" }); other >= 0 && last.previous == "" && !last.hasSnapshot() {
		kept = append(kept, found[other])
	}
	if len(kept) == 0 {
		return nil, sqlerr.Corrupt("the Iceberg table's metadata files replace each other")
	}
	return kept, nil
}

// hinted keeps the one candidate that version-hint.text names, or else all.
func (l Location) hinted(ctx context.Context, found []candidate) ([]candidate, error) {
	hint, err := store.ReadAll(ctx, l.Lake, l.Key(metadataFolder+"/version-hint.text"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	stem := func(name string) string {
		before, _, _ := strings.Cut(path.Base(strings.TrimSpace(name)), ".")
		return strings.TrimPrefix(before, "v")
	}
	if named := slices.DeleteFunc(slices.Clone(found), func(c candidate) bool { return stem(c.name) != stem(string(hint)) }); len(named) == 1 {
		return named, nil
	}
	return found, nil
}
