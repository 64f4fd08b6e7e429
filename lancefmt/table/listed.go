package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

// fileSet holds paths within a table's folder: of files, and of index segments' folders. Their names are random,
// so a path means the same file under whichever base path a manifest lists it.
type fileSet map[string]bool

// readContents reads a manifest past the cache, which a walk through all versions would flood.
func (t Table) readContents(ctx context.Context, path string) (contents, error) {
	data, err := store.ReadAll(ctx, t.Lake, t.Folder+"/"+path)
	if err != nil {
		return contents{}, err
	}
	c, err := decodeSections(data)
	if err != nil {
		return c, fmt.Errorf("manifest %q: %w", t.Folder+"/"+path, err)
	}
	return c, nil
}

// add notes the files that a manifest lists, or only those that it takes from elsewhere.
func (set fileSet) add(c contents, onlyBorrowed bool) {
	note := func(baseID *uint32, path string) {
		if baseID != nil || !onlyBorrowed {
			set[path] = true
		}
	}
	note(nil, "_transactions/"+c.manifest.GetTransactionFile())
	for _, fragment := range c.manifest.GetFragments() {
		for _, data := range fragment.GetFiles() {
			note(data.BaseId, "data/"+path.Base(data.GetPath()))
		}
		if deletions := fragment.GetDeletions(); deletions != nil {
			note(deletions.BaseId, "_deletions/"+deletionFileName(fragment))
		}
	}
	for _, entry := range c.indexes {
		var id uuid.UUID
		copy(id[:], entry.GetUuid().GetBytes())
		note(entry.BaseId, "_indices/"+id.String())
	}
}

// addAll notes what some manifests of a table list. One that has vanished needs no files.
func (set fileSet) addAll(ctx context.Context, t Table, paths []string, onlyBorrowed bool) error {
	for _, path := range paths {
		c, err := t.readContents(ctx, path)
		if err == nil {
			set.add(c, onlyBorrowed)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// manifestsIn returns the paths of the manifests below a folder of the table, those of branches and detached commits too.
func (t Table) manifestsIn(ctx context.Context, folder string) (paths []string, _ error) {
	items, err := t.Lake.Inventory(ctx, t.Folder+"/"+folder)
	for _, item := range items {
		if strings.HasSuffix(item.Path, ".manifest") {
			paths = append(paths, folder+"/"+item.Path)
		}
	}
	return paths, err
}

// Loans is the files that shallow clones take from other tables. Its zero value holds none.
type Loans struct{ files fileSet }

// Add notes what a table and its branches borrow. A table that is no clone costs two reads.
func (l *Loans) Add(ctx context.Context, t Table) (exists bool, _ error) {
	names, err := t.versions(ctx)
	if err != nil || names == nil {
		return false, err
	}
	return true, l.addVersions(ctx, t, names)
}

func (l *Loans) addVersions(ctx context.Context, t Table, names []versionName) error {
	var (
		paths []string
		bases []*pb.BasePath
	)
	for i, name := range names {
		// An overwrite can drop the base paths, and a later commit can add the first.
		if paths = append(paths, "_versions/"+name.String()); i == 0 || i == len(names)-1 {
			c, err := t.readContents(ctx, paths[i])
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			bases = append(bases, c.manifest.GetBasePaths()...)
		}
	}
	if bases == nil {
		return nil
	} else if l.files == nil {
		l.files = fileSet{}
	}
	branched, err := t.manifestsIn(ctx, "tree")
	if err != nil {
		return err
	}
	return l.files.addAll(ctx, t, slices.Concat(paths, branched), true)
}

// namedVersions returns the versions that a tag names or a branch starts from.
func (t Table) namedVersions(ctx context.Context) (map[uint64]bool, error) {
	tags, err := t.Tags(ctx)
	if err != nil {
		return nil, err
	}
	named := map[uint64]bool{}
	for _, tag := range tags {
		if tag.Branch == nil {
			named[tag.Version] = true
		}
	}
	entries, err := t.Lake.List(ctx, t.Folder+branchFolder)
	for _, entry := range entries {
		var branch struct {
			Parent  string `json:"parentBranch"`
			Version uint64 `json:"parentVersion"`
		}
		if !strings.HasSuffix(entry.Name, ".json") {
			continue
		} else if err := t.readJSON(ctx, t.Folder+branchFolder+"/"+entry.Name, &branch); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if branch.Parent == "" {
			named[branch.Version] = true
		}
	}
	return named, err
}
