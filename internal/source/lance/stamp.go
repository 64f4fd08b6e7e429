package lance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"lancegate/indexes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Stamp returns the version's number with a check, which fails on a table that was made anew, on another
// lake, and on a release that divides tables otherwise.
func (s *Source) Stamp() (string, error) {
	if s.snapshot.IsPreview() {
		return "", sqlerr.Unsupported("this transaction has changed table %q, and other gateways cannot see that", s.Location.Name.Table).
			WithHint("Commit before searching its shards.")
	}
	check := sha256.Sum256(fmt.Append(nil, indexes.ShardScheme, " ", s.snapshot.Stamp()))
	return fmt.Sprintf("%d:%x", s.snapshot.Version(), check[:8]), nil
}

func (s *Source) hasStamp(stamp string) bool {
	own, err := s.Stamp()
	return err == nil && own == stamp
}

// Sibling returns the table at a stamp, a version or a tag. It must have the same columns there.
func (s *Source) Sibling(ctx context.Context, cursor string) (*Source, error) {
	version, _, isStamp := strings.Cut(cursor, ":")
	if isStamp && s.hasStamp(cursor) {
		return s, nil
	} else if version == "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a version, a tag or a stamp", cursor)
	}
	other, err := s.Location.Open(ctx, version)
	if isStamp && (other == nil || !other.hasStamp(cursor)) {
		other, err = s.Location.Open(store.Fresh(ctx), version)
	}
	switch name := s.Location.Name.Table; {
	case err != nil && (!isStamp || !sqlerr.Is(err, sqlerr.UndefinedObject)):
		return nil, fmt.Errorf("table %q: %w", name, err)
	case other == nil || isStamp && !other.hasStamp(cursor):
		return nil, sqlerr.New(sqlerr.SerializationFailure, "table %q has no version %s on this gateway", name, cursor).
			WithHint("Unless the table has just been replaced or vacuumed, check that all gateways serve one lake with one release.")
	case !slices.EqualFunc(other.definition.Columns, s.definition.Columns, isSameColumn):
		return nil, sqlerr.New(sqlerr.SerializationFailure, "table %q has other columns in version %s than it has now", name, version)
	}
	return other, nil
}

func isSameColumn(a, b tabledef.Column) bool {
	return a.Name == b.Name && a.TypeOID == b.TypeOID && a.TypeMod == b.TypeMod
}
