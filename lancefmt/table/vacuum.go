package table

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"lancegate/internal/parallel"
	"lancegate/internal/store"
)

const (
	removalsAtOnce = 16
	// heldBytes of removed manifests are kept until the tags have been read again.
	heldBytes = 32 << 20
)

// VacuumOptions says what counts as garbage.
type VacuumOptions struct {
	// VersionAge is how long a version lives after the next one has replaced it.
	VersionAge time.Duration
	// OrphanAge is how long a file lives that no version lists. It may belong to a write that has yet to commit.
	OrphanAge time.Duration
	Loans     Loans
	DryRun    bool
}

// Removed counts what a vacuum removed. Files leaves out the versions' manifests, and Bytes does not.
type Removed struct {
	Versions, Files int
	Bytes           int64
}

type vacuum struct {
	Table
	VacuumOptions
	started time.Time
	removed Removed
	// examined holds the manifests whose files are noted, in needed or in abandoned.
	examined, needed, abandoned fileSet
}

// expiredVersion is told from a namesake in a table made anew by its transaction, whose name is random.
type expiredVersion struct {
	versionName
	transaction string
}

// Vacuum removes expired versions, oldest first, and only then the files that no remaining version lists. So it may be
// cut short anywhere. It spares the newest version, what tags and branches need, and every file of a kind that it does not know.
func (t Table) Vacuum(ctx context.Context, options VacuumOptions) (Removed, error) {
	v := &vacuum{Table: t, VacuumOptions: options, started: time.Now(), examined: fileSet{}, needed: fileSet{}, abandoned: fileSet{}}
	// The files are listed first, so that the version of each committed one is seen.
	items, err := t.Lake.Inventory(ctx, t.Folder)
	if err != nil {
		return v.removed, err
	}
	expired, err := v.examine(ctx)
	for err == nil && len(expired) > 0 {
		expired, err = v.removeVersions(ctx, expired)
	}
	if err == nil {
		// A crash must not bring back a version without its files, whoever has removed it.
		err = store.Settle(ctx, t.Lake, t.Folder+"/_versions")
	}
	if err == nil {
		err = v.examineLatecomers(ctx)
	}
	if err == nil {
		err = v.removeFiles(ctx, v.garbageIn(items))
	}
	return v.removed, err
}

func (v *vacuum) isOlder(moment time.Time, age time.Duration) bool {
	return age == 0 || !moment.IsZero() && v.started.Sub(moment) >= age
}

// examine reads every version, and returns the expired ones, oldest first.
func (v *vacuum) examine(ctx context.Context) (expired []expiredVersion, _ error) {
	names, err := v.versions(ctx)
	if err != nil {
		return nil, err
	}
	named, err := v.namedVersions(ctx)
	if err != nil {
		return nil, err
	}
	slices.Reverse(names)
	manifests := parallel.NewOrdered(ctx, len(names), func(ctx context.Context, i int) (contents, error) {
		return v.readContents(ctx, "_versions/"+names[i].String())
	})
	defer manifests.Close()
	for i, wasReplaced := 0, false; ; i++ {
		c, err := manifests.Next(ctx)
		switch {
		case errors.Is(err, io.EOF) && i == 0:
			return nil, ErrNoTable
		case errors.Is(err, io.EOF):
			slices.Reverse(expired)
			return expired, nil
		case errors.Is(err, fs.ErrNotExist) && i > 0:
			continue // another cleanup took it
		case errors.Is(err, fs.ErrNotExist):
			return nil, conflict("the newest version was removed")
		case err != nil:
			return nil, err
		}
		if err := checkFlags(c.manifest.GetReaderFlags()|c.manifest.GetWriterFlags(), "vacuum"); err != nil {
			return nil, err
		}
		isOld := v.isOlder(commitTime(c.manifest), v.VersionAge)
		if v.examined["_versions/"+names[i].String()] = true; wasReplaced && isOld && !named[names[i].version] {
			expired = append(expired, expiredVersion{versionName: names[i], transaction: c.manifest.GetTransactionFile()})
			v.abandoned.add(c, false)
		} else {
			v.needed.add(c, false)
		}
		wasReplaced = isOld
	}
}

// removeVersions removes the first few one by one, and returns the rest. It puts back any that has been tagged meanwhile.
func (v *vacuum) removeVersions(ctx context.Context, expired []expiredVersion) (rest []expiredVersion, err error) {
	unlock, err := store.Lock(ctx, v.Lake, v.Folder, false) // a rename could put another table's newest version under one of the names
	if err != nil {
		return nil, err
	}
	defer unlock()
	gone := map[versionName][]byte{}
	for held := 0; len(expired) > 0 && held < heldBytes && err == nil; expired = expired[1:] {
		var manifest []byte
		if manifest, err = v.removeVersion(ctx, expired[0]); manifest != nil {
			gone[expired[0].versionName], held = manifest, held+len(manifest)
		}
	}
	ctx = context.WithoutCancel(ctx)
	named, looking := v.namedVersions(ctx)
	for name, manifest := range gone {
		if path := "_versions/" + name.String(); named[name.version] && !v.DryRun {
			delete(v.examined, path)
			if failure := v.Lake.PutIfAbsent(ctx, v.Folder+"/"+path, manifest); !errors.Is(failure, fs.ErrExist) {
				looking = errors.Join(looking, failure)
			}
		} else {
			v.removed.Versions, v.removed.Bytes = v.removed.Versions+1, v.removed.Bytes+int64(len(manifest))
		}
	}
	if err != nil {
		return nil, err
	}
	return expired, looking
}

