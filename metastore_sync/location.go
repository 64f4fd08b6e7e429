package metastoresync

import (
	"maps"
	"path"
	"strings"
)

// plain returns a location as the gateway spells it: a path for a local folder, and s3:// for every way to reach S3 or lakeFS.
func plain(location string) string {
	if rest, isFile := strings.CutPrefix(location, "file:"); isFile {
		if rest = strings.Replace(rest, "//localhost/", "/", 1); !strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "///") {
			location = rest
		}
	}
	if strings.HasPrefix(location, "/") {
		return path.Clean(location)
	}
	if scheme, rest, _ := strings.Cut(location, "://"); scheme == "s3a" || scheme == "s3n" || scheme == "lakefs" {
		location = "s3://" + rest
	}
	return strings.TrimRight(location, "/")
}

// qualified returns a location as a metastore needs it. Without a scheme, Hive would look in its own file system.
func qualified(location string) string {
	if location = strings.TrimRight(location, "/"); strings.HasPrefix(plain(location), "/") {
		return "file://" + plain(location)
	}
	return location
}

// sameLocation overlooks what Hive respells. It tells s3:// from s3a://, since engines do.
func sameLocation(a, b string) bool { return qualified(a) == qualified(b) }

// below returns what follows a folder in a location: nothing for the folder itself, or else a path that starts with a slash.
func below(folder, location string) (rest string, isBelow bool) {
	rest, isBelow = strings.CutPrefix(plain(location), strings.TrimSuffix(plain(folder), "/"))
	return rest, isBelow && (rest == "" || rest[0] == '/')
}

// moved returns a location as if a folder around it were another, and any other location as it is.
func moved(location, from, to string) string {
	if rest, isBelow := below(from, location); isBelow {
		return strings.TrimRight(to, "/") + rest
	}
	return location
}

// movedPath returns a serde's parameters with Spark's copy of the location moved.
func movedPath(parameters map[string]string, from, to string) map[string]string {
	parameters = maps.Clone(parameters)
	for key, value := range parameters {
		if strings.EqualFold(key, pathKey) {
			parameters[key] = moved(value, from, to)
		}
	}
	return parameters
}
