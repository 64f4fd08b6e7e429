package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

// maxTreeDepth ends the walk through a link that leads back to a folder above it.
const maxTreeDepth = 24

// Tree returns the objects below a folder, at any depth and sorted by key. It passes over the entries that are hidden,
// which must include those that start with a dot. Unlike Survey it follows links to folders, and watches nothing.
func Tree(ctx context.Context, s Store, folder string, isHidden func(Entry) bool) (objects []Identity, err error) {
	if remote, ok := route(s, folder).(*S3); ok {
		objects, err = remote.survey(ctx, folder)
		return slices.DeleteFunc(slices.Clone(objects), func(object Identity) bool {
			for name, rest, isFolder := "", object.Key[len(folder)+1:], true; isFolder; {
				if name, rest, isFolder = strings.Cut(rest, "/"); isHidden(Entry{Name: name, Folder: isFolder}) {
					return true
				}
			}
			return false
		}), err
	}
	var walk func(folder string, depth int) error
	walk = func(inside string, depth int) error {
		if depth > maxTreeDepth {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "folder %q is nested more than %d deep", folder, maxTreeDepth)
		}
		entries, err := s.List(ctx, inside)
		for i := 0; i < len(entries) && err == nil; i++ {
			var object Identity
			if key := path.Join(inside, entries[i].Name); isHidden(entries[i]) {
				continue
			} else if entries[i].Folder {
				err = walk(key, depth+1)
			} else if object, err = s.Stat(ctx, key); err == nil {
				objects = append(objects, object)
			} else if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
		return errors.Join(err, ctx.Err())
	}
	err = walk(folder, 0)
	slices.SortFunc(objects, func(a, b Identity) int { return strings.Compare(a.Key, b.Key) })
	return objects, err
}

// Reopen opens the object with an identity. It fails, or its reads do, if another has taken the key.
func Reopen(ctx context.Context, s Store, identity Identity) (Object, error) {
	if remote, ok := route(s, identity.Key).(*S3); ok {
		return &s3Object{lake: remote, identity: identity}, checkKey(identity.Key)
	}
	object, err := s.Open(AllowStale(ctx), identity.Key)
	if err == nil && object.Identity() != identity {
		object.Close()
		return nil, sqlerr.New(sqlerr.SerializationFailure, "the file was replaced while it was in use").WithHint("Run the transaction again.")
	}
	return object, err
}