// removeVersion returns the manifest, unless it was gone already.
func (v *vacuum) removeVersion(ctx context.Context, version expiredVersion) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	key := v.Folder + "/_versions/" + version.String()
	manifest, err := store.ReadAll(ctx, v.Lake, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if c, _ := decodeSections(manifest); c.manifest.GetTransactionFile() != version.transaction {
		return nil, conflict("the table was dropped and made again")
	} else if !v.DryRun {
		err = v.Lake.Remove(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	return manifest, nil
}

// examineLatecomers notes what branches, restores under way and versions that have come since then need. Pins are read
// before versions, because a restore removes its pin after it has committed.
func (v *vacuum) examineLatecomers(ctx context.Context) error {
	pins, err := v.Lake.Inventory(ctx, v.Folder+"/"+strings.TrimSuffix(pinFolder, "/"))
	if err != nil {
		return err
	}
	paths, err := v.manifestsIn(ctx, "tree")
	if err != nil {
		return err
	}
	for _, pin := range pins {
		if strings.HasSuffix(pin.Path, ".pin") {
			paths = append(paths, pinFolder+pin.Path)
		}
	}
	if err := v.needed.addAll(ctx, v.Table, paths, false); err != nil {
		return err
	}
	return v.examineNewVersions(ctx)
}

// examineNewVersions lists again while another cleanup takes what it lists, since the version that replaced that has the files now.
func (v *vacuum) examineNewVersions(ctx context.Context) error {
	entries, err := v.Lake.List(ctx, v.Folder+"/_versions")
	for _, entry := range entries {
		if path := "_versions/" + entry.Name; strings.HasSuffix(path, ".manifest") && !v.examined[path] {
			c, err := v.readContents(ctx, path)
			if v.examined[path] = true; errors.Is(err, fs.ErrNotExist) {
				return v.examineNewVersions(ctx)
			} else if err != nil {
				return err
			}
			v.needed.add(c, false)
		}
	}
	return err
}

// knownIndexFiles are those of vector, B-tree and bitmap indexes. Nothing outside their folder needs them.
var knownIndexFiles = []string{"index.idx", "auxiliary.idx", "page_data.lance", "page_lookup.lance", "bitmap_page_lookup.lance"}

// disposable holds the patterns of the files that a commit writes, outside index folders.
var disposable = []string{
	"data/*.lance", "_deletions/*.arrow", "_deletions/*.bin", "_transactions/*.txn", "_pins/*",
	"_versions/.tmp-*", "_refs/tags/.tmp-*", "_index_plans/*",
}

// garbageIn takes an index segment's folder as a whole.
func (v *vacuum) garbageIn(items []store.Item) (garbage []store.Item) {
	unitOf := func(item store.Item) string {
		if parts := strings.SplitN(item.Path, "/", 3); len(parts) == 3 && parts[0] == "_indices" {
			return parts[0] + "/" + parts[1]
		}
		return item.Path
	}
	spared := fileSet{}
	for _, item := range items {
		unit := unitOf(item)
		isKnown := slices.Contains(knownIndexFiles, strings.TrimPrefix(item.Path, unit+"/")) && unit != item.Path ||
			slices.ContainsFunc(disposable, func(pattern string) bool { matches, _ := path.Match(pattern, item.Path); return matches })
		if !isKnown || v.needed[unit] || v.Loans.files[unit] || !v.abandoned[unit] && !v.isOlder(item.Modified, v.OrphanAge) {
			spared[unit] = true
		}
	}
	return slices.DeleteFunc(items, func(item store.Item) bool { return spared[unitOf(item)] })
}

func (v *vacuum) removeFiles(ctx context.Context, garbage []store.Item) error {
	isRemoved := make([]bool, len(garbage))
	err := parallel.Requests(ctx, len(garbage), removalsAtOnce, func(ctx context.Context, i int) (err error) {
		if !v.DryRun {
			err = v.Lake.Remove(ctx, v.Folder+"/"+garbage[i].Path)
		}
		isRemoved[i] = err == nil
		return err
	})
	for i, item := range garbage {
		if !isRemoved[i] {
			continue
		}
		v.removed.Files, v.removed.Bytes = v.removed.Files+1, v.removed.Bytes+item.Size
		if strings.HasPrefix(item.Path, "_indices/") && err == nil && !v.DryRun {
			_ = v.Lake.Remove(ctx, v.Folder+"/"+path.Dir(item.Path)) // an empty folder that stays costs nothing
		}
	}
	return err
}
