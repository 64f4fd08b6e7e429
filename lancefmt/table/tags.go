package table

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

const (
	tagFolder    = "/_refs/tags"
	branchFolder = "/_refs/branches"
	// maxTagBytes keeps a tag's file name within what file systems allow.
	maxTagBytes = 200
)

// Tag is a name for a version. Its JSON form is Lance's.
type Tag struct {
	Name string `json:"-"`
	// Branch is nil for the table itself.
	Branch       *string           `json:"branch"`
	Version      uint64            `json:"version"`
	CreatedAt    time.Time         `json:"createdAt,omitzero"`
	UpdatedAt    time.Time         `json:"updatedAt,omitzero"`
	ManifestSize int64             `json:"manifestSize"`
	Metadata     map[string]string `json:"metadata,omitzero"`
}

func (t Table) tagKey(name string) string { return t.Folder + tagFolder + "/" + name + ".json" }

func errNoTag(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "tag %q does not exist", name)
}

// checkTagName applies Lance's rules, and refuses what would read as a version's number.
func checkTagName(name string) error {
	isStray := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	}
	if strings.Trim(name, "0123456789") == "" || len(name) > maxTagBytes || strings.ContainsFunc(name, isStray) ||
		strings.Trim(name, ".") != name || strings.Contains(name, "..") || strings.HasSuffix(name, ".lock") {
		return sqlerr.New(sqlerr.InvalidName, "%.*q cannot be the name of a tag", maxTagBytes, name).
			WithHint(`A tag has up to %d bytes of letters, digits, "-", "_" and single inner dots. It is not a number, and does not end in ".lock".`, maxTagBytes)
	}
	return nil
}

func canBeTagFile(name string) bool { return !strings.ContainsAny(name, "/\x00") && len(name) <= 250 }

func (t Table) readJSON(ctx context.Context, key string, into any) error {
	data, err := store.ReadAll(ctx, t.Lake, key)
	if err != nil {
		return err
	} else if err := json.Unmarshal(data, into); err != nil {
		return sqlerr.Corrupt("file %q does not parse: %v", key, err)
	}
	return nil
}

func (t Table) readTag(ctx context.Context, name string) (Tag, error) {
	tag := Tag{Name: name}
	if !canBeTagFile(name) {
		return tag, errNoTag(name)
	}
	err := t.readJSON(ctx, t.tagKey(name), &tag)
	if errors.Is(err, fs.ErrNotExist) {
		return tag, errNoTag(name)
	} else if tag.Branch != nil && *tag.Branch == "" {
		tag.Branch = nil
	}
	return tag, err
}

// Tag opens the version that a tag names.
func (t Table) Tag(ctx context.Context, name string) (*Snapshot, error) {
	if _, _, err := t.head(ctx); err != nil {
		return nil, err
	}
	tag, err := t.readTag(ctx, name)
	if err != nil {
		return nil, err
	} else if tag.Branch != nil {
		t.Folder += "/tree/" + *tag.Branch
	}
	return t.Version(ctx, tag.Version)
}

// Tags returns all tags, in the order of their files' names.
func (t Table) Tags(ctx context.Context) (tags []Tag, _ error) {
	entries, err := t.Lake.List(ctx, t.Folder+tagFolder)
	for _, entry := range entries {
		if name, isTag := strings.CutSuffix(entry.Name, ".json"); isTag && !entry.Folder {
			if tag, err := t.readTag(ctx, name); err == nil {
				tags = append(tags, tag)
			} else if !sqlerr.Is(err, sqlerr.UndefinedObject) { // it was dropped meanwhile
				return nil, err
			}
		}
	}
	return tags, err
}

// CreateTag gives the version a name that no other has.
func (s *Snapshot) CreateTag(ctx context.Context, name string) error {
	if err := checkTagName(name); err != nil {
		return err
	}
	now := time.Now().UTC()
	err := s.writeTag(ctx, Tag{Name: name, CreatedAt: now, UpdatedAt: now, Metadata: map[string]string{}}, s.Table.Lake.PutIfAbsent,
		func(ctx context.Context) error { return s.Table.removeTag(ctx, name) })
	if errors.Is(err, fs.ErrExist) {
		return sqlerr.New(sqlerr.DuplicateObject, "tag %q already exists", name)
	}
	return err
}

// MoveTag has an existing tag name the version.
func (s *Snapshot) MoveTag(ctx context.Context, name string) error {
	former, err := s.Table.readTag(ctx, name)
	if err != nil {
		return err
	}
	moved := former
	moved.Branch, moved.UpdatedAt = nil, time.Now().UTC()
	return s.writeTag(ctx, moved, s.Table.Lake.Put, func(ctx context.Context) error { return s.Table.putTag(ctx, former, s.Table.Lake.Put) })
}

type putter func(ctx context.Context, key string, data []byte) error

func (t Table) putTag(ctx context.Context, tag Tag, put putter) error {
	data, err := json.MarshalIndent(tag, "", "  ")
	if err != nil {
		return err
	}
	return unlessRefused(put(ctx, t.tagKey(tag.Name), data))
}

// writeTag looks for the version after it has written the tag, and Vacuum looks for tags after it has removed
// a version. So of two that race, one notices the other.
func (s *Snapshot) writeTag(ctx context.Context, tag Tag, put putter, undo func(context.Context) error) error {
	unlock, err := store.Lock(ctx, s.Table.Lake, s.Table.Folder, false) // against a rename or a drop
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.checkPresent(ctx); err != nil {
		return err
	}
	ctx, tag.Version, tag.ManifestSize = context.WithoutCancel(ctx), s.Version(), s.Identity.Size
	if err := s.Table.putTag(ctx, tag, put); err != nil {
		return err
	}
	if err = s.checkPresent(ctx); err != nil && undo(ctx) != nil {
		return unknownOutcome(err)
	}
	return err
}

// checkPresent fails if the version has been removed, or its folder now holds another table.
func (s *Snapshot) checkPresent(ctx context.Context) error {
	now, err := s.Table.readContents(ctx, "_versions/"+s.name.String())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !proto.Equal(now.manifest, s.manifest) {
		return sqlerr.New(sqlerr.UndefinedObject, "version %d does not exist", s.Version())
	}
	return err
}

// DropTag removes a tag, even a damaged one.
func (t Table) DropTag(ctx context.Context, name string) error {
	if _, err := t.readTag(ctx, name); err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
		return err
	}
	return t.removeTag(ctx, name)
}

func (t Table) removeTag(ctx context.Context, name string) error {
	err := t.Lake.Remove(ctx, t.tagKey(name))
	if err == nil {
		err = store.Settle(ctx, t.Lake, t.Folder+tagFolder)
	}
	return unlessRefused(err)
}
