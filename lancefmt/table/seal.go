package table

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"lancegate/internal/store"
)

// Seal returns a text that tells the newest version from that of any other table, wherever its folder
// moves and whether or not it can be read. It returns "" if there is no table.
func (t Table) Seal(ctx context.Context) (string, error) {
	_, file, err := t.head(ctx)
	if errors.Is(err, ErrNoTable) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return t.sealOf(ctx, file)
}

// HasSeal reports whether the table still has the version that a seal was taken from.
func (t Table) HasSeal(ctx context.Context, seal string) (bool, error) {
	file, _, _ := strings.Cut(seal, " ")
	if _, ok := parseVersionName(file); !ok {
		return false, nil
	}
	now, err := t.sealOf(ctx, file)
	return now == seal, err
}

func (t Table) sealOf(ctx context.Context, file string) (string, error) {
	manifest, err := store.ReadAll(ctx, t.Lake, t.Folder+"/_versions/"+file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return fmt.Sprintf("%s %x", file, sha256.Sum256(manifest)), err
}

// IsAnchored reports whether the table's folder must not move. A branch finds its parent's files by an absolute path.
func (t Table) IsAnchored(ctx context.Context) (bool, error) {
	branches, err := t.Lake.List(ctx, t.Folder+"/_refs/branches")
	return len(branches) > 0, err
}
