package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"

	"lancegate/internal/catalog/system"
	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// keptDefinitions bounds the definitions that are kept across all schemas, of which a lakeFS repository has one for each commit.
const keptDefinitions = 1 << 17

// requestsAtOnce hides an object store's latency.
const requestsAtOnce = 16

// definitions is what the files in one _lakefs_tables say. It may be shared.
type definitions struct {
	// files is the survey that they were read from.
	files  []store.Identity
	byName map[string]*declaration
	// all has one for each file, in their order.
	all []*declaration
}

var noDefinitions = &definitions{}

// inside returns a definition that leads to a folder or into it, or nil.
func (d *definitions) inside(folder string) *declaration {
	if at := slices.IndexFunc(d.all, func(each *declaration) bool { return store.IsBelow(each.Location, folder) }); at >= 0 {
		return d.all[at]
	}
	return nil
}

// definitionsIn returns those of the schema whose keys start with a prefix.
func (s *State) definitionsIn(ctx context.Context, prefix string) (*definitions, error) {
	if s.catalog.root == system.Temporary || prefix == "" && (s == s.catalog.bare || s.catalog.refs != nil) {
		return noDefinitions, nil
	} else if s.sight == nil {
		return s.catalog.readDefinitions(ctx, prefix)
	}
	return s.sight.definitionsIn(ctx, s.catalog, prefix)
}

func (s *sight) definitionsIn(ctx context.Context, c *Catalog, prefix string) (*definitions, error) {
	if seen, ok := s.definitions.Load(prefix); ok {
		return seen.(*definitions), nil
	}
	defined, err := c.readDefinitions(ctx, prefix)
	if err == nil {
		s.definitions.Store(prefix, defined)
	}
	return defined, err
}

func (c *Catalog) readDefinitions(ctx context.Context, prefix string) (*definitions, error) {
	files, err := store.Survey(ctx, c.lake, prefix+tabledef.DefinitionsFolder)
	if len(files) == 0 || err != nil {
		return noDefinitions, err
	}
	known, _ := c.definitions.GetIfPresent(prefix)
	if known != nil && len(known.files) == len(files) && &known.files[0] == &files[0] {
		return known, nil
	} else if known != nil && slices.Equal(known.files, files) {
		known = &definitions{files: files, byName: known.byName, all: known.all}
	} else if known, err = c.parseDefinitions(ctx, prefix, files); err != nil {
		return nil, err
	}
	c.definitions.Set(prefix, known)
	return known, nil
}

// isDefinition follows lakeFS, which also looks into folders, and passes over names that start with an underscore.
func isDefinition(key, prefix string) bool {
	below := strings.TrimPrefix(key, prefix+tabledef.DefinitionsFolder)
	return strings.HasSuffix(below, tabledef.DefinitionSuffix) && !strings.Contains(below, "/_")
}

func (c *Catalog) parseDefinitions(ctx context.Context, prefix string, files []store.Identity) (*definitions, error) {
	all := make([]*declaration, len(files))
	if err := parallel.Requests(store.Fresh(ctx), len(files), requestsAtOnce, func(ctx context.Context, i int) (err error) {
		if isDefinition(files[i].Key, prefix) {
			all[i], err = c.readDefinition(ctx, prefix, files[i])
		}
		return err
	}); err != nil {
		return nil, err
	}
	defined := &definitions{files: files, byName: map[string]*declaration{}, all: slices.DeleteFunc(all, func(d *declaration) bool { return d == nil })}
	for _, declared := range defined.all {
		if first := defined.byName[declared.Name]; first != nil && declared.Name != "" {
			declared = &declaration{Entry: tabledef.Entry{Name: declared.Name}, file: first.file, failure: sqlerr.New(sqlerr.DuplicateTable,
				"definitions %q and %q both give this name", first.file, declared.file).WithHint("Change the name in one of them.")}
		}
		defined.byName[declared.Name] = declared
	}
	delete(defined.byName, "")
	// A file that does not even tell its table's name is taken to be named after that.
	for _, declared := range defined.all {
		if stem := stemOf(declared.file); declared.Name == "" && defined.byName[stem] == nil {
			defined.byName[stem] = declared
		}
	}
	return defined, nil
}

func stemOf(key string) string { return strings.TrimSuffix(path.Base(key), tabledef.DefinitionSuffix) }

type parsedDefinition struct {
	tabledef.Entry
	failure error
}

// readDefinition returns nil for a file that is gone. Only a failure of the whole store is an error.
func (c *Catalog) readDefinition(ctx context.Context, prefix string, file store.Identity) (*declaration, error) {
	key := file.Key
	if c.refs != nil {
		file.Key = strings.TrimPrefix(key, prefix) // since most commits leave it as it was
	}
	parsed, err := store.Cached(c.cache, store.CacheKey{Object: file, Kind: "definition"}, func() (parsed parsedDefinition, size int, _ error) {
		data, err := c.readBounded(ctx, key)
		if err != nil {
			return parsed, 0, err
		} else if parsed.Entry, parsed.failure = tabledef.ParseDefinition(data); parsed.failure != nil {
			slog.WarnContext(ctx, "a table's definition is invalid", "file", key, "error", parsed.failure)
		}
		return parsed, 4 * len(data), nil
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case store.Outage(err) != nil:
		return nil, err
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return &declaration{file: key, failure: fmt.Errorf("definition %q: %w", key, err)}, nil
	case parsed.failure != nil:
		return &declaration{Entry: parsed.Entry, file: key, failure: sqlerr.New(sqlerr.InvalidObjectDefinition, "definition %q, %v", key, parsed.failure)}, nil //nolint:nilerr // it costs only its table
	}
	return c.declare(parsed.Entry, prefix, key), nil
}

// readBounded reads one byte more than a definition can have.
func (c *Catalog) readBounded(ctx context.Context, key string) ([]byte, error) {
	object, err := c.lake.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return store.ReadExtent(ctx, object, store.Extent{Size: min(object.Identity().Size, tabledef.MaxDefinitionBytes+1)})
}
