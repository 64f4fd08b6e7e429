package lance

import (
	"context"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

const (
	// defaultBranch is what Lance calls the table itself, beside its branches.
	defaultBranch = "main"
	// branchesFolder holds the folder of each branch.
	branchesFolder = "/tree/"
)

// IsBranch reports whether the folder is that of another table's branch.
func (l Location) IsBranch(ctx context.Context) (isBranch bool, err error) {
	for parent := l; !isBranch && err == nil; {
		at := strings.LastIndex(parent.Table.Folder, branchesFolder)
		if at < 0 {
			break
		}
		parent.Table.Folder = parent.Table.Folder[:at]
		isBranch, err = parent.IsAnchored(ctx)
	}
	return isBranch, err
}

// Ref finds a branch, or else a tag. It returns the folder that holds its versions, or "", and a tag's version as a cursor.
func (l Location) Ref(ctx context.Context, name string) (folder, cursor string, _ error) {
	if kinds, err := l.Table.Lake.List(ctx, l.Table.Folder+"/_refs"); len(kinds) == 0 || !fs.ValidPath(name) || name == "." {
		return "", "", err
	}
	isBranch, hasBranches, err := l.hasRef(ctx, "branches", name)
	switch {
	case err != nil:
		return "", "", err
	case hasBranches && name == defaultBranch:
		return l.Table.Folder, "", nil
	case isBranch:
		return l.Table.Folder + branchesFolder + name, "", nil
	}
	if isTag, _, err := l.hasRef(ctx, "tags", name); !isTag {
		return "", "", err
	}
	tagged, err := l.Table.Tag(ctx, name)
	if sqlerr.Is(err, sqlerr.UndefinedObject) {
		return "", "", nil
	} else if err != nil {
		return "", "", err
	}
	return tagged.Table.Folder, strconv.FormatUint(tagged.Version(), 10), nil
}

// hasRef goes by a listing, since an object store remembers that and not a missing object. A branch's name may hold slashes, which are escaped.
func (l Location) hasRef(ctx context.Context, kind, name string) (has, hasAny bool, _ error) {
	records, err := l.Table.Lake.List(ctx, l.Table.Folder+"/_refs/"+kind)
	return slices.ContainsFunc(records, func(record store.Entry) bool {
		decoded, _ := url.PathUnescape(record.Name)
		return decoded == name+".json"
	}), len(records) > 0, err
}
