package store

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"lancegate/internal/sqlerr"
)

// LocationOf undoes KeyOf. It gives an absolute path or an s3:// URI, neither with percent-encoding.
func LocationOf(s Store, key string) string {
	if known, ok := route(s, key).(interface{ locationOf(key string) string }); ok {
		return known.locationOf(key)
	}
	return key
}

func (l *Local) locationOf(key string) string {
	return filepath.Join(l.root, strings.TrimPrefix(key, l.mount))
}

func (s *S3) locationOf(key string) string {
	return strings.TrimSuffix("s3://"+s.bucket+"/"+s.name(asFolder(key)), "/")
}

// plainPath takes the scheme off a file: location as Hadoop prints it, without percent-encoding. It refuses any other URI.
func plainPath(location string) (_ string, isPath bool) {
	rest, isFile := strings.CutPrefix(location, "file:")
	if !isFile {
		scheme, rest, hasColon := strings.Cut(location, ":")
		return location, !hasColon || strings.Contains(scheme, "/") || !strings.HasPrefix(rest, "/")
	} else if inner, hasHost := strings.CutPrefix(rest, "//"); hasHost {
		rest = strings.TrimPrefix(inner, "localhost")
	}
	return rest, strings.HasPrefix(rest, "/")
}

// Resolve returns the key of a location that a definition or a metastore gives: a URI, an absolute path, or a path from a
// folder of the lake. It refuses one outside the store's roots. A link on the way may still lead there: see CheckLinks.
func Resolve(s Store, from, location string) (string, error) {
	plain, isPath := plainPath(location)
	key, ok := "", false
	switch {
	case !isPath:
		if !strings.HasPrefix(location, "file:") {
			key, ok = s.KeyOf(location)
		}
	case path.IsAbs(plain):
		key, ok = keyOfPath(s, plain)
	default:
		if key = path.Join(from, plain); key == "." {
			return "", sqlerr.New(sqlerr.InvalidObjectDefinition, "the lake's root cannot be the folder of a table")
		} else if ok = fs.ValidPath(key); !ok && s.Folders() != nil {
			key, ok = keyOfPath(s, filepath.Join(LocationOf(s, ""), key))
		}
	}
	if !ok || checkKey(key) != nil {
		return "", errOutside("location %q is not inside the lake or an allowed root", WithoutUser(location))
	}
	return key, nil
}

// keyOfPath also knows a root under the name of a link to it, and a path that a program has percent-encoded.
func keyOfPath(s Store, absolute string) (string, bool) {
	absolute = filepath.Clean(absolute)
	if decoded, err := url.PathUnescape(absolute); err == nil && decoded != absolute {
		if _, err := os.Lstat(absolute); errors.Is(err, fs.ErrNotExist) {
			if _, err := os.Lstat(decoded); err == nil {
				absolute = filepath.Clean(decoded)
			}
		}
	}
	if key, ok := s.KeyOf(absolute); ok {
		return key, true
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", false
	}
	return s.KeyOf(resolved)
}

// WithoutUser leaves out the credentials that old Hadoop locations hold.
func WithoutUser(location string) string {
	scheme, rest, isURI := strings.Cut(location, "://")
	if colon, at := strings.IndexByte(rest, ':'), strings.LastIndexByte(rest, '@'); isURI && 0 <= colon && colon < at && !strings.Contains(rest[:colon], "/") {
		return scheme + "://" + rest[at+1:]
	}
	return location
}

// CheckLinks refuses a key whose symbolic links lead out of the lake and its other roots.
func CheckLinks(s Store, key string) error {
	local, ok := route(s, key).(*Local)
	if !ok {
		return nil
	}
	name, err := local.path(key)
	if err != nil {
		return err
	}
	// What is missing would be made where the folders above it lead.
	resolved, err := filepath.EvalSymlinks(name)
	for missing(err) && len(name) > len(local.root) {
		name = filepath.Dir(name)
		resolved, err = filepath.EvalSymlinks(name)
	}
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "%v", failure("follow", key, err))
	} else if !holdsPath(s, resolved) {
		return errOutside("path %q leads through a link out of the lake and the allowed roots", key)
	}
	return nil
}

func errOutside(format, location string) error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, format, location).WithHint("The operator can allow a folder or an s3:// prefix with --allow-root.")
}
